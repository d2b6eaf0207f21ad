"""pylibfranka, for a capture: setters, each kind of command, the hand, a reflex and its recovery. Takes the address."""

import sys

import numpy as np
import pylibfranka as franka

robot = franka.Robot(sys.argv[1], franka.RealtimeConfig.kIgnore)
model, home = robot.load_model(), robot.read_once()
robot.set_collision_behavior([40.0] * 7, [45.0] * 7, [50.0] * 6, [55.0] * 6)
robot.set_joint_impedance([2500, 2500, 2500, 2000, 2000, 1500, 1500])
robot.set_cartesian_impedance([2000, 2000, 2000, 200, 200, 200])
robot.set_load(0.1, [0, 0, 0.05], [1e-4, 0, 0, 0, 1e-4, 0, 0, 0, 1e-4])


def follow(control, command):
    """Writes `command(swing, state)` for a second, where the swing goes from 0 to 1 and back."""
    t = 0
    while t < 1:
        state, period = control.readOnce()
        t += period.to_sec()
        output = command(np.sin(np.pi * min(t, 1)) ** 4, state)
        output.motion_finished = t >= 1
        control.writeOnce(output)


def spring(swing, state):
    return franka.Torques(
        60 * (np.add(home.q, 0.1 * swing) - state.q) - np.multiply(4, state.dq) + model.coriolis(state)
    )


mode = franka.ControllerMode.JointImpedance
follow(robot.start_joint_position_control(mode), lambda s, _: franka.JointPositions(np.add(home.q, 0.1 * s)))
follow(robot.start_joint_velocity_control(mode), lambda s, _: franka.JointVelocities([0.2 * s] * 7))
start = robot.read_once().O_T_EE
control = robot.start_cartesian_pose_control(franka.ControllerMode.CartesianImpedance)
follow(control, lambda s, _: franka.CartesianPose(start + 0.03 * s * np.eye(16)[14]))
follow(robot.start_cartesian_velocity_control(mode), lambda s, _: franka.CartesianVelocities([0.05 * s, 0, 0, 0, 0, 0]))
home = robot.read_once()
follow(robot.start_torque_control(), spring)

gripper = franka.Gripper(sys.argv[1])
assert gripper.move(0.05, 0.1) and not gripper.grasp(0.04, 0.1, 20) and gripper.move(0.03, 0.1)

try:
    follow(
        robot.start_joint_velocity_control(mode), lambda s, _: franka.JointVelocities([0, 0, 0.3 * (s > 0.1), *[0] * 4])
    )
except franka.ControlException:
    robot.automatic_error_recovery()
else:
    raise AssertionError("no reflex")

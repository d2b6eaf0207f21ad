"""pylibfranka: move, Cartesian control, torque control, model, gripper, reflex and recovery."""

import numpy as np
import pylibfranka as franka
from common import ARM, raises

robot = franka.Robot(ARM, franka.RealtimeConfig.kIgnore)
model, home = robot.load_model(), robot.read_once()
assert np.allclose(model.gravity(home), home.tau_J, atol=0.01)


def follow(control, command):
    """Writes `command(swing, state)`, where the swing goes from 0 to 1 and back. Returns the state at the top."""
    t, top = 0, None
    while t < 2:
        state, period = control.readOnce()
        t += period.to_sec()
        top = state if t <= 1 else top
        output = command(np.sin(np.pi * min(t, 2) / 2) ** 4, state)
        output.motion_finished = t >= 2
        control.writeOnce(output)
    return top


impedance = franka.ControllerMode.JointImpedance
top = follow(robot.start_joint_position_control(impedance), lambda s, _: franka.JointPositions(np.add(home.q, 0.3 * s)))
assert np.allclose(top.q, np.add(home.q, 0.3), atol=0.002)

up = np.eye(16)[14] * 0.05
control = robot.start_cartesian_pose_control(franka.ControllerMode.CartesianImpedance)
top = follow(control, lambda s, _: franka.CartesianPose(home.O_T_EE + s * up))
assert np.allclose(top.O_T_EE, home.O_T_EE + up, atol=0.001)


def spring(s, state):
    return franka.Torques(100 * (np.add(home.q, 0.1 * s) - state.q) - np.multiply(8, state.dq) + model.coriolis(state))


assert np.allclose(follow(robot.start_torque_control(), spring).q, np.add(home.q, 0.1), atol=0.04)

gripper = franka.Gripper(ARM)
assert gripper.move(0.02, 0.1) and abs(gripper.read_once().width - 0.02) < 1e-3

with raises("controller_torque_discontinuity"):  # a steep ramp, because a host's stall can excuse a single step
    follow(robot.start_torque_control(), lambda _, state: franka.Torques(state.tau_J_d + 3 * np.eye(7)[0]))
robot.automatic_error_recovery()
assert robot.read_once().robot_mode == franka.RobotMode.Idle

"""The calls of franka_ros2's hardware interface, for an arm and the base, 200 times each.

It starts a motion during a controller switch, reads for some cycles before the first write, never finishes but
cancels at speed, and starts the next mode at once.
"""

import os

import numpy as np
import pylibfranka as franka

IMPEDANCE = franka.ControllerMode.JointImpedance


def switch(start, command, gap):
    control = start()
    for _ in range(gap):
        first, _ = control.readOnce()
    for cycle in range(60):
        state, _ = control.readOnce()
        control.writeOnce(command(first, cycle / 1000))
    return state


arm = franka.Robot(os.environ["LEFT"], franka.RealtimeConfig.kIgnore)
base = franka.Robot(os.environ["BASE"], franka.RealtimeConfig.kIgnore)
arm.load_model()
joint_4, x = np.eye(7)[3], np.eye(16)[12]
modes = [
    (arm.start_torque_control, lambda _, t: franka.Torques(sign * joint_4 * min(900 * t, 4))),
    (lambda: arm.start_joint_velocity_control(IMPEDANCE), lambda _, t: franka.JointVelocities(sign * joint_4 * 3 * t)),
    (
        lambda: arm.start_joint_position_control(IMPEDANCE),
        lambda s, t: franka.JointPositions(s.q + sign * joint_4 * t * t),
    ),
    (
        lambda: arm.start_cartesian_pose_control(IMPEDANCE),
        lambda s, t: franka.CartesianPose(s.O_T_EE + sign * x * t * t / 3),
    ),
    (
        lambda: arm.start_cartesian_velocity_control(IMPEDANCE),
        lambda _, t: franka.CartesianVelocities([0, sign * t / 2, 0, 0, 0, 0]),
    ),
]
twist = (
    lambda: base.start_cartesian_velocity_control(IMPEDANCE),
    lambda _, t: franka.CartesianVelocities([0.4 * t, 0, 0, 0, 0, 0]),
)
for round_ in range(200):
    sign, gap = (-1) ** (round_ // 5), 2000 if round_ % 50 == 0 else 30
    assert np.abs(switch(*modes[round_ % 5], gap).dq).max() > 0.03
    assert switch(*twist, gap).dq[1] > 0.3

"""franka-rs, which finds out for itself whether it faces an FR3 or a Panda."""

import os
import time

import franka
import numpy as np
from common import ARM


def wait(arm, seconds):
    """By the robot's clock, which a busy host slows down."""
    end = arm.state().time + seconds
    while arm.state().time < end:
        time.sleep(0.01)


os.environ["FRANKA_REALTIME"] = "ignore"
robot = franka.Robot(ARM)
robot.set_collision_behavior_simple([40] * 7, [40] * 7, [40] * 6, [40] * 6)
home = robot.read_once()
model = robot.model()
assert np.allclose(model.pose("ee", home.q, home.F_T_EE), home.O_T_EE, atol=1e-5)
if robot.server_version == 10:  # for a Panda it has masses of its own, and downloads nothing
    assert np.allclose(model.gravity(home.q, home.m_total, home.F_x_Ctotal), home.tau_J, atol=0.01)

for backend, tolerance in (("robot", 0.001), ("impedance", 0.01)):
    with robot.cartesian_targets(backend=backend) as arm:
        goal = np.add(arm.target()[:3], [0, 0.05, 0])
        arm.move_to(goal)
        wait(arm, 2)
        assert np.allclose(arm.state().O_T_EE[:3, 3], goal, atol=tolerance)
    with robot.joint_targets(backend=backend) as arm:
        arm.move_to(home.q + 0.1)
        wait(arm, 2)
        assert np.allclose(arm.state().q, home.q + 0.1, atol=2 * tolerance)

gripper = robot.gripper()
assert gripper.move(0.02, 0.1) and abs(gripper.read_once().width - 0.02) < 1e-3
robot.automatic_error_recovery()

"""panda-python on a Panda with a virtual wall, and under the emergency stop."""

import numpy as np
import panda_py
import requests
from common import ARM, DESK, raises
from panda_py import libfranka


def person(**does):
    requests.post(f"https://{DESK[0]}/sim/desk", json=does, auth=DESK[1:], verify=False).raise_for_status()


def advance(speed, at_half=lambda: None):
    """Moves along x for a second, at up to that speed."""
    elapsed = 0.0

    def step(_, period):
        nonlocal elapsed
        elapsed += period.to_sec()
        command = libfranka.CartesianVelocities([speed * np.sin(np.pi * min(elapsed, 1)) ** 2, 0, 0, 0, 0, 0])
        command.motion_finished = elapsed > 1.1
        if elapsed - period.to_sec() <= 0.5 < elapsed:
            at_half()
        return command

    robot.control_cartesian_velocity(step)


desk = panda_py.Desk(*DESK)
robot = libfranka.Robot(ARM, libfranka.RealtimeConfig.kIgnore)
with raises("cartesian_position_limits_violation"):
    advance(0.3)
robot.automatic_error_recovery()
advance(-0.2)

with raises("Move command aborted"):
    advance(-0.1, lambda: person(emergency_stop=True))
assert robot.read_once().robot_mode == libfranka.RobotMode.kOther
with raises("manual error recovery required"):
    robot.automatic_error_recovery()
with raises("EmergencyStopPressed"):
    desk.unlock()
person(emergency_stop=False)
desk.unlock()
advance(0.05)

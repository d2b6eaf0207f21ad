"""libfranka's VacuumGripper picks up a 0.5 kg box and drops it. The arm's force estimate is the witness."""

from datetime import timedelta

import numpy as np
import panda_py
from common import ARM
from panda_py import libfranka

panda, gripper = panda_py.Panda(ARM), libfranka.VacuumGripper(ARM)
profile = libfranka.VacuumGripperProductionSetupProfile.kP0


def go_to(height):
    panda.move_to_joint_position(
        panda_py.ik([0.4, 0, height], np.array([1.0, 0, 0, 0]), q_7=np.pi / 4), speed_factor=0.1
    )


def weight():
    """After 0.6 s on the robot's clock."""
    panda.get_robot().read_once()  # which may be old
    start = state = panda.get_robot().read_once()
    while state.time.to_sec() < start.time.to_sec() + 0.6:
        state = panda.get_robot().read_once()
    return state.O_F_ext_hat_K[2]


assert not gripper.vacuum(60, timedelta(seconds=0.3), profile)
go_to(0.23)
go_to(0.195)
assert gripper.vacuum(60, timedelta(seconds=2), profile)
go_to(0.3)
state = gripper.read_once()
assert state.part_present and state.vacuum == 600
assert abs(weight() - 0.5 * 9.81) < 0.3
assert gripper.drop_off(timedelta(seconds=1))
assert gripper.read_once().part_detached and abs(weight()) < 0.3

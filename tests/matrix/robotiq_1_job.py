"""pyrobotiqgripper 1: activation, a move, a grip and its release, and then all again on the reopened port."""

from common import GRIPPED, ROBOTIQ
from pyrobotiqgripper import RobotiqGripper

for _ in range(2):
    gripper = RobotiqGripper(portname=ROBOTIQ)
    gripper.resetActivate()
    assert gripper.isActivated()
    assert gripper.goTo(60, speed=100, force=50) == (60, False)
    assert gripper.goTo(255) == (GRIPPED, True)
    gripper.open()
    assert gripper.getPosition() == 3
    gripper.serial.close()

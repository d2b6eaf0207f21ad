"""pyrobotiqgripper 3, on the serial port and over TCP: activation, a move, a grip and its release."""

from common import ARM, GRIPPED, ROBOTIQ
from pyrobotiqgripper import RobotiqGripper

for way in ({"com_port": ROBOTIQ}, {"connection_type": "RTU_VIA_TCP", "tcp_host": ARM}, {"com_port": ROBOTIQ}):
    gripper = RobotiqGripper(**way)
    gripper.reset()
    gripper.activate()
    gripper.move(60, speed=100, force=50)
    assert (gripper.position(), gripper.objectDetection()) == (60, 3)
    gripper.close()
    assert (gripper.position(), gripper.objectDetection()) == (GRIPPED, 2)
    gripper.open()
    assert (gripper.position(), gripper.objectDetection()) == (3, 3)
    gripper.disconnect()

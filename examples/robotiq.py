"""A Robotiq 2F-85 on its serial port, through pyrobotiqgripper."""

import os

from pyrobotiqgripper import RobotiqGripper
from skills import look

CLOSED_ON_OBJECT = 2  # gOBJ


class Robotiq:
    """Activates the gripper, which sweeps its fingers once."""

    def __init__(self, role: str) -> None:
        port = os.environ.get(f"FRANKA_SIM_{role.upper()}_SERIAL") or look("health")["serial_ports"][role]
        self._gripper = RobotiqGripper(com_port=port)
        self._gripper.timeOut = 60  # of the wall clock, which can outrun robot time on a slow engine or host
        self._gripper.activate()

    def grasp(self, width: float) -> bool:
        """It needs no width: it stops where it meets the object."""
        self._gripper.close(speed=128, force=40)
        return bool(self._gripper.objectDetection() == CLOSED_ON_OBJECT)

    def open(self) -> None:
        self._gripper.open(speed=128)

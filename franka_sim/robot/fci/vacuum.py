"""Layouts of the vacuum gripper's protocol 1. Its header and statuses are the hand's."""

from enum import IntEnum

from construct import Flag, Int8ul, Int32sl, Int32ul, Int64sl, Struct

from franka_sim.robot.fci.framing import Protocol
from franka_sim.robot.fci.gripper import GRIPPER
from franka_sim.robot.fci.robot import CONNECT_REQUEST

PORT = 1339


class VacuumCommand(IntEnum):
    """A request on the vacuum gripper's TCP connection."""

    Connect = 0
    Vacuum = 1
    DropOff = 2
    Stop = 3


VACUUM = Protocol(
    version=1,
    header=GRIPPER.header,
    status=GRIPPER.status,
    requests={
        VacuumCommand.Connect: CONNECT_REQUEST,
        VacuumCommand.Vacuum: Struct("vacuum" / Int8ul, "profile" / Int8ul, "timeout" / Int64sl),
        VacuumCommand.DropOff: Struct("timeout" / Int64sl),
        VacuumCommand.Stop: Struct(),
    },
)

VACUUM_STATE = Struct(
    "message_id" / Int32ul,
    "in_control_range" / Flag,
    "part_detached" / Flag,
    "part_present" / Flag,
    "device_status" / Int8ul,
    "actual_power" / Int32sl,
    "vacuum" / Int32sl,
)

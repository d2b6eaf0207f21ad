"""Layouts of the Franka Hand's protocol 3."""

from enum import IntEnum

from construct import Flag, Float64l, Int16ul, Int32ul, Struct

from franka_sim.robot.fci.framing import Protocol
from franka_sim.robot.fci.robot import CONNECT_REQUEST

PORT = 1338


class GripperCommand(IntEnum):
    """A request on the hand's TCP connection."""

    Connect = 0
    Homing = 1
    Grasp = 2
    Move = 3
    Stop = 4


class GripperStatus(IntEnum):
    """The answer of the hand, or of the vacuum gripper, to a request."""

    Success = 0
    Fail = 1
    Unsuccessful = 2
    Aborted = 3


GRIPPER = Protocol(
    version=3,
    header=Struct("command" / Int16ul, "command_id" / Int32ul, "size" / Int32ul),
    status=Int16ul,
    requests={
        GripperCommand.Connect: CONNECT_REQUEST,
        GripperCommand.Homing: Struct(),
        GripperCommand.Grasp: Struct(
            "width" / Float64l,
            "epsilon" / Struct("inner" / Float64l, "outer" / Float64l),
            "speed" / Float64l,
            "force" / Float64l,
        ),
        GripperCommand.Move: Struct("width" / Float64l, "speed" / Float64l),
        GripperCommand.Stop: Struct(),
    },
)

GRIPPER_STATE = Struct(
    "message_id" / Int32ul, "width" / Float64l, "max_width" / Float64l, "is_grasped" / Flag, "temperature" / Int16ul
)

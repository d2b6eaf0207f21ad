"""A robot's RobotCommands: the datagram that has just come, and a history of the latest that were taken."""

from typing import Annotated

from franka_sim._util.compiled.structs import Array, Bytes, Ints, Struct, struct
from franka_sim._util.jit import kernel
from franka_sim.robot.fci.robot import COMMAND
from franka_sim.robot.firmware.records import RobotCommand

COMMAND_SIZE = COMMAND.itemsize
LONGEST = 2048  # bytes that are read of a datagram
KEPT = 256  # commands in the history
_ABSURD = 1e9  # a command this large would overflow on its way to the echo


@struct
class Inbox(Struct):
    """The last datagram from a robot's client."""

    datagram: Annotated[Bytes, LONGEST]
    size: int  # in bytes


@struct
class History(Struct):
    """A ring of the latest commands, for explanations and to tell a jump from a ramp. Number n is in slot n % KEPT."""

    commands: Annotated[Bytes, (KEPT, COMMAND_SIZE)]
    times: Annotated[Ints, KEPT]  # the robot time in ms at which each was taken
    aheads: Annotated[Array, KEPT]  # `Pulse.ahead` at that time


@kernel
def is_finite(command: RobotCommand) -> bool:
    """Whether the command holds no NaN, and no value that is infinite or absurdly large."""
    size = abs(command.elbow_c[0]) + abs(command.elbow_c[1])
    for i in range(16):
        size += abs(command.O_T_EE_c[i]) + abs(command.O_dP_EE_c[i % 6])
        size += abs(command.q_c[i % 7]) + abs(command.dq_c[i % 7]) + abs(command.tau_J_d[i % 7])
    return bool(size < _ABSURD)


@kernel
def finishes(command: RobotCommand) -> bool:
    return bool(command.motion_generation_finished or command.torque_command_finished)

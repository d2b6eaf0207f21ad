"""A robot's RobotCommands: the datagram that has just come, and the latest that were taken."""

from typing import Annotated

from franka_sim._util.compiled.structs import Array, Bytes, Ints, Struct, struct
from franka_sim._util.jit import kernel
from franka_sim.robot.fci.robot import COMMAND
from franka_sim.robot.firmware.records import RobotCommand

COMMAND_SIZE = COMMAND.itemsize
LONGEST = 2048
"""Bytes that are read of a datagram."""
KEPT = 256
"""Commands, for explanations and to tell a jump from a ramp."""
_ABSURD = 1e9  # a command this large would overflow on its way to the echo


@struct
class Inbox(Struct):
    datagram: Annotated[Bytes, LONGEST]
    """It comes first, so the struct's address is its own."""
    size: int
    times: Annotated[Ints, KEPT]
    """When each of the kept commands was taken."""
    aheads: Annotated[Array, KEPT]
    """And `Pulse.ahead` then."""
    kept_at: int
    """The address of those commands."""


@kernel
def is_finite(command: RobotCommand) -> bool:
    size = abs(command.elbow_c[0]) + abs(command.elbow_c[1])
    for i in range(16):
        size += abs(command.O_T_EE_c[i]) + abs(command.O_dP_EE_c[i % 6])
        size += abs(command.q_c[i % 7]) + abs(command.dq_c[i % 7]) + abs(command.tau_J_d[i % 7])
    return bool(size < _ABSURD)


@kernel
def finishes(command: RobotCommand) -> bool:
    return bool(command.motion_generation_finished or command.torque_command_finished)

"""The record of one client's UDP stream, and the kernels that send its states and read its commands."""

import errno

from franka_sim._util.compiled import system
from franka_sim._util.compiled.pointers import address_of, copy_bytes, struct_at, word_at
from franka_sim._util.compiled.structs import Struct, struct
from franka_sim._util.jit import kernel
from franka_sim.robot.fci.enums import RobotMode
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.cycle import Cycle, note_late, receive_command
from franka_sim.robot.firmware.inbox import LONGEST, Inbox
from franka_sim.robot.firmware.records import RobotCommand, RobotState

PROBES = 3  # a read may swallow one or two on its way out; only one that is blocked takes them all
SOONEST = DT / (PROBES + 1)
"""The least time between two looks at a client's queue."""
_MOVE, _REFLEX, _NOTHING_THERE = RobotMode.Move.value, RobotMode.Reflex.value, errno.EAGAIN


@struct
class Ids(Struct):
    """Message ids, which must rise. They run ahead of robot time after a reset, and after reads while time stood."""

    last: int
    offset: int


@struct
class Stream(Struct):
    """Times are of the wall clock."""

    socket: int
    """-1 once it is closed."""
    commands: bool
    """Whether this client is the one that commands the robot."""
    lockstep: bool
    in_motion: bool
    """Whether its last state showed its own 1 kHz motion."""
    awaits_read: bool
    is_due: bool
    """Whether it gets this tick's state."""
    now: float
    sent_at: float
    alive_at: float
    check_at: float
    pause: float
    probes: int
    error: int
    """Of the last call that failed."""
    state_size: int
    command_size: int
    # Addresses.
    ids: int
    datagram: int
    cycle: int
    inbox: int
    command: int


cycle_at, command_at, _inbox_at, _ids_at = struct_at(Cycle), struct_at(RobotCommand), struct_at(Inbox), struct_at(Ids)


@kernel
def next_id(ids: Ids, time: int) -> int:
    ids.last = time + ids.offset if time + ids.offset > ids.last else ids.last + 1
    ids.offset = ids.last - time
    return ids.last


@kernel
def decide(stream: Stream, state: RobotState, time_stands: bool) -> bool:
    """Whether the client gets this tick's state. Returns whether its queue must be looked at first."""
    cycle = cycle_at(stream.cycle)
    if stream.socket < 0 or (stream.commands and (cycle.withholds_state or cycle.state_lost)):
        stream.is_due = False
    elif time_stands:
        # libfranka counts a gap before the state that shows a reflex as lost packets, so that one is not left for rest.
        stream.is_due = (stream.commands and cycle.in_cycle) or (stream.in_motion and state.robot_mode == _REFLEX)
    else:
        stream.is_due = True
        return stream.awaits_read
    return False


@kernel
def stamp(stream: Stream, state: RobotState) -> None:
    """Gives the packed state its id, and notes that it is sent now."""
    cycle = cycle_at(stream.cycle)
    next_id(_ids_at(stream.ids), cycle.time)
    copy_bytes(stream.datagram, stream.ids, 8)
    stream.in_motion = stream.commands and state.robot_mode == _MOVE and cycle.is_cyclic
    stream.sent_at = stream.alive_at = stream.now
    stream.probes, stream.pause, stream.check_at = 0, SOONEST, stream.now + SOONEST


@kernel
def send_state(stream: Stream) -> bool:
    """Returns whether it has failed."""
    failed = stream.socket >= 0 and system.send(stream.socket, stream.datagram, stream.state_size, 0) < 0
    stream.error = system.errno() if failed else 0
    return failed


@kernel
def read_command(stream: Stream, now: float) -> bool:
    """Passes one datagram on to the robot. Returns whether there is an error or a wrong size to tell of."""
    cycle, inbox, ids = cycle_at(stream.cycle), _inbox_at(stream.inbox), _ids_at(stream.ids)
    inbox.size = system.recv(stream.socket, address_of(inbox), LONGEST, 0)
    stream.error = system.errno() if inbox.size < 0 else 0
    if inbox.size != stream.command_size:
        return stream.error != _NOTHING_THERE
    message_id, command = word_at(stream.inbox), command_at(stream.command)
    if cycle.owned:
        return False
    if not stream.lockstep:
        receive_command(cycle, inbox, command, message_id - ids.offset)
    elif cycle.is_async or (message_id == ids.last and not cycle.answered):
        receive_command(cycle, inbox, command, cycle.time)
        if now - stream.sent_at > DT and cycle.answered and not cycle.is_async:
            note_late(cycle)
    return False

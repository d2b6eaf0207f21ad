"""The record of one client's UDP stream, and the kernels that send its states and read its commands."""

import errno

from franka_sim._util.compiled import system
from franka_sim._util.compiled.pointers import word_at
from franka_sim._util.compiled.structs import Ints, Struct, struct
from franka_sim._util.jit import kernel
from franka_sim.robot.fci.enums import RobotMode
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.cycle import LONGEST, Cycle, Inbox, note_late, receive_command
from franka_sim.robot.firmware.records import RobotCommand, RobotState

PROBES = 3
"""Repeated states that a client must take in a row to count as blocked. A read may swallow two on its way out."""
SOONEST = DT / (PROBES + 1)
"""The least time between two looks at a client's queue, in s."""
_MOVE = RobotMode.Move.value
_REFLEX = RobotMode.Reflex.value
_NOTHING_THERE = errno.EAGAIN


@struct
class Ids(Struct):
    """Message ids, which must rise. They run ahead of robot time after a reset, and after reads while time stood."""

    last: int
    offset: int  # the last id less its robot time in ms


@struct
class Stream(Struct):
    """One client's UDP socket, and when it has had states. Times are of the wall clock, in s."""

    socket: int
    is_closed: bool
    commands: bool  # whether this client is the one that commands the robot
    lockstep: bool
    in_motion: bool  # whether its last state showed its own 1 kHz motion
    awaits_read: bool  # whether a response is held back until the client reads a state
    is_due: bool  # whether it gets this tick's state
    is_readable: bool  # whether a datagram from it has come
    has_begun: bool  # whether it has been sent any state
    now: float
    sent_at: float  # when it was last sent a new state
    alive_at: float  # when it was last sent any state, new or repeated
    check_at: float  # when its receive queue is next looked at, while time stands
    pause: float  # the time between those looks, which grows while the client does not read
    probes: int  # how many repeated states it has taken in a row
    error: int  # the errno of the last send or receive, or 0
    command_size: int
    state_size: int
    datagram: int  # the address of the packed state, which has `state_size` bytes
    ids: Ids


@kernel
def next_id(ids: Ids, time: int) -> int:
    ids.last = max(time + ids.offset, ids.last + 1)
    ids.offset = ids.last - time
    return ids.last


@kernel
def decide(stream: Stream, cycle: Cycle, state: RobotState, time_stands: bool) -> bool:
    """Sets `is_due`. Returns whether the client's receive queue must be looked at before the state is sent."""
    if stream.is_closed or (stream.commands and (cycle.withholds_state or cycle.state_lost)):
        stream.is_due = False
    elif time_stands:
        # libfranka counts a gap before the state that shows a reflex as lost packets, so that one is not left for rest.
        stream.is_due = (stream.commands and cycle.in_cycle) or (stream.in_motion and state.robot_mode == _REFLEX)
    else:
        stream.is_due = True
        return stream.awaits_read
    return False


@kernel
def stamp(stream: Stream, cycle: Cycle, state: RobotState, message_id: Ints) -> None:
    """Writes the next id to the packed state's `message_id`, and notes that this state is sent now."""
    message_id[0] = next_id(stream.ids, cycle.time)
    stream.in_motion = stream.commands and state.robot_mode == _MOVE and cycle.is_cyclic
    stream.has_begun = True
    stream.sent_at = stream.alive_at = stream.now
    stream.probes = 0
    stream.pause = SOONEST
    stream.check_at = stream.now + SOONEST


@kernel
def send_state(stream: Stream) -> bool:
    """Sends the packed state. Returns whether that has failed."""
    failed = not stream.is_closed and system.send(stream.socket, stream.datagram, stream.state_size, 0) < 0
    stream.error = system.errno() if failed else 0
    return failed


@kernel
def read_command(stream: Stream, cycle: Cycle, inbox: Inbox, command: RobotCommand) -> bool:
    """Passes one datagram on to the robot. Returns whether there is an error or a wrong size to tell of."""
    inbox.size = system.recv(stream.socket, inbox.datagram.ctypes.data, LONGEST, 0)
    stream.error = system.errno() if inbox.size < 0 else 0
    if inbox.size != stream.command_size:
        return stream.error != _NOTHING_THERE
    message_id = word_at(inbox.datagram.ctypes.data)
    if cycle.owned:
        return False
    if not stream.lockstep:
        receive_command(cycle, inbox, command, message_id - stream.ids.offset)
    elif cycle.is_async or (message_id == stream.ids.last and not cycle.answered):
        receive_command(cycle, inbox, command, cycle.time)
        if stream.now - stream.sent_at > DT and cycle.answered and not cycle.is_async:
            note_late(cycle)
    return False

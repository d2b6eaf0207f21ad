"""The structs of a robot's command timing, and the kernels that keep them through a cycle.

A cycle is a tick of a running motion. The client answers each state with a command, and a cycle without one is lost.
Over the last 100 cycles, control_command_success_rate = 1 - lost / 100.
"""

import math
from typing import Annotated

from franka_sim._util.compiled.pointers import address_of, copy_bytes, fill_bytes
from franka_sim._util.compiled.structs import Array, Bytes, Ints, Struct, struct
from franka_sim._util.jit import kernel
from franka_sim.robot.fci.robot import COMMAND
from franka_sim.robot.firmware.cadence import FILTER_MEMORY, Pulse
from franka_sim.robot.firmware.motion import Phase
from franka_sim.robot.firmware.records import RobotCommand, RobotState

COMMAND_SIZE = COMMAND.itemsize
LONGEST = 2048  # bytes that are read of a datagram
KEPT = 256  # commands in the history
WINDOW = 100  # cycles that the success rate covers
STATES_PER_CALL = 3  # states that a client reads when it starts, stops or sets something, before it writes again
OPEN, RUNNING = Phase.OPEN.value, Phase.RUNNING.value
_ARRIVING = 100  # ticks in which an arm catches up with a set-point that has reached its goal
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


@struct
class Counts(Struct):
    """The counts of the present or the last motion. Each motion starts with zeros."""

    first_id: int  # the robot time of the first state that showed the motion
    cycles: int
    taken: int  # commands
    late: int  # answers that missed the hardware's deadline, whether or not the clock waited for them
    lost: int
    lost_in_a_row: int
    charged_in_a_row: int  # lost cycles in a row that count towards an abort
    lost_in_window: int
    window: Annotated[Bytes, WINDOW]  # for each of the last cycles, at its number modulo WINDOW, 1 if it was lost
    last_lag: int  # `Cycle.lag` of the last command that was taken
    lagged_in_a_row: int  # commands that answered an older state than the latest
    leniency: float  # a factor on the smoothness limits, because robot time has run on without the client
    strict_from: int  # the first cycle in which that factor does not apply


@struct
class Cycle(Struct):
    """What a robot's kernels know of its client and its motion. The joints are in an arm's or a base's own struct."""

    REMEMBERED = ("time", "braking")
    time: int  # robot time in ms
    commands_taken: int  # since the start
    states_owed: int  # states that the client must still read to return from a call
    forgiving: bool  # whether a client is excused for cycles that ran without it through no fault of its own
    owned: bool  # whether an owner moves the robot, in place of an FCI client
    braking: bool
    calls_waiting: bool  # whether there are calls to answer once the robot is at rest
    has_faults: bool  # whether packet faults are injected
    # The open motion.
    has_motion: bool
    phase: int  # a `Phase`
    is_cyclic: bool  # whether a client answers every state
    is_async: bool
    steady: bool  # whether kernels alone can take the motion on
    arrives_in: int  # ticks that a client's async motion needs to come to rest, once its set-point stands
    counts: Counts
    # The present tick.
    answered: bool  # whether a command has come for it
    lag: int  # by how many ticks the state that the command answers is out of date
    excused: bool  # whether the clock has not waited for this client, because another robot needed a tick
    in_cycle: bool  # whether it is a cycle of a cyclic motion
    follows: bool  # whether kernels alone take its command in
    pursues: bool  # whether an async motion goes on towards its goal, with no new command
    is_checked: bool  # whether its measurements can raise a reflex
    state_lost: bool  # whether the client does not get its state, or does not answer it
    withholds_state: bool  # whether its state is left out, to put a lagging client back in step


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


@kernel
def present_leniency(cycle: Cycle) -> float:
    """The factor, at least 1, by which the smoothness limits are widened in this cycle."""
    return cycle.counts.leniency if cycle.counts.cycles < cycle.counts.strict_from else 1.0


@kernel
def forgive(cycle: Cycle, leniency: float) -> None:
    """Widens the smoothness limits by at least this factor, until libfranka's filter has forgotten a jump."""
    cycle.counts.leniency = max(leniency, present_leniency(cycle))
    cycle.counts.strict_from = cycle.counts.cycles + FILTER_MEMORY + 1


@kernel
def note_late(cycle: Cycle) -> None:
    cycle.counts.late += 1


@kernel
def awaits_answer(cycle: Cycle, command: RobotCommand) -> bool:
    """Whether the clock should wait for this robot's client before the next tick."""
    if not cycle.is_cyclic or cycle.state_lost:
        return False
    if cycle.answered:
        # An answer to an older state is usually followed at once by one to the latest. Taking both in this
        # cycle ends the lag now, and not later, at speed, where dropping a command would be a discontinuity.
        return cycle.lag > 0 and cycle.counts.lagged_in_a_row < STATES_PER_CALL and not finishes(command)
    return cycle.phase == RUNNING


@kernel
def open_command(cycle: Cycle, command: RobotCommand) -> bool:
    """Gives the robot a zeroed command for this tick, for the caller to fill. Returns False if no motion takes one."""
    if not OPEN <= cycle.phase <= RUNNING:
        return False
    fill_bytes(address_of(command), 0, COMMAND_SIZE)
    command.message_id = cycle.time
    cycle.answered = True
    cycle.lag = 0
    return True


@kernel
def receive_command(cycle: Cycle, inbox: Inbox, command: RobotCommand, answers: int) -> None:
    """Takes the datagram in the inbox, which answers the state of that time. The newest one before a tick counts."""
    lag = cycle.time - answers
    if answers < cycle.counts.first_id or lag < 0:
        return  # a straggler from the last motion
    # A thread that serves several robots can lag a state behind on one and still never miss a cycle.
    # After a miss, though, an old id means a late answer, which the robot drops.
    if (lag and cycle.counts.charged_in_a_row) or not open_command(cycle, command):
        return
    if lag and cycle.phase == OPEN and cycle.forgiving:
        # The clock does not wait for a first command, so a hiccup makes the client's trajectory skip ahead.
        forgive(cycle, 2.0 * (lag + 1) * (lag + 1))
    copy_bytes(address_of(command), address_of(inbox.datagram), inbox.size)  # older protocols' commands are shorter
    cycle.lag = lag


@kernel
def open_cycle(cycle: Cycle, command: RobotCommand) -> bool:
    """Decides how this tick takes the motion on. Returns whether that needs Python."""
    running = cycle.phase == RUNNING
    steady = running and cycle.steady
    cycle.withholds_state = False
    cycle.in_cycle = cycle.is_cyclic and (running or cycle.answered)
    cycle.follows = steady and cycle.answered and is_finite(command) and not finishes(command)
    cycle.pursues = steady and cycle.is_async and not cycle.answered
    return cycle.has_motion and not (cycle.follows or cycle.pursues)


@kernel
def count_cycle(cycle: Cycle, state: RobotState, received: bool) -> None:
    counts = cycle.counts
    counts.cycles += 1
    if received:
        counts.lost_in_a_row = counts.charged_in_a_row = 0
    else:
        counts.lost += 1
        counts.lost_in_a_row += 1
        counts.charged_in_a_row += not cycle.excused
    slot = counts.cycles % WINDOW
    counts.lost_in_window += int(not received) - int(counts.window[slot] != 0)
    counts.window[slot] = int(not received)
    state.control_command_success_rate = 1.0 - counts.lost_in_window / WINDOW


@kernel
def take_command(cycle: Cycle, history: History, command: RobotCommand, state: RobotState, pulse: Pulse) -> None:
    """Counts the cycle of the command that has come, and keeps the command in the history."""
    counts = cycle.counts
    counts.lagged_in_a_row = counts.lagged_in_a_row + 1 if cycle.lag else 0
    if cycle.lag < counts.last_lag and cycle.forgiving:
        forgive(cycle, math.inf)  # the client has caught up, so its trajectory skips ahead
    counts.last_lag = cycle.lag
    slot = cycle.commands_taken % KEPT
    history.times[slot] = cycle.time
    history.aheads[slot] = pulse.ahead
    copy_bytes(address_of(history.commands[slot]), address_of(command), COMMAND_SIZE)
    cycle.commands_taken += 1
    counts.taken += 1
    count_cycle(cycle, state, True)


@kernel
def stay_busy(cycle: Cycle, state: RobotState) -> None:
    """Asks for ticks while an async motion's desired positions move, and until the joints have caught up."""
    for i in range(7):
        if abs(state.dq_d[i]) > 1e-9 and not cycle.owned:  # an owner asks for its ticks itself
            cycle.arrives_in = _ARRIVING


@kernel
def close_cycle(cycle: Cycle) -> None:
    # A thread that reads several robots in turn can stay a state behind on one. Skipping a state cures that.
    if cycle.lag == 1 and cycle.answered and cycle.forgiving:
        cycle.withholds_state = cycle.counts.lagged_in_a_row == STATES_PER_CALL and not cycle.is_async
    cycle.answered = False


@kernel
def advance_time(cycle: Cycle, state: RobotState) -> None:
    cycle.time += 1
    state.message_id = cycle.time
    # No reflex in a motion's first state: libfranka names the errors only once it has seen the motion begin.
    cycle.is_checked = OPEN <= cycle.phase <= RUNNING and cycle.time > cycle.counts.first_id


@kernel
def end_cycle(cycle: Cycle) -> bool:
    """Ends the tick. Returns whether an injected fault may lose its state."""
    cycle.state_lost = cycle.excused = False
    cycle.states_owed = max(0, cycle.states_owed - 1)
    cycle.arrives_in = max(0, cycle.arrives_in - 1)
    return cycle.has_faults and cycle.in_cycle and cycle.has_motion

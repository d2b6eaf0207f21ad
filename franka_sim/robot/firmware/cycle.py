"""The record of a robot's command timing, and the kernels that keep it through a cycle."""

import math
from typing import Annotated

from franka_sim._util.compiled.pointers import address_of, copy_bytes, fill_bytes
from franka_sim._util.compiled.structs import Bytes, Struct, struct
from franka_sim._util.jit import helper, kernel
from franka_sim.robot.firmware.cadence import FILTER_MEMORY, Pulse
from franka_sim.robot.firmware.inbox import COMMAND_SIZE, KEPT, Inbox, finishes, is_finite
from franka_sim.robot.firmware.motion import Phase
from franka_sim.robot.firmware.records import RobotCommand, RobotState

WINDOW = 100
"""Cycles that the success rate covers."""
STATES_PER_CALL = 3
"""That a client reads when it starts, stops or sets something, before it writes again."""
_ARRIVING = 100  # ticks in which an arm catches up with a set-point that has reached its goal
GRANTED, OPEN, RUNNING = Phase.GRANTED.value, Phase.OPEN.value, Phase.RUNNING.value


@struct
class Cycle(Struct):
    """All of a robot that a steady cycle changes or asks, but for its mechanics."""

    time: int
    """Robot time in ms."""
    forgiving: bool
    """Whether a client is not blamed for cycles that ran without it through no fault of its own."""
    owned: bool
    braking: bool
    calls_waiting: bool
    """Whether there are calls to answer once it is at rest."""
    has_faults: bool
    answered: bool
    """Whether a command has come for the next tick."""
    excused: bool
    """Whether the clock has not waited for this client, because another robot needed a tick."""
    state_lost: bool
    """Whether the client does not get or does not answer this tick's state."""
    withholds_state: bool
    """Whether this tick's state is left out, to put a lagging client back in step."""
    in_cycle: bool
    """Whether the last tick was a cycle of a 1 kHz motion."""
    follows: bool
    """Whether kernels alone take this tick's command in."""
    pursues: bool
    """Whether an async motion goes on towards its goal in this tick, with no new command."""
    is_checked: bool
    """Whether this tick's measurements can raise a reflex."""
    states_owed: int
    arriving: bool  # whether a client's async motion still needs ticks to come to rest
    arrives_in: int  # how many, if its set-point has stopped
    commands_taken: int
    lag: int
    """By how many states the command that has come is behind."""
    has_motion: bool
    # Of the open motion; 0 without one.
    phase: int
    is_cyclic: bool
    is_async: bool
    # The rest is of the present or the last motion.
    cycles: int
    first_id: int
    taken: int
    steady: bool
    """Whether an ordinary command of this motion needs no Python any more."""
    late: int
    """Answers that missed the hardware's deadline, whether or not the clock waited for them."""
    lost: int
    lost_in_a_row: int
    charged_in_a_row: int
    """Of those, the ones that count towards an abort."""
    lost_in_window: int
    last_lag: int
    lagged_in_a_row: int
    leniency: float
    lenient_until: int
    """Up to this cycle, the smoothness limits are widened by `leniency`, because robot time ran without the client."""
    window: Annotated[Bytes, WINDOW]
    """For each of the last 100 cycles, at its number modulo 100, 1 if it was lost."""


@kernel
def present_leniency(cycle: Cycle) -> float:
    """The factor by which the smoothness limits are widened just now, or 0."""
    return cycle.leniency if cycle.cycles <= cycle.lenient_until else 0.0


@kernel
def forgive(cycle: Cycle, leniency: float) -> None:
    present = present_leniency(cycle)
    cycle.leniency, cycle.lenient_until = leniency if leniency > present else present, cycle.cycles + FILTER_MEMORY


@kernel
def note_late(cycle: Cycle) -> None:
    cycle.late += 1


@kernel
def awaits_answer(cycle: Cycle, command: RobotCommand) -> bool:
    if not cycle.is_cyclic or cycle.state_lost:
        return False
    if cycle.answered:
        # An answer to an older state is usually followed at once by one to the latest. Taking both in this
        # cycle ends the lag now, and not later, at speed, where dropping a command would be a discontinuity.
        return cycle.lag > 0 and cycle.lagged_in_a_row < STATES_PER_CALL and not finishes(command)
    return cycle.phase == RUNNING


@kernel
def receive_command(cycle: Cycle, inbox: Inbox, command: RobotCommand, answers: int) -> None:
    """Takes the datagram in the inbox, which answers the state of that time. The newest one before a tick counts."""
    lag = cycle.time - answers
    if not OPEN <= cycle.phase <= RUNNING or answers < cycle.first_id or lag < 0:
        return  # a straggler from the last motion
    if lag:
        # A thread that serves several robots can lag a state behind on one and still never miss a cycle.
        # After a miss, though, an old id means a late answer, which the robot drops.
        if cycle.charged_in_a_row:
            return
        if cycle.phase == OPEN and cycle.forgiving:
            # The clock does not wait for a first command, so a hiccup makes the client's trajectory skip ahead.
            forgive(cycle, 2.0 * (lag + 1) * (lag + 1))
    fill_bytes(address_of(command), 0, COMMAND_SIZE)  # older protocols' commands are shorter
    copy_bytes(address_of(command), address_of(inbox), inbox.size)
    cycle.answered, cycle.lag = True, lag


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
def stay_busy(cycle: Cycle, state: RobotState) -> None:
    """Keeps the robot busy while its desired joint positions move, and until the joints have caught up."""
    for i in range(7):
        if abs(state.dq_d[i]) > 1e-9 and not cycle.owned:  # an owner asks for its ticks itself
            cycle.arrives_in = _ARRIVING


@kernel
def count_cycle(cycle: Cycle, state: RobotState, received: bool) -> None:
    cycle.cycles += 1
    if received:
        cycle.lost_in_a_row = cycle.charged_in_a_row = 0
    else:
        cycle.lost += 1
        cycle.lost_in_a_row += 1
        cycle.charged_in_a_row += not cycle.excused
    slot = cycle.cycles % WINDOW
    if cycle.window[slot]:
        cycle.lost_in_window -= 1
    cycle.lost_in_window += not received
    cycle.window[slot] = int(not received)
    state.control_command_success_rate = 1.0 - cycle.lost_in_window / WINDOW


@helper
def _keep_command(cycle: Cycle, inbox: Inbox, command: RobotCommand, pulse: Pulse) -> None:
    slot = cycle.commands_taken % KEPT
    inbox.times[slot], inbox.aheads[slot] = cycle.time, pulse.ahead
    copy_bytes(inbox.kept_at + slot * COMMAND_SIZE, address_of(command), COMMAND_SIZE)
    cycle.commands_taken += 1
    cycle.taken += 1


@kernel
def take_command(cycle: Cycle, inbox: Inbox, command: RobotCommand, state: RobotState, pulse: Pulse) -> None:
    """Counts the cycle of the command that has come."""
    if cycle.lag or cycle.last_lag:
        cycle.lagged_in_a_row = cycle.lagged_in_a_row + 1 if cycle.lag else 0
        if cycle.lag < cycle.last_lag and cycle.forgiving:
            forgive(cycle, math.inf)  # the client has caught up, so its trajectory skips ahead
        cycle.last_lag = cycle.lag
    _keep_command(cycle, inbox, command, pulse)
    count_cycle(cycle, state, True)


@kernel
def close_cycle(cycle: Cycle) -> None:
    # A thread that reads several robots in turn can stay a state behind on one. Skipping a state cures that.
    if cycle.lag == 1 and cycle.answered and cycle.forgiving:
        cycle.withholds_state = cycle.lagged_in_a_row == STATES_PER_CALL and not cycle.is_async
    cycle.answered = False


@kernel
def advance_time(cycle: Cycle, state: RobotState) -> None:
    cycle.time += 1
    state.message_id = cycle.time
    # Not in a motion's first state: libfranka names the errors only once it has seen the motion begin.
    cycle.is_checked = OPEN <= cycle.phase <= RUNNING and cycle.time > cycle.first_id


@kernel
def end_cycle(cycle: Cycle) -> bool:
    """Returns whether an injected fault may lose this tick's state."""
    cycle.state_lost = cycle.excused = False
    if cycle.states_owed:
        cycle.states_owed -= 1
    cycle.arrives_in = max(0, cycle.arrives_in - 1)
    cycle.arriving = cycle.arrives_in > 0
    return cycle.has_faults and cycle.in_cycle and cycle.has_motion

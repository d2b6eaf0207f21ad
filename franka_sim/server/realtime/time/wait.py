"""The steady run: the compiled loop that waits for the clients' answers and ticks, until Python is needed.

Each round surveys the robots. Then a rule, the clock's or lockstep's, chooses to read the sockets, to tick or to leave.
"""

from collections.abc import Callable, Sequence

from franka_sim._util.compiled.program import LEAVE, Program, Step, call, sequence, when
from franka_sim._util.compiled.structs import Field, Struct, field, struct
from franka_sim._util.jit import bind, kernel
from franka_sim.robot.firmware.cycle import RUNNING, Cycle, awaits_answer, finishes
from franka_sim.robot.firmware.records import RobotCommand
from franka_sim.robot.firmware.robot import Robot

READ, TICK, PYTHON = range(3)
"""The actions that a rule can choose."""


@struct
class Wait(Struct):
    """The state of a steady run. Times are of the wall clock, in s."""

    now: float
    until: float  # the time at which the run ends
    ticks_left: float  # how many more ticks it may run
    is_over: bool  # whether it has ended for one of those two limits
    action: int  # the rule's choice for this round: READ, TICK or PYTHON
    timeout: float  # how long a READ may wait for a datagram

    reads: int  # how often the sockets have been read for the next tick
    is_drained: bool  # whether the last of those reads found nothing
    has_command: bool  # whether any of them found a command

    any_awaited: bool  # whether the clock must wait for some robot's answer
    any_silent: bool
    """Whether some 1 kHz motion has no command for the next tick, even if the clock does not wait for it."""
    any_lagging: bool  # whether the last command of some 1 kHz motion answered an older state than the latest
    any_answered: bool  # whether some robot has a command for the next tick
    any_unsettled: bool  # whether some robot has a motion that starts or ends, a call that waits or a lost state


@kernel
def _begin_round(wait: Wait) -> None:
    wait.is_over = wait.now >= wait.until or wait.ticks_left <= 0
    wait.any_awaited = wait.any_silent = wait.any_lagging = wait.any_answered = wait.any_unsettled = False


@kernel
def _survey(wait: Wait, cycle: Cycle, command: RobotCommand) -> None:
    wait.any_awaited |= awaits_answer(cycle, command)
    wait.any_silent |= cycle.is_cyclic and not cycle.answered
    wait.any_lagging |= cycle.is_cyclic and cycle.lag > 0
    wait.any_answered |= cycle.answered
    is_changing = (cycle.has_motion and cycle.phase != RUNNING) or (cycle.answered and finishes(command))
    wait.any_unsettled |= is_changing or cycle.calls_waiting or cycle.state_lost


@kernel
def _begin_wait(wait: Wait, ticks_run: int) -> None:
    wait.ticks_left -= ticks_run
    wait.reads = 0
    wait.is_drained = wait.has_command = False


class SteadyRun:
    """The loop for these robots. `compose` gives it its steps, anew whenever they change, and a call runs it."""

    def __init__(self, robots: Sequence[Robot], read_clock: Callable[[Field], Step]) -> None:
        self.wait = wait = Wait()
        surveys = [call(_survey, wait, robot.timing.cycle, robot.timing.command) for robot in robots]
        ending = when(field(wait, "is_over"), LEAVE)
        self._opening = sequence(read_clock(field(wait, "now")), call(_begin_round, wait), ending, surveys)
        self._after_tick = call(_begin_wait, wait, 1)
        self._begin_wait = bind(_begin_wait, wait, 0)

    def compose(self, rule: Step, read: Step, tick: Step, first: Step = ()) -> None:
        """`first` begins each round. `rule` sets `wait.action`, and `read` may change that to PYTHON."""
        action = field(self.wait, "action")
        acting = [when(action, tick, self._after_tick, equals=TICK), when(action, read, equals=READ)]
        self._program = Program(first, self._opening, rule, acting, when(action, LEAVE, equals=PYTHON), repeats=True)

    def __call__(self, until: float, ticks: float) -> None:
        """Runs until that wall time at the latest, and for at most so many ticks."""
        self.wait.until = until
        self.wait.ticks_left = ticks
        self._begin_wait()
        self._program()

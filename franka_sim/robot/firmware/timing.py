"""Command timing: which command counts in which 1 ms cycle, and which cycles were late or lost."""

import math

import numpy as np

from franka_sim._util.compiled.program import Handler, Step, call, when
from franka_sim._util.compiled.structs import Ints, field
from franka_sim._util.jit import bind
from franka_sim.api.answers import Packets
from franka_sim.robot.fci.robot import COMMAND, DT
from franka_sim.robot.firmware import cycle as kernels
from franka_sim.robot.firmware.cadence import Pulse
from franka_sim.robot.firmware.cycle import KEPT, RUNNING, STATES_PER_CALL, WINDOW, Counts, Cycle, History, Inbox
from franka_sim.robot.firmware.motion import Motion, Phase
from franka_sim.robot.firmware.packet_faults import Network, PacketFaults, carry_command
from franka_sim.robot.firmware.records import RobotCommand, RobotState

MOST_LOST = 20  # commands lost in a row at which the robot aborts


class CommandTiming:
    """Keeps one robot's `cycle`, its present `command` and the `history` of its commands."""

    REMEMBERED = ("network",)

    def __init__(self, state: RobotState, forgiving: bool, pulse: Pulse) -> None:
        self.cycle = cycle = Cycle(forgiving=forgiving)
        self.counts = cycle.counts
        self.command = RobotCommand()
        self.inbox = Inbox()
        self.history = History()
        self.kept = self.history.commands.view(COMMAND)[:, 0]  # the history's commands, with named fields
        self.began = (0, 0.0)  # robot time and `Pulse.ahead` when the last motion was asked for
        self._state = state
        self._pulse = pulse
        self._pause = (0, "")  # `commands_taken` at the client's last own pause, and the text that describes it
        self._faults: PacketFaults | None = None
        self.network = Network()
        """What the last reset's variations lose. Injected faults come on top of it."""
        self._totals = Packets(cycles=0, late=0, lost=0)  # of the motions that have ended
        self._taking = (kernels.take_command, cycle, self.history, self.command, state, pulse)
        self._awaits_answer = bind(kernels.awaits_answer, cycle, self.command)
        self._finishes = bind(kernels.finishes, self.command)
        self.take_command = bind(*self._taking)

    @property
    def commands_taken(self) -> int:
        return self.cycle.commands_taken

    @property
    def last_command(self) -> bytes:
        return bytes(self.history.commands[(self.commands_taken - 1) % KEPT])

    def latest_slots(self, most: int) -> Ints:
        """Where the history has the latest commands of the present or the last motion, the oldest first."""
        return np.arange(self.commands_taken - min(most, self.counts.taken), self.commands_taken) % KEPT

    @property
    def lost_in_a_row(self) -> int:
        return self.counts.lost_in_a_row if self.cycle.has_motion else 0

    @property
    def packets(self) -> Packets:
        """The numbers of all, late and lost cycles since the start."""
        ended = self._totals
        now = self.counts if self.cycle.has_motion else Counts()
        return Packets(
            cycles=ended["cycles"] + now.cycles, late=ended["late"] + now.late, lost=ended["lost"] + now.lost
        )

    @property
    def finishing(self) -> bool:
        """Whether the command that has come ends the motion."""
        return self.cycle.answered and self._finishes()

    @property
    def awaits_answer(self) -> bool:
        return self._awaits_answer()

    def recent_losses(self, cycles: int) -> int:
        """How many of the last so many cycles were lost."""
        return int(self.counts.window[(self.counts.cycles - np.arange(cycles)) % WINDOW].sum())

    # For the clock, the state stream and the control API.

    def drop_answer(self) -> None:
        self.cycle.answered = False

    def excuse(self, excused: bool = True) -> None:
        """Keeps the next cycle from counting towards an abort, should it be lost."""
        self.cycle.excused = excused

    def count_pause(self, cycles: int, account: str) -> None:
        """Counts the cycles for which the clock has waited out a client's pause as lost. `account` describes it."""
        counts = self.counts
        counts.lost += cycles
        counts.window[(counts.cycles - np.arange(cycles)) % WINDOW] = 1
        counts.lost_in_window = int(counts.window.sum())
        self._pause = (self.commands_taken, account)

    def lose_to_pause(self, account: str) -> None:
        """Counts so many cycles of a client's pause as lost that the robot aborts at the next lost one."""
        cycles = max(0, MOST_LOST - 1 - self.counts.charged_in_a_row)
        self.count_pause(cycles, account)
        self.counts.lost_in_a_row += cycles
        self.counts.charged_in_a_row += cycles

    def own_pause(self, commands: int) -> str:
        """Describes the client's last pause of its own, if that was within so many commands."""
        taken, account = self._pause
        return account if self.commands_taken - taken <= commands else ""

    def lose_state(self) -> None:
        """Lets the next tick run without an answer to the last state."""
        self.cycle.state_lost = True

    def faults_at(self, time: int) -> PacketFaults | None:
        return self._faults if self._faults and self._faults.is_active(time) else None

    def inject(self, faults: PacketFaults | None) -> None:
        self._faults = faults
        self.cycle.has_faults = bool(faults)

    # For its robot.

    def begin(self, motion: Motion) -> None:
        cycle = self.cycle
        self.began = (cycle.time, self._pulse.ahead)
        self._pause = (0, "")
        cycle.counts = Counts()
        cycle.has_motion = True
        cycle.is_cyclic, cycle.is_async = motion.is_cyclic, motion.is_async
        self.enter(motion, Phase.QUEUED)

    def enter(self, motion: Motion, phase: Phase) -> None:
        motion.phase = phase
        self.cycle.phase = phase.value

    def end(self, motion: Motion) -> None:
        cycle = self.cycle
        self._totals = self.packets
        cycle.has_motion = cycle.is_cyclic = cycle.is_async = cycle.steady = cycle.answered = cycle.state_lost = False
        self.enter(motion, Phase.CLOSED)

    def summary(self, motion: Motion, outcome: str) -> str:
        """The line for the log at a motion's end."""
        counts = self.counts
        timing = f"; {counts.late} of {counts.cycles} answers would have been late on a robot, {counts.lost} lost here"
        if motion.skips:
            timing += f"; {motion.skips} jumps in its commands were put down to our clock or to uneven sampling"
        return f"{motion} {outcome} after {counts.cycles * DT:.3f} s{timing if motion.is_cyclic else ''}"

    def owe_states(self) -> None:
        """Notes that the client is about to read a few states, before it can do anything else."""
        self.cycle.states_owed = STATES_PER_CALL

    def miss_command(self) -> None:
        """Counts a cycle as lost."""
        kernels.count_cycle(self.cycle, self._state, False)
        if self.cycle.excused:
            kernels.forgive(self.cycle, math.inf)

    def command_steps(self, follow: Step, pursue: Step, lead: Handler) -> Step:
        """The steps before the physics.

        In a steady motion, `follow` takes in an ordinary command, and `pursue` takes an async one on without a command.
        `lead` does all else.
        """
        cycle = self.cycle
        return [
            when(field(cycle, "has_faults"), self._maybe_lose_command),
            when(field(self.network, "is_varied"), call(carry_command, self.network, cycle)),
            call(kernels.open_cycle, cycle, self.command, then=lead),
            when(field(cycle, "follows"), call(*self._taking), follow),
            when(field(cycle, "pursues"), call(kernels.count_cycle, cycle, self._state, True), pursue),
            call(kernels.close_cycle, cycle),
        ]

    def state_steps(self, sense: Step) -> Step:
        """The steps after the physics. `sense` makes the next state."""
        end = call(kernels.end_cycle, self.cycle, then=self._maybe_lose_state)
        return [call(kernels.advance_time, self.cycle, self._state), sense, end]

    def _maybe_lose_command(self) -> None:
        cycle = self.cycle
        if cycle.phase == RUNNING and not cycle.owned and self._faults and self._faults.loses_command(cycle.time):
            cycle.answered = False

    def _maybe_lose_state(self) -> None:
        self.cycle.state_lost = bool(self._faults and self._faults.loses_state(self.cycle.time))

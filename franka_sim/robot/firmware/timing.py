"""Command timing: which command counts in which 1 ms cycle, and which cycles were late or lost."""

import math

import numpy as np

from franka_sim._util.compiled.program import Handler, Step, call, when
from franka_sim._util.compiled.structs import field
from franka_sim._util.jit import bind
from franka_sim.api.answers import Packets
from franka_sim.robot.fci.robot import COMMAND, DT
from franka_sim.robot.firmware import cycle as kernels
from franka_sim.robot.firmware.cadence import Pulse
from franka_sim.robot.firmware.cycle import STATES_PER_CALL, WINDOW, Cycle
from franka_sim.robot.firmware.inbox import KEPT, Inbox, finishes, is_finite
from franka_sim.robot.firmware.motion import Motion, Phase
from franka_sim.robot.firmware.packet_faults import PacketFaults
from franka_sim.robot.firmware.records import RobotCommand, RobotState
from franka_sim.robot.firmware.safety.jumps import MOST_HELD, POSITIONS, Trace

MOST_LOST = 20
"""Commands lost in a row at which the robot aborts."""
_SHOWN = 4  # commands in an explanation


class CommandTiming:
    """Keeps one robot's `cycle` and its `command`. Others read those, and change them only through these methods."""

    def __init__(self, state: RobotState, forgiving: bool, pulse: Pulse) -> None:
        self.cycle = cycle = Cycle(forgiving=forgiving)
        self.command = command = RobotCommand()
        self._kept = np.zeros(KEPT, COMMAND)
        self.inbox = inbox = Inbox(kept_at=self._kept.ctypes.data)
        self._state, self._datagram, self._pulse = state, inbox.data, pulse
        self._began = (0, 0.0)
        self._pause = (0, "")
        self._motion: Motion | None = None
        self._faults: PacketFaults | None = None
        self._totals = Packets(cycles=0, late=0, lost=0)
        self._receive = bind(kernels.receive_command, cycle, inbox, command)
        self._count, self._forgive = bind(kernels.count_cycle, cycle, state), bind(kernels.forgive, cycle)
        self._awaits_answer = bind(kernels.awaits_answer, cycle, command)
        self.take_command = bind(kernels.take_command, cycle, inbox, command, state, pulse)
        self.note_late = bind(kernels.note_late, cycle)
        self.present_leniency = bind(kernels.present_leniency, cycle)
        self.is_finite, self.finishes = bind(is_finite, command), bind(finishes, command)

    @property
    def commands_taken(self) -> int:
        return self.cycle.commands_taken

    @property
    def last_command(self) -> bytes:
        slot = (self.cycle.commands_taken - 1) % KEPT
        return self._kept[slot : slot + 1].tobytes()

    def latest_commands(self) -> list[tuple[int, np.void]]:
        """Of the present or the last motion, each with the robot time at which it was taken."""
        end = self.cycle.commands_taken
        slots = (number % KEPT for number in range(end - min(_SHOWN, self.cycle.taken), end))
        return [(self.inbox.times[slot], self._kept[slot]) for slot in slots]

    def trace(self, field: str) -> Trace:
        """That field of the motion's latest commands. The rest from which it was asked for counts as the first."""
        end, taken = self.cycle.commands_taken, self.cycle.taken
        slots = np.arange(end - min(KEPT, taken), end) % KEPT
        values, ids = self._kept[field][slots], self._kept["message_id"][slots].astype(np.int64)
        # Each has the time of the state that it answers. A connection's ids may run ahead of robot time.
        times = ids + (np.asarray(self.inbox.times)[slots] - ids).min()
        aheads = np.asarray(self.inbox.aheads)[slots]
        if taken <= KEPT:
            values = np.vstack([values[0] * (field in POSITIONS), values])
            times = np.r_[np.clip(self._began[0], times[0] - MOST_HELD, times[0]), times]
            aheads = np.r_[self._began[1], aheads]
        return Trace(values, times.astype(float), times + aheads)

    @property
    def lost_in_a_row(self) -> int:
        return self.cycle.lost_in_a_row if self._motion else 0

    @property
    def packets(self) -> Packets:
        """Totals since the start."""
        totals, cycle = self._totals, self.cycle if self._motion else Cycle()
        return Packets(
            cycles=totals["cycles"] + cycle.cycles, late=totals["late"] + cycle.late, lost=totals["lost"] + cycle.lost
        )

    @property
    def finishing(self) -> bool:
        """Whether the command that has come ends the motion."""
        return self.cycle.answered and self.finishes()

    @property
    def awaits_answer(self) -> bool:
        return self._awaits_answer()

    def recent_losses(self, cycles: int) -> int:
        cycle = self.cycle
        return sum(cycle.window[(cycle.cycles - back) % WINDOW] for back in range(cycles))

    # What the clock, the state stream and the control API may do.

    def drop_answer(self) -> None:
        self.cycle.answered = False

    def excuse(self, excused: bool = True) -> None:
        """If the next cycle is lost, that does not count towards an abort."""
        self.cycle.excused = excused

    def count_pause(self, cycles: int, account: str) -> None:
        """Counts cycles as lost, in the totals and the success rate, for which the clock has waited out a pause."""
        cycle = self.cycle
        cycle.lost += cycles
        for slot in ((cycle.cycles - back) % WINDOW for back in range(cycles)):
            cycle.lost_in_window += not cycle.window[slot]
            cycle.window[slot] = 1
        self._pause = (cycle.commands_taken, account)

    def lose_to_pause(self, account: str) -> None:
        """Counts so many that the next lost cycle is the one at which a robot aborts."""
        cycle = self.cycle
        cycles = max(0, MOST_LOST - 1 - cycle.charged_in_a_row)
        self.count_pause(cycles, account)
        cycle.lost_in_a_row += cycles
        cycle.charged_in_a_row += cycles

    def own_pause(self, commands: int) -> str:
        """The account of a pause that was the client's own doing, if there was one within so many commands."""
        taken, account = self._pause
        return account if self.cycle.commands_taken - taken <= commands else ""

    def lose_state(self) -> None:
        """The next tick does not wait for an answer to the last state."""
        self.cycle.state_lost = True

    def faults_at(self, time: int) -> PacketFaults | None:
        faults = self._faults
        return faults if faults and faults.is_active(time) else None

    def inject(self, faults: PacketFaults | None) -> None:
        self._faults, self.cycle.has_faults = faults, faults is not None

    def put(self, datagram: bytes) -> None:
        """Copies a datagram to the inbox."""
        self.inbox.size = len(datagram)
        self._datagram[: len(datagram)] = datagram

    # What its robot does.

    def begin(self, motion: Motion) -> None:
        self._motion, cycle = motion, self.cycle
        self._began, self._pause = (cycle.time, self._pulse.ahead), (0, "")
        cycle.array.view(np.uint8)[Cycle.cycles.offset :] = 0  # type: ignore[attr-defined]
        cycle.leniency, cycle.is_cyclic, cycle.is_async = 1.0, motion.is_cyclic, motion.is_async
        cycle.has_motion = True
        self.enter(motion, Phase.QUEUED)

    def enter(self, motion: Motion, phase: Phase) -> None:
        motion.phase, self.cycle.phase = phase, phase.value

    def end(self) -> None:
        self._totals, self._motion, cycle = self.packets, None, self.cycle
        cycle.answered = cycle.state_lost = cycle.is_cyclic = cycle.is_async = cycle.has_motion = False
        cycle.phase = 0

    def summary(self, motion: Motion, outcome: str) -> str:
        """The line for the log at a motion's end."""
        cycle = self.cycle
        timing = f"; {cycle.late} of {cycle.cycles} answers would have been late on a robot, {cycle.lost} lost here"
        if motion.skips:
            timing += f"; {motion.skips} jumps in its commands were put down to our clock or to uneven sampling"
        return f"{motion} {outcome} after {cycle.cycles * DT:.3f} s{timing if motion.is_cyclic else ''}"

    def owe_states(self) -> None:
        """The client is about to read a few states before it can do anything else."""
        self.cycle.states_owed = STATES_PER_CALL

    def receive(self, datagram: bytes, answers: int) -> None:
        self.put(datagram)
        self._receive(answers)

    def forgive_late_start(self, leniency: float) -> None:
        """At the first command: widens the limits by this factor, if the clock has run on without that command."""
        if self.present_leniency() > 1:
            self._forgive(leniency)

    def miss_command(self) -> None:
        """Counts a cycle as lost."""
        self._count(False)
        if self.cycle.excused:
            self._forgive(math.inf)

    def command_steps(self, follow: Step, pursue: Step, lead: Handler) -> Step:
        """The steps before the physics.

        In a steady motion, `follow` takes in an ordinary command, and `pursue` takes an async one on without a command.
        `lead` does all else.
        """
        cycle, command = self.cycle, self.command
        take = call(kernels.take_command, cycle, self.inbox, command, self._state, self._pulse)
        return [
            when(field(cycle, "has_faults"), self._maybe_lose_command),
            call(kernels.open_cycle, cycle, command, then=lead),
            when(field(cycle, "follows"), take, follow),
            when(field(cycle, "pursues"), call(kernels.count_cycle, cycle, self._state, True), pursue),
            call(kernels.close_cycle, cycle),
        ]

    def state_steps(self, sense: Step) -> Step:
        """After the physics."""
        return [
            call(kernels.advance_time, self.cycle, self._state),
            sense,
            call(kernels.end_cycle, self.cycle, then=self._maybe_lose_state),
        ]

    def _maybe_lose_command(self) -> None:
        motion = self._motion
        running = motion and motion.phase is Phase.RUNNING and not motion.owner
        if running and self._faults and self._faults.loses_command(self.cycle.time):
            self.cycle.answered = False

    def _maybe_lose_state(self) -> None:
        self.cycle.state_lost = bool(self._faults and self._faults.loses_state(self.cycle.time))

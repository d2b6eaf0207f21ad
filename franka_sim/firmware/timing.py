"""Command timing: which command counts in which 1 ms cycle, and which cycles were late or lost."""

import math

import numpy as np

from franka_sim._util.jit import Record, bind, new_record
from franka_sim.api.answers import Packets
from franka_sim.fci.robot import DT
from franka_sim.firmware.cadence import FILTER_MEMORY
from franka_sim.firmware.cycle import CYCLE, WINDOW, Cycle, count_cycle
from franka_sim.firmware.inbox import Inbox
from franka_sim.firmware.motion import Motion, Phase
from franka_sim.firmware.packet_faults import PacketFaults

MOST_LOST = 20
"""Commands lost in a row at which the robot aborts."""
_STATES_PER_CALL = 3  # that a client reads when it starts, stops or sets something, before it writes again


class CommandTiming:
    """Keeps one robot's `cycle`. Others read that, and change it only through these methods."""

    def __init__(self, state: Record, forgiving: bool) -> None:
        """If `forgiving`, a client is not blamed for cycles that ran without it through no fault of its own."""
        self._record, self._forgiving = new_record(CYCLE), forgiving
        self.cycle = Cycle.from_buffer(self._record.data)
        self._count = bind(count_cycle, self._record, state)
        self.inbox, self.last_command = Inbox(), b""
        self._motion: Motion | None = None
        self._faults: PacketFaults | None = None
        self._totals = Packets(cycles=0, late=0, lost=0)

    @property
    def commands_taken(self) -> int:
        return self.cycle.commands_taken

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
        return self.cycle.answered and self.inbox.finishes()

    @property
    def awaits_answer(self) -> bool:
        motion, cycle = self._motion, self.cycle
        if motion is None or not motion.is_cyclic or cycle.state_lost:
            return False
        if cycle.answered:
            # An answer to an older state is usually followed at once by one to the latest. Taking both in this
            # cycle ends the lag now, and not later, at speed, where dropping a command would be a discontinuity.
            return cycle.lag > 0 and cycle.lagged_in_a_row < _STATES_PER_CALL and not self.inbox.finishes()
        return motion.phase is Phase.RUNNING

    def recent_losses(self, cycles: int) -> int:
        cycle = self.cycle
        return sum(cycle.window[(cycle.cycles - back) % WINDOW] for back in range(cycles))

    def present_leniency(self) -> float:
        """The factor by which the smoothness limits are widened just now, or 0."""
        return self.cycle.leniency if self.cycle.cycles <= self.cycle.lenient_until else 0.0

    # What the clock, the state stream and the control API may do.

    def note_late(self) -> None:
        self.cycle.late += 1

    def drop_answer(self) -> None:
        self.cycle.answered = False

    def excuse(self, excused: bool = True) -> None:
        """If the next cycle is lost, that does not count towards an abort."""
        self.cycle.excused = excused

    def lose_state(self) -> None:
        """The next tick does not wait for an answer to the last state."""
        self.cycle.state_lost = True

    def faults_at(self, time: int) -> PacketFaults | None:
        faults = self._faults
        return faults if faults and faults.is_active(time) else None

    def inject(self, faults: PacketFaults | None) -> None:
        self._faults = faults

    # What its robot does.

    def begin(self, motion: Motion) -> None:
        self._motion = motion
        self._record.array.view(np.uint8)[Cycle.cycles.offset :] = 0  # type: ignore[attr-defined]
        self.cycle.leniency = 1.0

    def end(self) -> None:
        self._totals, self._motion = self.packets, None
        self.cycle.answered = self.cycle.state_lost = False

    def summary(self, motion: Motion, outcome: str) -> str:
        """The line for the log at a motion's end."""
        cycle = self.cycle
        timing = f"; {cycle.late} of {cycle.cycles} answers would have been late on a robot, {cycle.lost} lost here"
        if motion.skips:
            timing += f"; {motion.skips} jumps in its commands were put down to our clock's waiting or catching up"
        return f"{motion} {outcome} after {cycle.cycles * DT:.3f} s{timing if motion.is_cyclic else ''}"

    def owe_states(self) -> None:
        """The client is about to read a few states before it can do anything else."""
        self.cycle.states_owed = _STATES_PER_CALL

    def receive(self, datagram: bytes, answers: int, now: int) -> None:
        """Takes a RobotCommand that answers the state of that time. The newest one before a tick counts."""
        motion, cycle = self._motion, self.cycle
        if motion is None or motion.phase not in (Phase.RUNNING, Phase.OPEN) or not motion.first_id <= answers <= now:
            return  # a straggler from the last motion
        if answers < now:
            # A thread that serves several robots can lag a state behind on one and still never miss a cycle.
            # After a miss, though, an old id means a late answer, which the robot drops.
            if cycle.charged_in_a_row:
                return
            if motion.phase is Phase.OPEN and self._forgiving:
                # The clock does not wait for a first command, so a hiccup makes the client's trajectory skip ahead.
                self._forgive(2.0 * (now - answers + 1) ** 2)
        self.inbox.put(datagram)
        cycle.answered, cycle.lag = True, now - answers

    def open_tick(self, time: int) -> None:
        cycle, motion = self.cycle, self._motion
        cycle.in_cycle = cycle.withholds_state = False
        if motion is None:
            return
        running = motion.phase is Phase.RUNNING
        if self._faults and running and not motion.owner and self._faults.loses_command(time):
            cycle.answered = False
        cycle.in_cycle = motion.is_cyclic and (running or cycle.answered)

    def take_command(self, motion: Motion, first: bool, time: int) -> None:
        """Counts the cycle of the command that has come."""
        cycle = self.cycle
        if cycle.lag or cycle.last_lag:
            cycle.lagged_in_a_row = cycle.lagged_in_a_row + 1 if cycle.lag else 0
            if cycle.lag < cycle.last_lag and self._forgiving and not first:
                self._forgive(math.inf)  # the client has caught up, so its trajectory skips ahead
            cycle.last_lag = cycle.lag
        cycle.commands_taken += 1
        self.last_command = bytes(self.inbox.command.data)
        motion.commands.append((time, self.last_command))
        self._count(True)

    def forgive_late_start(self, leniency: float) -> None:
        """At the first command: widens the limits by this factor, if the clock has run on without that command."""
        if self.present_leniency() > 1:
            self._forgive(leniency)

    def miss_command(self, motion: Motion) -> None:
        """Counts a cycle without one. An async motion needs none."""
        self._count(motion.is_async)
        if self.cycle.excused and not motion.is_async:
            self._forgive(math.inf)

    def close_tick(self, motion: Motion) -> None:
        cycle = self.cycle
        # A thread that reads several robots in turn can stay a state behind on one. Skipping a state cures that.
        if cycle.lag == 1 and cycle.answered and self._forgiving:
            cycle.withholds_state = cycle.lagged_in_a_row == _STATES_PER_CALL and not motion.is_async
        cycle.answered = False

    def after_step(self, time: int) -> None:
        cycle, faults = self.cycle, self._faults
        cycle.state_lost = faults.loses_state(time) if faults and cycle.in_cycle and self._motion else False
        cycle.excused = False
        if cycle.states_owed:
            cycle.states_owed -= 1

    def _forgive(self, leniency: float) -> None:
        cycle = self.cycle
        cycle.leniency, cycle.lenient_until = max(leniency, self.present_leniency()), cycle.cycles + FILTER_MEMORY

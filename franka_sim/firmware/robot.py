"""What every FCI robot does, arm or base: modes, the life of a motion, lost packets and reflexes."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from franka_sim._util.jit import new_record
from franka_sim.api.answers import Breach, Packets
from franka_sim.fci.enums import Command, Controller, Error, Generator, MoveStatus, RobotMode, Status
from franka_sim.fci.robot import STATE
from franka_sim.fci.versions import LATEST
from franka_sim.firmware.cadence import rates_of
from franka_sim.firmware.inbox import Inbox
from franka_sim.firmware.journal import Journal
from franka_sim.firmware.motion import MOST_LOST, Motion, Phase, Rejected, Reply, parse_move
from franka_sim.firmware.packet_faults import PacketFaults
from franka_sim.firmware.policy import Policy
from franka_sim.firmware.safety.breaches import Ledger
from franka_sim.firmware.safety.explain import breach_of, explain
from franka_sim.firmware.safety.rules import SKIPPING, SMOOTHNESS, Rule, errors_of, reported, rules_in

log = logging.getLogger(__name__)

IDENTITY = np.eye(4).ravel()
# A client that starts, stops or sets something reads up to this many states before it writes again.
_STATES_PER_CALL = 3
_IN_ERROR = (RobotMode.Reflex, RobotMode.AutomaticErrorRecovery)


class Robot(ABC):
    """The caller feeds it requests and datagrams between ticks, and sends replies made in a tick after its state."""

    REMEMBERED: tuple[str, ...] = ("state", "time", "mode", "explanation", "braking", "_stop_pressed")

    def __init__(self, role: str, urdfs: Mapping[int, str], policy: Policy, journal: Journal) -> None:
        self.role, self._journal, self.policy, self.urdfs = role, journal, policy, urdfs
        """`urdfs` has the answer to GetRobotModel for each protocol version."""
        self.state = new_record(STATE)
        self.time, self.protocol = 0, LATEST
        self.motion: Motion | None = None
        self.explanation = ""
        """Of the last reflex."""
        self.answered = False
        """Whether a command has come for the next tick."""
        self.excused = False
        """Set by the clock when it does not wait for this client because another robot needs a tick."""
        self.withholds_state = False
        """Whether this tick's state is not to be sent."""
        self.in_cycle = False
        """Whether the last tick was a cycle of a 1 kHz motion."""
        self.state_lost = False
        """Whether a fault has taken this tick's state, so that no answer will come."""
        self.packet_faults: PacketFaults | None = None
        self.held_back = False
        """While this is set, a Move waits for its grant."""
        self.connected = False
        self.owner = ""
        """Who moves it, if not FCI. Its client may then only read."""
        self.commands_taken, self.last_command = 0, b""
        self._inbox = inbox = Inbox()
        self._command, self._finishing = inbox.command, inbox.finishes
        self._ledger = Ledger()
        self._breaches = self._ledger.record
        self._lag, self.braking = 0, False
        self._setters: dict[Command, Any] = {}
        self._totals = Packets(cycles=0, late=0, lost=0)
        self._at_rest: list[Callable[[], None]] = []
        self._states_owed = 0
        self._readiness, self._stop_pressed = (RobotMode.Idle, ""), False
        self._idle_mode, self._not_ready = self._readiness
        for frame in ("F_T_EE", "EE_T_K", "F_T_NE", "NE_T_EE"):
            self.state[frame] = IDENTITY
        self._show(RobotMode.Idle)

    @abstractmethod
    def adopt(self) -> None:
        """Takes the joints' present positions for its set-points, as at power-on."""

    @abstractmethod
    def _refresh(self) -> None:
        """Brings the state's poses up to date with the settings, without letting time pass."""

    @abstractmethod
    def _admit(self, motion: Motion) -> None:
        """Raises Rejected if the robot cannot run this motion."""

    @abstractmethod
    def _configure(self, command: Command, fields: Any) -> None:
        """Applies a setter, or raises Rejected."""

    @abstractmethod
    def _follow(self, motion: Motion, first: bool) -> None:
        """Takes in `_command`, noting broken rules."""

    @abstractmethod
    def _finish(self, motion: Motion, first: bool) -> None:
        """Takes in a `_command` that ends the motion, noting broken rules."""

    @abstractmethod
    def _coast(self, motion: Motion) -> None:
        """Goes on without a command."""

    @abstractmethod
    def _halt(self, abruptly: bool) -> bool:
        """Prepares to brake, and says whether it must. After a reflex (`abruptly`) the last command must not act."""

    @abstractmethod
    def _is_moving(self) -> bool: ...

    @abstractmethod
    def _absorb_skip(self, motion: Motion, span: float) -> bool:
        """Softens the last command's jump. Returns False if `span` cycles of wall time cannot explain it."""

    def _cause(self, rule: Rule) -> str:
        """The likely cause of a breach, if the robot's pose says more than the rule does."""
        return ""

    @abstractmethod
    def _actuate(self) -> None:
        """Writes the motor torques. While `braking`, slows down, and clears that flag at rest."""

    @abstractmethod
    def _observe(self) -> None:
        """Fills the measured fields, noting broken rules."""

    @property
    def awaits_answer(self) -> bool:
        motion = self.motion
        if motion is None or not motion.is_cyclic or self.state_lost:
            return False
        if self.answered:
            # An answer to an older state is usually followed at once by one to the latest. Taking both in this
            # cycle ends the lag now, and not later, at speed, where dropping a command would be a discontinuity.
            return self._lag > 0 and motion.lagged_in_a_row < _STATES_PER_CALL and not self._finishing()
        return motion.phase is Phase.RUNNING

    @property
    def needs_tick(self) -> bool:
        """Whether the client is probably blocked until further states come."""
        starting = self.motion and self.motion.phase is Phase.GRANTED
        return bool(self._states_owed or self._at_rest or starting or (self.answered and self._finishing()))

    def hurry(self) -> None:
        """Shows a granted motion in the next state, because the thread that started it leaves other robots waiting."""
        if self.motion:
            self.motion.opens_in = 0

    @property
    def busy(self) -> bool:
        """Whether it has something to do that needs time, and no word from the client."""
        return self.braking or self.state_lost

    @property
    def packets(self) -> Packets:
        totals, motion = self._totals, self.motion
        cycles, late, lost = (motion.cycles, motion.late, motion.lost) if motion else (0, 0, 0)
        return Packets(cycles=totals["cycles"] + cycles, late=totals["late"] + late, lost=totals["lost"] + lost)

    def connect(self, protocol: int) -> None:
        self.protocol, self.connected = protocol, True
        self._states_owed = _STATES_PER_CALL

    def disconnect(self, by_client: bool = True) -> None:
        self._setters.clear()
        self.connected = False
        if self.owner:
            return
        self._at_rest.clear()
        if self.mode is RobotMode.AutomaticErrorRecovery:
            self._show(RobotMode.Reflex)
        if not (motion := self.motion):
            return
        running = motion.is_cyclic and motion.phase is Phase.RUNNING
        if running and by_client and self.policy.abort_on_lost_packets and self._is_moving():
            error = Error.communication_constraints_violation
            cause = "it crashed or was killed, or it exited without finishing or stopping the motion"
            self.trip([error], f"{error.name}\n    the client left while the robot moved\n    likely cause: {cause}")
        else:
            self._start_braking(abruptly=False)
            self._end(motion, MoveStatus.Preempted, "stopped because the client left")

    def give_back(self) -> None:
        """Its owner is done."""
        self.owner = ""
        if self.motion:
            self._start_braking(abruptly=False)
            self._end(self.motion, MoveStatus.Success, "finished")

    def set_ready(self, mode: RobotMode, reason: str = "") -> None:
        """Sets the mode between motions. Any but Idle aborts the open motion and refuses new ones, for that reason."""
        self._readiness = (mode, reason)
        if self._stop_pressed:
            mode, reason = RobotMode.UserStopped, "the user stop is pressed"
        self._idle_mode, self._not_ready = mode, reason
        if self.motion and mode is not RobotMode.Idle:
            self._start_braking(abruptly=False)
            status = MoveStatus.EmergencyAborted if mode is RobotMode.UserStopped else MoveStatus.Aborted
            self._end(self.motion, status, f"aborted ({reason})")
        elif self.mode in (RobotMode.Idle, RobotMode.Other, RobotMode.UserStopped):
            self._show(RobotMode.Idle)

    def press_stop(self, pressed: bool) -> None:
        self._stop_pressed = pressed
        self.set_ready(*self._readiness)

    def trip(self, errors: list[Error], explanation: str, breach: Breach | None = None) -> None:
        """Raises a reflex."""
        self.explanation = explanation
        log.warning("%s: reflex: %s", self.role, explanation)
        self._journal.add("reflex", self.role, explanation, (error.name for error in errors), breach)
        for error in errors:
            self.state["errors"][error] = 1
        self._start_braking(abruptly=True)
        if self.motion:
            self._end(self.motion, MoveStatus.ReflexAborted, "aborted by a reflex")
        self.state["reflex_reason"] = self.state["errors"]
        self._show(RobotMode.Reflex)

    def interrupt(self, cause: str) -> None:
        """Answers all that is open and drops its owner, because the rig is about to jump to another instant."""
        if self.motion:
            self._end(self.motion, MoveStatus.Preempted, f"preempted by {cause}")
        self._answer_calls()
        self.packet_faults, self.answered, self.owner = None, False, ""
        self._ledger.take()

    def resume(self, keep_settings: bool) -> None:
        """Goes on after such a jump. Without `keep_settings`, only those of the present client hold."""
        if self.mode is RobotMode.Move:  # that motion's client is gone
            self._start_braking(abruptly=False)
            self.state["tau_J_d"] = 0
            self._show(RobotMode.Idle)
        elif self.mode is RobotMode.AutomaticErrorRecovery:
            self._show(RobotMode.Reflex)
        self.set_ready(*self._readiness)
        if self._setters and not keep_settings:
            for command, fields in self._setters.items():
                self._configure(command, fields)
            self._refresh()

    def settle(self, hurried: bool = False) -> None:
        """Does all that needs no time, for when time stands. If `hurried`, calls do not wait for rest."""
        motion = self.motion
        if self.answered and motion and self._finishing():
            self._advance(motion)
            self.answered = False
        if self._at_rest and (hurried or not self.braking):
            self._answer_calls()
            self._refresh()
        if motion and motion.phase is Phase.GRANTED:
            self._open(motion, self.time)

    def request(self, command: Command, fields: Any, reply: Reply, by: str = "") -> None:
        """Handles any TCP request that acts on the robot."""
        if obstacle := self._obstacle(command, by):
            return self.refuse(command, obstacle, reply)
        try:
            if command is Command.StopMove:
                if self.motion:
                    self._wind_down(self.motion, MoveStatus.Preempted, "stopped")
            elif command is Command.Move:
                return self.move(parse_move(fields, reply, self.protocol))
            elif command is Command.AutomaticErrorRecovery:
                if self.mode is RobotMode.Reflex:
                    self._show(RobotMode.AutomaticErrorRecovery)
                    self._at_rest.append(self._recover)
            else:
                self._configure(command, fields)
                self._setters[command] = fields
        except Rejected as rejection:
            return self._reject(command.name, rejection, reply)
        # Answering after the next state means that a read which follows the call shows its effect.
        self._at_rest.append(lambda: reply(Status.Success))

    def refuse(self, command: Command, reason: str, reply: Reply) -> None:
        """Answers a request that is not possible now.

        A Move gets MotionStarted first, as on a robot. Only then does libfranka throw ControlException, which is the
        one that franka_ros2 recovers from.
        """
        if command is Command.Move:
            reply(MoveStatus.MotionStarted)
        status = (MoveStatus if command is Command.Move else Status).CommandNotPossibleRejected
        self._reject(command.name, Rejected(status, reason), reply)

    def _obstacle(self, command: Command, by: str) -> str:
        """Why the mode or the owner forbids this request, if they do."""
        if self.owner != by:
            return f"{self.role} is owned by {self.owner}"
        if command is Command.StopMove:
            return ""
        if self.motion:
            return f"a {self.motion} is open"
        if command is Command.AutomaticErrorRecovery:
            if self._stop_pressed:
                return "the user stop is pressed"
        elif self.mode in _IN_ERROR:
            return f"the mode is {self.mode.name}; call automaticErrorRecovery first"
        if self.mode is RobotMode.Guiding or (command is Command.Move and self.mode is not RobotMode.Idle):
            return f"the mode is {self.mode.name}{self._not_ready and '; '}{self._not_ready}"
        return ""

    def receive(self, datagram: bytes, answers: int) -> None:
        """Takes a RobotCommand that answers the state of that time. The newest one before a tick counts."""
        motion = self.motion
        if motion is None or not motion.takes(answers, self.time):
            return
        if motion.phase is Phase.OPEN and answers < self.time and self.policy.forgive_hiccups:
            # The clock does not wait for a first command, so a hiccup here makes the client's trajectory skip ahead.
            motion.forgive(2.0 * (self.time - answers + 1) ** 2)
        self._inbox.put(datagram)
        self.answered, self._lag = True, self.time - answers

    def before_step(self) -> None:
        motion, self.in_cycle = self.motion, False
        if motion:
            if (
                self.packet_faults
                and not motion.owner
                and motion.phase is Phase.RUNNING
                and self.packet_faults.loses_command(self.time)
            ):
                self.answered = False
            self.in_cycle = motion.is_cyclic and (self.answered or motion.phase is Phase.RUNNING)
            self._advance(motion)
        self.withholds_state = self.answered and self.policy.forgive_hiccups and self._stuck_behind()
        self.answered = self.excused = False
        self._actuate()

    def after_step(self, time: int) -> None:
        self.time = self.state["message_id"] = time
        self._observe()
        if self.motion:
            self._judge(self.motion)
        faults = self.packet_faults
        self.state_lost = faults.loses_state(time) if faults and self.in_cycle and self.motion else False
        if self._states_owed:
            self._states_owed -= 1
        if self._at_rest and not self.braking:
            self._answer_calls()

    def _answer_calls(self) -> None:
        calls, self._at_rest = self._at_rest, []
        for call in calls:
            call()
        self._states_owed = _STATES_PER_CALL

    def _reject(self, what: object, rejection: Rejected, reply: Reply) -> None:
        message = f"{what} rejected ({rejection.status.name}): {rejection}"
        log.warning("%s: %s", self.role, message)
        self._journal.add("rejected", self.role, message)
        reply(rejection.status)

    def move(self, motion: Motion) -> None:
        """Starts it once the robot is at rest."""

        def grant() -> None:
            if motion.phase is not Phase.QUEUED:
                return
            if self.held_back or self.braking:
                return self._at_rest.append(grant)
            try:
                self._admit(motion)
            except Rejected as rejection:
                self.motion = None
                return self._reject(motion, rejection, motion.reply)
            motion.phase = Phase.GRANTED
            motion.reply(MoveStatus.MotionStarted)

        self.motion = motion
        self._at_rest.append(grant)

    def _open(self, motion: Motion, first_id: int) -> None:
        motion.phase, motion.first_id = Phase.OPEN, first_id
        self._show(RobotMode.Move, motion)
        self._journal.add("motion_started", self.role, str(motion))

    def _advance(self, motion: Motion) -> None:
        if motion.phase is Phase.GRANTED:
            motion.opens_in -= min(1.0, self.policy.cadence.last)  # catching up must not shorten the delay
            if motion.opens_in <= 0 or motion.owner:
                self._open(motion, self.time + 1)
        elif self.answered and motion.phase is not Phase.ENDING:
            first, motion.phase = motion.phase is Phase.OPEN, Phase.RUNNING
            if self._lag or motion.lag:
                motion.note_lag(self._lag, not first and self.policy.forgive_hiccups)
            self.commands_taken, self.last_command = self.commands_taken + 1, bytes(self._command.data)
            motion.commands.append(self.last_command)
            self._count(motion)
            if not self._inbox.is_finite():
                self._start_braking(abruptly=False)
                self._end(motion, MoveStatus.InputErrorAborted, "aborted: a command holds NaN or an infinite value")
            elif self._finishing():
                self._finish(motion, first)
                if self._judge(motion):
                    self._wind_down(motion, MoveStatus.Success, "finished")
            else:
                self._follow(motion, first)
                if self._ledger and motion.is_cyclic and not first:
                    self._excuse_skip(motion)
                self._judge(motion)
        elif motion.phase is Phase.RUNNING:
            self._count(motion)
            if motion.charged_in_a_row >= MOST_LOST and self.policy.abort_on_lost_packets:
                self._ledger.note(Rule.LOST_PACKETS, 0, motion.charged_in_a_row, MOST_LOST - 1)
            else:
                self._coast(motion)
            self._judge(motion)

    def _stuck_behind(self) -> bool:
        """A thread that reads several robots in turn can stay a state behind on one. Skipping a state cures that."""
        motion = self.motion
        return self._lag == 1 and bool(motion and motion.lagged_in_a_row == _STATES_PER_CALL and not motion.is_async)

    def _count(self, motion: Motion) -> None:
        before = motion.recent_losses
        motion.count(self.answered or motion.is_async, self.excused)
        if motion.recent_losses != before:
            self.state["control_command_success_rate"] = motion.success_rate

    def _excuse_skip(self, motion: Motion) -> None:
        """Waives a jump that is within the limits on the wall clock, if our clock has just been out of step with it."""
        ledger, rates = self._ledger, rates_of(motion.generator)
        span = self.policy.cadence.span(motion.skips > 0)
        if not span or not any(rule in SMOOTHNESS for rule in rules_in(ledger.broken)):
            return
        within = all(ledger.is_within(rule, span) for rule in rules_in(ledger.broken & rates.first))
        if within and self._absorb_skip(motion, span):
            ledger.waive(rules_in(rates.first | rates.higher))
            motion.skips += 1

    def _judge(self, motion: Motion) -> bool:
        """Acts on the rules noted as broken. Returns whether the motion goes on."""
        if not self._ledger:
            return True
        if motion.cycles <= motion.lenient_until:
            self._ledger.waive(SMOOTHNESS if motion.leniency < np.inf else SKIPPING, motion.leniency)
        broken = self._ledger.take()
        if not broken:
            return True
        if not self.policy.enforce_motion_limits and not broken >> Rule.LOST_PACKETS & 1:
            if fresh := broken & ~motion.warned:
                text = self._explain(reported(fresh), motion)
                log.warning("%s: a robot would stop here with a reflex: %s", self.role, text)
                self._journal.add("limit_warning", self.role, text)
                motion.warned |= broken
            self._clear_collisions()
            return True
        rules = reported(broken)
        self.trip(errors_of(rules, motion), self._explain(rules, motion), breach_of(rules[0], self._breaches))
        return False

    def _explain(self, rules: list[Rule], motion: Motion) -> str:
        return explain(rules, self._breaches, motion, self._cause(rules[0]))

    def _start_braking(self, abruptly: bool) -> None:
        self.braking = self._halt(abruptly)

    def _wind_down(self, motion: Motion, status: MoveStatus, outcome: str) -> None:
        """Stays in the motion's modes until at rest, so that the client's next motion starts from where it reads."""
        if motion.phase is not Phase.ENDING:
            motion.phase = Phase.ENDING
            self._start_braking(abruptly=False)
            self._at_rest.append(lambda: self._end(motion, status, outcome))

    def _end(self, motion: Motion, status: MoveStatus, outcome: str) -> None:
        if motion is not self.motion:
            return  # it was aborted while it waited for rest
        self._totals = self.packets
        self.motion, motion.phase = None, Phase.ENDING
        self.answered = self.state_lost = False
        self.state["tau_J_d"] = self.state["reflex_reason"] = 0
        self._show(RobotMode.Idle)
        self._states_owed = _STATES_PER_CALL
        motion.reply(status)
        message = motion.summary(outcome)
        log.info("%s: %s", self.role, message)
        self._journal.add("motion_ended", self.role, message)

    def _recover(self) -> None:
        self.state["errors"] = 0
        self._clear_collisions()
        self._show(RobotMode.Idle)
        log.info("%s: recovered", self.role)
        self._journal.add("recovered", self.role, "recovered")

    def _clear_collisions(self) -> None:
        self.state["joint_collision"] = self.state["cartesian_collision"] = 0

    def _show(self, mode: RobotMode, motion: Motion | None = None) -> None:
        """libfranka needs all three modes to change in the same state."""
        self.mode = self.state["robot_mode"] = self._idle_mode if mode is RobotMode.Idle else mode
        self.state["motion_generator_mode"] = motion.generator if motion else Generator.Idle
        self.state["controller_mode"] = motion.controller if motion else Controller.JointImpedance
        self.state["control_command_success_rate"] = 1.0 if motion else 0.0

"""What every FCI robot does, arm or base: it takes requests, and leads a motion from its grant to its end."""

import logging
import math
from collections.abc import Callable, Mapping

import numpy as np

from franka_sim._util.compiled.program import Step, unless, when
from franka_sim._util.compiled.structs import field
from franka_sim.api.answers import Breach, Event
from franka_sim.api.margins import in_words
from franka_sim.robot.fci.enums import Command, Error, MoveStatus, RobotMode, Status
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.mechanics import Mechanics
from franka_sim.robot.firmware.modes import Modes, Trigger
from franka_sim.robot.firmware.motion import Fields, Motion, Phase, Rejected, Reply, parse_move
from franka_sim.robot.firmware.policy import Policy
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.firmware.safety.judge import Judge
from franka_sim.robot.firmware.safety.margins import Margins
from franka_sim.robot.firmware.safety.probation import Terms
from franka_sim.robot.firmware.safety.rules import Rule
from franka_sim.robot.firmware.timing import MOST_LOST, CommandTiming

log = logging.getLogger(__name__)

IDENTITY = np.eye(4).ravel()


class Robot(Mechanics):
    """One robot's controller, without sockets or a clock. `state` is its RobotState, and `time` is robot time in ms.

    The caller feeds it requests and datagrams between ticks, and sends the replies made in a tick after that tick's
    state. Its mode is kept by `Modes`, its command timing by `CommandTiming`, and its breaches by `Judge`. A subclass
    adds its `Mechanics`. Others may read its attributes, and change them only through its methods.

    A tick runs `before_step` and `after_step`. Those steps are kernels, and call the methods here only on an event.
    """

    REMEMBERED: tuple[str, ...] = ("state", "time", "_modes", "last_reflex", "braking", "margins")
    PROBATION = Terms(patience=48)

    def __init__(self, role: str, urdfs: Mapping[int, str], policy: Policy, journal: Journal) -> None:
        """`urdfs` has the answer to GetRobotModel for each protocol version."""
        self.role, self._journal, self.policy, self.urdfs = role, journal, policy, urdfs
        self.state = RobotState()
        for frame in ("F_T_EE", "EE_T_K", "F_T_NE", "NE_T_EE"):
            self.state[frame] = IDENTITY
        self._modes = Modes(self.state)
        self.timing = CommandTiming(self.state, policy.forgive_hiccups, policy.cadence.pulse)
        self._judge = Judge(role, policy, journal, self.timing, self._cause, self._remark, self.PROBATION)
        self._cycle, self._command, self._breaches = self.timing.cycle, self.timing.command, self._judge.breaches
        self.margins = Margins(self._breaches, self._cycle)
        self.working = field(self._cycle, "arriving")
        """A flag for kernels that is true only while it is `busy`."""
        self.protocol = LATEST
        self.motion: Motion | None = None
        self.last_reflex: Event | None = None
        self._owner = ""
        self.connected = self._held_back = False
        self._setters: dict[Command, Fields] = {}
        """The present client's, which outlast a reset."""
        self._at_rest: list[Callable[[], None]] = []
        """What is to be done after the next tick in which it is not braking."""

    @property
    def time(self) -> int:
        return self._cycle.time

    @time.setter
    def time(self, time: int) -> None:
        self._cycle.time = time

    @property
    def braking(self) -> bool:
        return self._cycle.braking

    @braking.setter
    def braking(self, braking: bool) -> None:
        self._cycle.braking = braking

    @property
    def owner(self) -> str:
        """Who moves it, if not FCI. Its client may then only read."""
        return self._owner

    @property
    def mode(self) -> RobotMode:
        return self._modes.mode

    @property
    def explanation(self) -> str:
        """Of the last reflex."""
        return self.last_reflex["message"] if self.last_reflex else ""

    @property
    def needs_tick(self) -> bool:
        """Whether the client is probably blocked until further states come."""
        starting = self.motion and self.motion.phase is Phase.GRANTED
        return bool(self.timing.cycle.states_owed or self._at_rest or starting or self.timing.finishing)

    @property
    def may_need_tick(self) -> bool:
        """Whether a motion has just opened. Its client may have used up the last state while it was starting it."""
        cycle = self._cycle
        return cycle.phase == Phase.OPEN.value and not cycle.answered and cycle.time < cycle.first_id + MOST_LOST

    @property
    def busy(self) -> bool:
        """Whether it has something to do that needs time, and no word from the client."""
        return self.braking or self._cycle.state_lost or self._cycle.arriving

    def connect(self, protocol: int) -> None:
        self.protocol, self.connected = protocol, True
        self.timing.owe_states()

    def disconnect(self, by_client: bool = True) -> None:
        self._setters.clear()
        self.connected = False
        if self.owner:
            return
        self._take_calls()
        self._modes.fire(Trigger.RECOVERY_IS_LEFT)
        if not (motion := self.motion):
            return
        running = motion.is_cyclic and motion.phase is Phase.RUNNING
        if running and by_client and self.policy.abort_on_lost_packets and self._is_moving():
            error = Error.communication_constraints_violation
            cause = "it crashed or was killed, or it exited without finishing or stopping the motion"
            self.trip([error], f"{error.name}\n    the client left while the robot moved\n    likely cause: {cause}")
        else:
            self._abort(MoveStatus.Preempted, "stopped because the client left")

    def take(self, owner: str) -> None:
        """Lets that owner move it, and nobody else."""
        self._owner, self._cycle.owned = owner, bool(owner)

    def give_back(self) -> None:
        """Ends its owner's motion, and frees it."""
        self.take("")
        self._abort(MoveStatus.Success, "finished")

    def hold_back(self, held: bool) -> None:
        """While it is held, a Move waits for its grant."""
        self._held_back = held

    def hurry(self) -> None:
        """Shows a granted motion in the next state, because the thread that started it leaves other robots waiting."""
        if self.motion:
            self.motion.opens_in = 0

    def set_ready(self, mode: RobotMode, reason: str = "") -> None:
        """Sets the mode between motions. All but Idle abort the open motion and refuse new ones, for that reason."""
        self._modes.set_ready(mode, reason)
        self._apply_readiness()

    @property
    def stop_pressed(self) -> bool:
        return self._modes.stop_pressed

    def press_stop(self, pressed: bool) -> None:
        self._modes.press_stop(pressed)
        self._apply_readiness()

    def trip(self, errors: list[Error], explanation: str, breach: Breach | None = None) -> None:
        """Raises a reflex."""
        log.warning("%s: reflex: %s\n    robot time: %.3f s", self.role, explanation, self.time / 1000)
        self.last_reflex = self._journal.add("reflex", self.role, explanation, (error.name for error in errors), breach)
        for error in errors:
            self.state.errors[error] = 1
        if self.motion:
            self.margins.keep()
        self._start_braking(abruptly=True)
        if self.motion:
            self._end(self.motion, MoveStatus.ReflexAborted, "aborted by a reflex")
        self.state.reflex_reason = self.state.errors
        self._modes.fire(Trigger.REFLEX)

    def interrupt(self, cause: str) -> None:
        """Answers all that is open and drops its owner, because the rig is about to jump to another instant."""
        if self.motion:
            self._end(self.motion, MoveStatus.Preempted, f"preempted by {cause}")
        self._answer_calls()
        self.take("")
        self.timing.inject(None)
        self._cycle.arriving, self._cycle.arrives_in = False, 0
        self._breaches.forget()

    def resume(self, keep_settings: bool) -> None:
        """Goes on after such a jump. Without `keep_settings`, only those of the present client hold."""
        if self.mode is RobotMode.Move:  # that motion's client is gone
            self._start_braking(abruptly=False)
            self.state.tau_J_d[:] = 0
            self._modes.fire(Trigger.MOTION_ENDS)
        self._modes.fire(Trigger.RECOVERY_IS_LEFT)
        self._apply_readiness()
        if self._setters and not keep_settings:
            for command, fields in self._setters.items():
                self._configure(command, fields)
            self._refresh()

    def request(self, command: Command, fields: Fields, reply: Reply, by: str = "") -> None:
        """Handles any TCP request that acts on the robot. `by` is the owner, if it is not from FCI."""
        if obstacle := self._obstacle(command, by):
            return self.refuse(command, obstacle, reply)
        try:
            if command is Command.StopMove:
                if self.motion:
                    self._wind_down(self.motion, MoveStatus.Preempted, "stopped")
            elif command is Command.Move:
                return self.move(parse_move(fields, reply, self.protocol))
            elif command is Command.AutomaticErrorRecovery:
                if self._modes.fire(Trigger.RECOVERY_BEGINS):
                    self._do_at_rest(self._recover)
            else:
                self._configure(command, fields)
                self._setters[command] = fields
        except Rejected as rejection:
            return self._reject(command.name, rejection, reply)
        # Answering after the next state means that a read which follows the call shows its effect.
        self._do_at_rest(lambda: reply(Status.Success))

    def refuse(self, command: Command, reason: str, reply: Reply) -> None:
        """Answers a request that is not possible now.

        A Move gets MotionStarted first, as on a robot. Only then does libfranka throw ControlException, which is the
        one that franka_ros2 recovers from.
        """
        if command is Command.Move:
            reply(MoveStatus.MotionStarted)
        status = (MoveStatus if command is Command.Move else Status).CommandNotPossibleRejected
        self._reject(command.name, Rejected(status, reason), reply)

    def move(self, motion: Motion) -> None:
        """Starts it once the robot is at rest."""

        def grant() -> None:
            if motion.phase is not Phase.QUEUED:
                return
            if self._held_back or self.braking:
                return self._do_at_rest(grant)
            try:
                self._admit(motion)
            except Rejected as rejection:
                self.motion = None
                self.timing.end()
                return self._reject(motion, rejection, motion.reply)
            self.timing.enter(motion, Phase.GRANTED)
            motion.reply(MoveStatus.MotionStarted)

        self.motion = motion
        self.timing.begin(motion)
        self.margins.begin_motion()
        self._judge.probation.clear()
        self._do_at_rest(grant)

    def receive(self, datagram: bytes, answers: int) -> None:
        """Takes a RobotCommand that answers the state of that time."""
        self.timing.receive(datagram, answers)

    def note_wait(self, seconds: float) -> None:
        """The clock has waited that long for its client's answer. A robot would have lost those cycles."""
        if self.motion and self.motion.phase is Phase.RUNNING:
            lost = self.timing.lost_in_a_row + math.ceil(seconds / DT - 1e-9)
            self._breaches.bound(Rule.LOST_PACKETS, [lost], MOST_LOST - 1, math.inf)

    def before_step(self) -> Step:
        """Takes the command in, and runs the controller."""
        follow = [self._following(), when(field(self._breaches.record, "broken"), self._weigh_command)]
        braking = when(field(self._cycle, "braking"), self._brake)
        return [self.timing.command_steps(follow, self._pursuing(), self._advance), braking, self._actuating()]

    def after_step(self) -> Step:
        """Makes the next state, and answers the calls that waited for rest."""
        cycle, broken = self._cycle, field(self._breaches.record, "broken")
        in_motion = field(cycle, "has_motion")
        judge = when(in_motion, when(broken, self._weigh_measurements), when(in_motion, self.margins.keeping))
        answer = when(field(cycle, "calls_waiting"), unless(field(cycle, "braking"), self._answer_calls))
        return [self.timing.state_steps([self._observing(), judge]), answer]

    def doze(self, time: int) -> None:
        """In place of a tick, while nothing moves: only its clock runs."""
        self.time = self.state.message_id = time

    def settle(self, hurried: bool = False) -> None:
        """Does all that needs no time, for when time stands. If `hurried`, calls do not wait for rest."""
        motion = self.motion
        if motion and self.timing.finishing:
            self._advance()
            self.timing.drop_answer()
        if self._at_rest and (hurried or not self.braking):
            self._answer_calls()
            self._refresh()
        if motion and motion.phase is Phase.GRANTED:
            self._open(motion, self.time)

    def _obstacle(self, command: Command, by: str) -> str:
        """Why the owner, an open motion or the mode forbids this request, if any does."""
        if self.owner != by:
            return f"{self.role} is owned by {self.owner}"
        if self.motion and command is not Command.StopMove:
            return f"a {self.motion} is open"
        return self._modes.obstacle(command)

    def _apply_readiness(self) -> None:
        mode, reason = self._modes.readiness
        if mode is not RobotMode.Idle:
            status = MoveStatus.EmergencyAborted if mode is RobotMode.UserStopped else MoveStatus.Aborted
            self._abort(status, f"aborted ({reason})")
        self._modes.fire(Trigger.READINESS_CHANGES)

    def _do_at_rest(self, call: Callable[[], None]) -> None:
        self._at_rest.append(call)
        self._cycle.calls_waiting = True

    def _take_calls(self) -> list[Callable[[], None]]:
        calls, self._at_rest, self._cycle.calls_waiting = self._at_rest, [], False
        return calls

    def _answer_calls(self) -> None:
        for call in self._take_calls():
            call()
        self.timing.owe_states()

    def _reject(self, what: object, rejection: Rejected, reply: Reply) -> None:
        message = f"{what} rejected ({rejection.status.name}): {rejection}"
        log.warning("%s: %s", self.role, message)
        self._journal.add("rejected", self.role, message)
        reply(rejection.status)

    def _open(self, motion: Motion, first_id: int) -> None:
        self.timing.enter(motion, Phase.OPEN)
        self._cycle.first_id = first_id
        self._modes.fire(Trigger.MOTION_SHOWS, motion)
        self._journal.add("motion_started", self.role, str(motion))

    def _advance(self) -> None:
        """Takes the motion on by a cycle that is not steady."""
        motion = self.motion
        assert motion
        timing, phase = self.timing, motion.phase
        if phase is Phase.GRANTED:
            motion.opens_in -= min(1.0, self.policy.cadence.last)  # catching up must not shorten the delay
            if motion.opens_in <= 0 or motion.owner:
                self._open(motion, self.time + 1)
        elif timing.cycle.answered and phase is not Phase.ENDING:
            first = phase is Phase.OPEN
            timing.enter(motion, Phase.RUNNING)
            timing.take_command()
            if not timing.is_finite():
                self._abort(MoveStatus.InputErrorAborted, "aborted: a command holds NaN or an infinite value")
            elif timing.finishes():
                self._finish(motion, first)
                if self._goes_on(motion) and self._survives_review(motion, is_final=True):
                    self._wind_down(motion, MoveStatus.Success, "finished")
            else:
                self._follow(motion, first)
                timing.cycle.steady = self._is_steady(motion) and not self._judge.probation
                if self._breaches:
                    self._weigh_command(first)
                if self.motion and self._judge.probation:
                    self._survives_review(motion, is_final=False)
        elif phase is Phase.RUNNING:
            timing.miss_command()
            aborts = timing.cycle.charged_in_a_row >= MOST_LOST and self.policy.abort_on_lost_packets
            if not aborts:
                self._coast(motion)
            if lost := timing.cycle.lost_in_a_row:
                self._breaches.bound(Rule.LOST_PACKETS, [lost], MOST_LOST - 1, 0.0 if aborts else math.inf)
            self._goes_on(motion)

    def _weigh_command(self, first: bool = False) -> None:
        """For a command that has broken a rule."""
        motion = self.motion
        assert motion
        if motion.is_cyclic:
            self._excuse_jump(motion, first)
        self._goes_on(motion)
        self._cycle.steady &= not self._judge.probation

    def _excuse_jump(self, motion: Motion, first: bool) -> None:
        if not first:
            self._judge.excuse_skip(motion, self._absorb_skip)

    def _survives_review(self, motion: Motion, is_final: bool) -> bool:
        if reflex := self._judge.review_jumps(motion, is_final):
            self.trip(*reflex)
        return not reflex

    def _weigh_measurements(self) -> None:
        assert self.motion
        self._goes_on(self.motion)

    def _goes_on(self, motion: Motion) -> bool:
        """Acts on the rules noted as broken. Returns whether the motion survives."""
        if self._breaches and (broken := self._judge.take_broken(motion)):
            if reflex := self._judge.verdict(motion, broken):
                self.trip(*reflex)
                return False
            self._clear_collisions()
        return True

    def _start_braking(self, abruptly: bool) -> None:
        self.braking = self._halt(abruptly)

    def _abort(self, status: MoveStatus, outcome: str) -> None:
        """Ends the open motion at once, if there is one, and brakes."""
        if self.motion:
            self._start_braking(abruptly=False)
            self._end(self.motion, status, outcome)

    def _wind_down(self, motion: Motion, status: MoveStatus, outcome: str) -> None:
        """Stays in the motion's modes until at rest, so that the client's next motion starts from where it reads."""
        if motion.phase is not Phase.ENDING:
            self.timing.enter(motion, Phase.ENDING)
            self.margins.keep()
            self._start_braking(abruptly=False)
            self._do_at_rest(lambda: self._end(motion, status, outcome))

    def _end(self, motion: Motion, status: MoveStatus, outcome: str) -> None:
        if motion is not self.motion:
            return  # it was aborted while it waited for rest
        self.motion, motion.phase = None, Phase.ENDING
        self.timing.end()
        self.timing.owe_states()
        self.state.tau_J_d[:] = self.state.reflex_reason[:] = 0
        self._modes.fire(Trigger.MOTION_ENDS)
        motion.reply(status)
        message = self.timing.summary(motion, outcome)
        if closest := self.margins.of_motion():
            message += f"; closest to a limit: {in_words(closest)}"
        log.info("%s: %s", self.role, message)
        self._journal.add("motion_ended", self.role, message)

    def _recover(self) -> None:
        self.state.errors[:] = 0
        self._clear_collisions()
        self._modes.fire(Trigger.RECOVERY_ENDS)
        log.info("%s: recovered", self.role)
        self._journal.add("recovered", self.role, "recovered")

    def _clear_collisions(self) -> None:
        self.state.joint_collision[:] = self.state.cartesian_collision[:] = 0

"""What every FCI robot does, arm or base: it takes requests, and leads a motion from its grant to its end."""

import logging
from collections.abc import Callable, Mapping

import numpy as np

from franka_sim._util.compiled.program import Step, unless, when
from franka_sim._util.compiled.structs import field
from franka_sim.api.answers import SAFETY_STOP, Breach, Event, EventKind
from franka_sim.api.margins import in_words
from franka_sim.robot.fci.enums import Command, Error, MoveStatus, RecoveryStatus, RobotMode, Status
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.cycle import is_finite
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.mechanics import Mechanics
from franka_sim.robot.firmware.modes import Hold, Modes, Trigger
from franka_sim.robot.firmware.motion import Fields, Motion, Phase, Rejected, Reply, parse_move
from franka_sim.robot.firmware.policy import Policy
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.firmware.safety.judge import Judge
from franka_sim.robot.firmware.safety.margins import Margins
from franka_sim.robot.firmware.safety.probation import Terms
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

    REMEMBERED: tuple[str, ...] = ("state", "_cycle", "_modes", "last_reflex", "margins")
    PROBATION = Terms(patience=48)
    STARTING = 0  # a cyclic motion's first cycles, which need `_follow` and not only the kernels of `_following`

    def __init__(self, role: str, urdfs: Mapping[int, str], policy: Policy, journal: Journal) -> None:
        """`urdfs` has the answer to GetRobotModel for each protocol version."""
        self.role = role
        self.urdfs = urdfs
        self.policy = policy
        self._journal = journal
        self.state = RobotState(F_T_EE=IDENTITY, EE_T_K=IDENTITY, F_T_NE=IDENTITY, NE_T_EE=IDENTITY)
        self._modes = Modes(self.state)
        self.timing = timing = CommandTiming(self.state, policy.forgive_hiccups, policy.cadence.pulse)
        self._cycle = timing.cycle
        self._command = timing.command
        self._judge = Judge(role, policy, journal, timing, self.PROBATION, self._cause, self._remark, self.trip)
        self._breaches = self._judge.breaches
        self.note_wait = self._judge.note_wait
        self.margins = Margins(self._breaches, self._cycle)
        self.working = field(self._cycle, "arrives_in")  # for programs: not 0 only while the robot is `busy`
        self.protocol = LATEST
        self.motion: Motion | None = None
        self.last_reflex: Event | None = None
        self.owner = ""  # who moves the robot, if not FCI; an FCI client may then only read
        self.connected = False
        self.client_listeners: list[Callable[[], None]] = []  # each is called when a client has come or gone
        self._held_back = False
        self._setters: dict[Command, Fields] = {}  # the present client's settings, which outlast a reset
        self._at_rest: list[Callable[[], None]] = []  # what to do after the next tick without braking

    @property
    def time(self) -> int:
        return self._cycle.time

    @property
    def braking(self) -> bool:
        return self._cycle.braking

    @braking.setter
    def braking(self, braking: bool) -> None:
        self._cycle.braking = braking

    @property
    def mode(self) -> RobotMode:
        return self._modes.mode

    @property
    def explanation(self) -> str:
        """The text that explains the last reflex."""
        return self.last_reflex["message"] if self.last_reflex else ""

    @property
    def needs_tick(self) -> bool:
        """Whether the client is probably blocked until further states come."""
        cycle = self._cycle
        return bool(cycle.states_owed or self._at_rest or cycle.phase == Phase.GRANTED.value or self.timing.finishing)

    @property
    def may_need_tick(self) -> bool:
        """Whether a motion has just opened. Its client may have used up the last state while it was starting it."""
        is_recent = self.time < self.timing.counts.first_id + MOST_LOST
        return self._cycle.phase == Phase.OPEN.value and not self._cycle.answered and is_recent

    @property
    def busy(self) -> bool:
        """Whether the robot has something to do that needs time, and no word from the client."""
        return self.braking or self._cycle.state_lost or self._cycle.arrives_in > 0

    def connect(self, protocol: int) -> None:
        self.protocol = protocol
        self.connected = True
        self.timing.owe_states()
        for listener in self.client_listeners:
            listener()

    def disconnect(self, by_client: bool = True) -> None:
        self._setters.clear()
        self.connected = False
        for listener in self.client_listeners:
            listener()
        if self.owner:
            return
        self._at_rest.clear()
        self._cycle.calls_waiting = False
        self._modes.fire(Trigger.RECOVERY_IS_LEFT)
        if not (motion := self.motion):
            return
        running = motion.is_cyclic and motion.phase is Phase.RUNNING
        if running and by_client and self.policy.abort_on_lost_packets and self._is_moving():
            error = Error.communication_constraints_violation
            cause = "it crashed or was killed, or it exited without finishing or stopping the motion"
            self.trip([error], f"{error.name}\n    the client left while the robot moved\n    likely cause: {cause}")
        else:
            # A reflex is reported only of a Panda that moved. That a robot otherwise becomes Idle is our guess.
            self._abort(MoveStatus.Preempted, "stopped because the client left")

    def take(self, owner: str) -> None:
        """Lets that owner move the robot, and nobody else."""
        self.owner = owner
        self._cycle.owned = bool(owner)

    def give_back(self) -> None:
        """Ends the owner's motion, and frees the robot."""
        self.take("")
        self._abort(MoveStatus.Success, "finished")

    def hold_back(self, held: bool) -> None:
        """Makes a Move wait for its grant while the robot is held, so that lockstep can start several together."""
        self._held_back = held

    def hurry(self) -> None:
        """Shows a granted motion in the next state, because the thread that started it leaves other robots waiting."""
        if self.motion:
            self.motion.opens_in = 0

    def set_ready(self, mode: RobotMode, reason: str = "") -> None:
        """Sets the mode between motions. All but Idle abort the open motion and refuse new ones, for that reason."""
        self._modes.desk_readiness = (mode, reason)
        self._apply_readiness()

    def set_hold(self, hold: Hold | None) -> None:
        """The safety controller's word, which counts beside that of `set_ready`."""
        if hold != self._modes.hold:
            self._modes.hold = hold
            self._apply_readiness()

    def tell_of_safety_stop(self, explanation: str, breach: Breach | None) -> None:
        """Preempts the open motion and brakes, with no error bit. A `set_hold` must follow."""
        told = explanation.removeprefix(SAFETY_STOP)
        log.warning("%s: safety stop:%s\n    robot time: %.3f s", self.role, told, self.time / 1000)
        self.last_reflex = self._journal.add("reflex", self.role, explanation, [SAFETY_STOP], breach)
        self._abort(MoveStatus.PreemptedDueToActivatedSafetyFunctions, "preempted by a safety stop")

    def warn(self, message: str) -> None:
        self._tell("limit_warning", message, logging.WARNING)

    @property
    def stop_pressed(self) -> bool:
        return self._modes.stop_pressed

    def press_stop(self, pressed: bool) -> None:
        self._modes.stop_pressed = pressed
        self._apply_readiness()

    def trip(self, errors: list[Error], explanation: str, breach: Breach | None = None) -> None:
        """Raises a reflex."""
        log.warning("%s: reflex: %s\n    robot time: %.3f s", self.role, explanation, self.time / 1000)
        self.last_reflex = self._journal.add("reflex", self.role, explanation, (error.name for error in errors), breach)
        self.state.errors[errors] = 1
        self.braking = self._halt(abruptly=True)
        if self.motion:
            self.margins.keep()
            self._end(self.motion, MoveStatus.ReflexAborted, "aborted by a reflex")
        self.state.reflex_reason = self.state.errors
        self._modes.fire(Trigger.REFLEX)

    def interrupt(self, cause: str) -> None:
        """Answers all open calls and drops the owner, because the rig is about to jump to another instant."""
        if self.motion:
            self._end(self.motion, MoveStatus.Preempted, f"preempted by {cause}")
        self._answer_calls()
        self.take("")
        self.timing.inject(None)
        self._cycle.arrives_in = 0
        self._breaches.forget()

    def resume(self, keep_settings: bool) -> None:
        """Goes on after a reset or a snapshot. Without `keep_settings`, the present client's setters act again."""
        if self.mode is RobotMode.Move:  # that motion's client is gone
            self.braking = self._halt(abruptly=False)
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
        if (hold := self._modes.hold) and hold.needs_desk and command is Command.AutomaticErrorRecovery:
            manual = Rejected(RecoveryStatus.ManualErrorRecoveryRequiredRejected, hold.reason)
            return self._reject(command.name, manual, reply)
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
        status: Status | MoveStatus = Status.CommandNotPossibleRejected
        if command is Command.Move:
            reply(MoveStatus.MotionStarted)
            status = self._modes.hold.refusal if self._modes.hold else MoveStatus.CommandNotPossibleRejected
        self._reject(command.name, Rejected(status, reason), reply)

    def move(self, motion: Motion) -> None:
        """Starts the motion once the robot is at rest."""

        def grant() -> None:
            if motion.phase is not Phase.QUEUED:
                return
            if self._held_back or self.braking:
                return self._do_at_rest(grant)
            try:
                self._admit(motion)
            except Rejected as rejection:
                self.motion = None
                self.timing.end(motion)
                return self._reject(motion, rejection, motion.reply)
            self.timing.enter(motion, Phase.GRANTED)
            motion.reply(MoveStatus.MotionStarted)

        self.motion = motion
        self.timing.begin(motion)
        self.margins.begin_motion()
        self._judge.probation.clear()
        self._do_at_rest(grant)

    def join(self, motion: Motion, is_under_way: bool) -> None:
        """Opens a recorded motion at once. One that is under way goes on from the state's echo, with no start."""
        self.braking = False
        self.move(motion)
        self.settle()
        if is_under_way and self.motion:
            self.timing.enter(motion, Phase.RUNNING)

    def before_step(self) -> Step:
        """The steps that take the command in, and run the controller."""
        follow = [self._following(), when(field(self._breaches, "broken"), self._weigh_command)]
        braking = when(field(self._cycle, "braking"), self._brake)
        return [self.timing.command_steps(follow, self._pursuing(), self._advance), braking, self._actuating()]

    def after_step(self) -> Step:
        """The steps that make the next state, and answer the calls that waited for rest."""
        cycle = self._cycle
        in_motion = field(cycle, "has_motion")
        weigh = when(field(self._breaches, "broken"), self._weigh)
        judge = when(in_motion, weigh, when(in_motion, self.margins.keeping))  # a reflex ends the motion
        answer = when(field(cycle, "calls_waiting"), unless(field(cycle, "braking"), self._answer_calls))
        return [self.timing.state_steps([self._observing(), judge]), answer]

    def doze(self, time: int) -> None:
        """Sets the robot's clock, in place of a tick, while nothing moves."""
        self._cycle.time = self.state.message_id = time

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

    def _answer_calls(self) -> None:
        calls, self._at_rest = self._at_rest, []
        self._cycle.calls_waiting = False
        for call in calls:
            call()
        self.timing.owe_states()

    def _reject(self, what: object, rejection: Rejected, reply: Reply) -> None:
        self._tell("rejected", f"{what} rejected ({rejection.status.name}): {rejection}", logging.WARNING)
        reply(rejection.status)

    def _open(self, motion: Motion, first_id: int) -> None:
        self.timing.enter(motion, Phase.OPEN)
        self.timing.counts.first_id = first_id
        self._modes.fire(Trigger.MOTION_SHOWS, motion)
        self._journal.add("motion_started", self.role, str(motion))

    def _advance(self) -> None:
        """Takes the motion on by a cycle that is not steady."""
        motion = self.motion
        assert motion
        if motion.phase is Phase.GRANTED:
            motion.opens_in -= min(1.0, self.policy.cadence.pulse.last)  # catching up must not shorten the delay
            if motion.opens_in <= 0 or motion.owner:
                self._open(motion, self.time + 1)
        elif self._cycle.answered and motion.phase is not Phase.ENDING:
            self._take_answer(motion, first=motion.phase is Phase.OPEN)
        elif motion.phase is Phase.RUNNING:
            self.timing.miss_command()
            if self._judge.tolerates_loss():
                self._coast(motion)
            self._weigh()

    def _take_answer(self, motion: Motion, first: bool) -> None:
        self.timing.enter(motion, Phase.RUNNING)
        self.timing.take_command()
        if not is_finite(self._command):
            self._abort(MoveStatus.InputErrorAborted, "aborted: a command holds NaN or an infinite value")
        elif self.timing.finishing:
            self._finish(motion, first)
            if self._weigh() and self._judge.review_jumps(motion, is_final=True):
                self._wind_down(motion, MoveStatus.Success, "finished")
        else:
            self._follow(motion, first)
            has_started = motion.is_async or self.timing.counts.cycles >= self.STARTING
            self._cycle.steady = has_started and not self._judge.probation
            if self._breaches.broken:
                self._weigh_command(first)
            if self.motion:
                self._judge.review_jumps(motion, is_final=False)

    def _weigh_command(self, first: bool = False) -> None:
        """Acts on the rules that a command has broken."""
        if self.motion and self.motion.is_cyclic:
            self._excuse_jump(self.motion, first)
        self._weigh()
        self._cycle.steady &= not self._judge.probation

    def _weigh(self) -> bool:
        """Acts on the rules that are noted as broken. Returns whether the motion survives."""
        if self.motion and self._breaches.broken and self._judge.still_broken(self.motion):
            if not self._judge.sentence(self.motion):
                return False
            self.state.joint_collision[:] = self.state.cartesian_collision[:] = 0
        return True

    def _abort(self, status: MoveStatus, outcome: str) -> None:
        """Ends the open motion at once, if there is one, and brakes."""
        if self.motion:
            self.braking = self._halt(abruptly=False)
            self._end(self.motion, status, outcome)

    def _wind_down(self, motion: Motion, status: MoveStatus, outcome: str) -> None:
        """Stays in the motion's modes until at rest, so that the client's next motion starts from where it reads.

        We guess that the Move is then answered first, and a StopMove after it.
        """
        if motion.phase is not Phase.ENDING:
            self.timing.enter(motion, Phase.ENDING)
            self.margins.keep()
            self.braking = self._halt(abruptly=False)
            self._do_at_rest(lambda: self._end(motion, status, outcome))

    def _end(self, motion: Motion, status: MoveStatus, outcome: str) -> None:
        if motion is not self.motion:
            return  # it was aborted while it waited for rest
        self.motion = None
        self.timing.end(motion)
        self.timing.owe_states()
        self.state.tau_J_d[:] = self.state.reflex_reason[:] = 0
        self._modes.fire(Trigger.MOTION_ENDS)
        motion.reply(status)
        message = self.timing.summary(motion, outcome)
        if closest := self.margins.of_motion():
            message += f"; closest to a limit: {in_words(closest)}"
        self._tell("motion_ended", message)

    def _tell(self, kind: EventKind, message: str, level: int = logging.INFO) -> None:
        log.log(level, "%s: %s", self.role, message)
        self._journal.add(kind, self.role, message)

    def _recover(self) -> None:
        self.state.errors[:] = 0
        self.state.joint_collision[:] = self.state.cartesian_collision[:] = 0
        self._modes.fire(Trigger.RECOVERY_ENDS)
        self._tell("recovered", "recovered")

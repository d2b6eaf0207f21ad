"""The arm's firmware, which picks the kernels that each kind of motion needs, and starts and ends its motions."""

import logging
from collections.abc import Callable, Mapping

import numpy as np

from franka_sim._util.compiled.program import Handler, Program, Step, call, unless, when
from franka_sim._util.compiled.structs import Array, field
from franka_sim._util.rigid import nearest_rotation
from franka_sim.api.answers import Breach
from franka_sim.robot.fci.enums import Command, Controller, Error, Generator, MoveStatus, RobotMode
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.fci.versions import LAST_PANDA, STARTS_ANYWHERE
from franka_sim.robot.firmware.arm import checks, generators, governor, impedance, sensing
from franka_sim.robot.firmware.arm.causes import pose_cause
from franka_sim.robot.firmware.arm.filters import FILTERS, low_pass
from franka_sim.robot.firmware.arm.hints import Hints
from franka_sim.robot.firmware.arm.model import SINGULAR, inverse_kinematics
from franka_sim.robot.firmware.arm.nominal import ArmModel
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.arm.self_collision import check_clearance
from franka_sim.robot.firmware.cycle import forgive, present_leniency, stay_busy
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.modes import Hold, Trigger
from franka_sim.robot.firmware.motion import Fields, Motion, Rejected
from franka_sim.robot.firmware.policy import Policy
from franka_sim.robot.firmware.records import RobotCommand
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.safety.limit_sets import limit_set
from franka_sim.robot.firmware.safety.rules import SMOOTHNESS, Rule, Trait, having, mask
from franka_sim.robot.firmware.timing import MOST_LOST
from franka_sim.robot.joints import ArmJoints

log = logging.getLogger(__name__)

_AT_REST = 0.002  # rad/s
_QUIET = 10  # ticks for which a braking arm must stay at rest; an overshoot passes through zero too
_SETTLING = 1000  # ticks of braking after which an arm that something keeps moving counts as stopped
_JERKS = having(Trait.JERK)
_COLLISIONS = frozenset((Error.joint_reflex, Error.cartesian_reflex, Error.tau_j_range_violation))
_STALE_ECHO = 4 / DT**3 / 5000  # the jerk, in multiples of its limit, for each rad between q_d and a first command
_USUAL_OFFSET = 0.002  # rad between q and q_d at rest, generously
_SURGE = 1.05  # the least factor by which the speed rises where a client on the wall clock skips ahead


class Arm(Robot):
    """A seven-joint arm. It reads only its joint sensors and its own model, as the real controller does."""

    REMEMBERED = (*Robot.REMEMBERED, "settings", "data", "_braked_for", "_moved_at", "_gives_way")
    STARTING = 3  # these cycles may have a little more jerk

    def __init__(
        self,
        role: str,
        urdfs: Mapping[int, str],
        policy: Policy,
        journal: Journal,
        model: ArmModel,
        joints: ArmJoints,
        accelerometers: Array,
        contacts: Callable[[], list[str]],
    ) -> None:
        """`contacts` lists what the arm touches. Only explanations use that, because no robot knows it."""
        super().__init__(role, urdfs, policy, journal)
        self._contacts = contacts
        self._joints = joints
        self._accelerometers = accelerometers
        self.model = model
        self.data = data = ArmData(controller=Controller.JointImpedance)
        self.settings = model.power_on(data, self.state)
        self._hints = Hints(role, data, self.state, self.settings, contacts)
        self._guess = RobotCommand()  # stands in for a lost Cartesian command
        self._take_command = Program(self._following())
        self._take_guess = Program(self._following_cartesian(self._guess, False))
        self._gives_way = False  # whether it brakes after a collision
        self._braked_for = self._moved_at = 0  # ticks since it began to brake: now, and when it last moved
        self._load_limits(self.protocol)
        data.lowest, data.highest = data.lower, data.upper
        data.joint_discontinuity_scale = policy.joint_discontinuity_scale

    def adopt(self) -> None:
        data = self.data
        sensing.measure(data, self.state, self._joints, self._accelerometers)
        self.state.q_d = q = self.state.q
        self.state.dq[:] = self.state.dtau_J[:] = 0  # the jump to here was no motion
        data.lowest, data.highest = np.minimum(data.lowest, q), np.maximum(data.highest, q)

    def interrupt(self, cause: str) -> None:
        super().interrupt(cause)
        self.settings.soften(False)

    def resume(self, keep_settings: bool) -> None:
        self.settings.soften(False)  # a snapshot holds the gains that were in force
        super().resume(keep_settings)

    def give_back(self) -> None:
        super().give_back()
        self.settings.soften(False)

    def join(self, motion: Motion, is_under_way: bool) -> None:
        super().join(motion, is_under_way)
        if is_under_way and self.motion:
            self._take_modes(motion)
            self.data.feed_forward = self.state.ddq_d
            self.data.tau_lagged = self.data.tau_history = self.state.tau_J_d

    def displace(self, angles: Array, speeds: Array) -> None:
        """Takes in that the joints were put elsewhere, so that the jump shows as no speed and no force."""
        self.state.q += angles
        self.state.dq += speeds
        self.state.dtheta += speeds
        self.data.link_dq += speeds

    def connect(self, protocol: int) -> None:
        super().connect(protocol)
        self._hints.connect()
        if protocol <= LAST_PANDA and not self.model.is_panda:
            log.warning("%s: an FR3 would refuse protocol %d, which is the Panda's; see --robot", self.role, protocol)

    def trip(self, errors: list[Error], explanation: str, breach: Breach | None = None) -> None:
        self.guide(False)
        super().trip(errors, explanation, breach)
        self._gives_way = not _COLLISIONS.isdisjoint(errors)
        self.data.stopped_at = self.state.q

    def press_stop(self, pressed: bool) -> None:
        if pressed != self.stop_pressed:
            self.guide(False)
        super().press_stop(pressed)

    def set_ready(self, mode: RobotMode, reason: str = "") -> None:
        if (mode, reason) != self._modes.desk_readiness:
            self.guide(False)
        super().set_ready(mode, reason)

    def set_hold(self, hold: Hold | None) -> None:
        if hold and hold.mode is RobotMode.Other and not hold.may_guide:
            self.guide(False)
        super().set_hold(hold)

    def guiding_obstacle(self, has_desk: bool) -> str:
        """Why the guiding buttons would do nothing, if they would."""
        if self.motion or self.owner:
            return f"{self.owner or 'an FCI motion'} moves it"
        return self._modes.guiding_obstacle(self.model.is_panda, has_desk)

    def guide(self, pressed: bool) -> None:
        """Presses or releases the guiding buttons. A viewer's mouse may also press them on any idle arm."""
        if pressed and self.mode is not RobotMode.Idle and self.guiding_obstacle(has_desk=True):
            return
        if self.motion is None and self._modes.fire(Trigger.GUIDING_BEGINS if pressed else Trigger.GUIDING_ENDS):
            self.settings.use_cartesian_impedance(guiding=pressed)
            self.braking = self._halt(abruptly=True)
            if pressed:
                self.braking = False
                self.data.controller = Controller.CartesianImpedance
                self.state.dq_d[:] = 0

    def _following(self) -> Step:
        data = self.data
        state = self.state
        command = self._command

        def filtered(name: str, values: Array, echo: Array, then: Handler | None = None) -> Step:
            return call(low_pass, data, FILTERS.index(name), values, echo, then=then)

        reach = call(generators.set_ik_reach, data, self.policy.cadence.pulse)
        by_generator: dict[Generator, Step] = {
            Generator.JointPosition: [
                filtered("joint_position", command.q_c, state.q_d),
                call(generators.follow_positions, data, state, command.q_c),
                call(checks.check_joints, data, state, self._breaches, True),
            ],
            Generator.JointVelocity: [
                filtered("joint_velocity", command.dq_c, state.dq_d),
                call(generators.follow_velocities, data, state, command.dq_c),
                call(checks.check_joints, data, state, self._breaches, False),
            ],
            Generator.CartesianPosition: [
                filtered("cartesian_position", command.O_T_EE_c, state.O_T_EE_c, then=self._make_pose_rigid),
                [reach, self._following_cartesian(command, True)],
            ],
            Generator.CartesianVelocity: [
                filtered("cartesian_velocity", command.O_dP_EE_c, state.O_dP_EE_c),
                [reach, self._following_cartesian(command, False)],
            ],
        }
        torque = [
            filtered("controller", command.tau_J_d, state.tau_J_d),
            call(checks.follow_torque, data, state, command, self._breaches),
        ]
        cyclic = [when(field(data, "generator"), steps, equals=each) for each, steps in by_generator.items()]
        is_async = field(self._cycle, "is_async")
        return [
            when(field(data, "controller"), torque, equals=Controller.ExternalController),
            unless(is_async, cyclic),
            when(is_async, call(checks.take_goal, data, command, self._breaches), self._pursuing()),
        ]

    def _make_pose_rigid(self) -> None:
        axes = self._command.O_T_EE_c.reshape(4, 4)[:3, :3]
        axes[:] = nearest_rotation(axes)

    def _pursuing(self) -> Step:
        return [call(governor.follow_goal, self.data, self.state), call(stay_busy, self._cycle, self.state)]

    def _following_cartesian(self, command: RobotCommand, is_pose: bool) -> Step:
        return [
            call(generators.follow_cartesian, self.data, self.state, command, is_pose),
            call(inverse_kinematics, self.data, self.state),
            call(generators.follow_positions, self.data, self.state, self.data.q_ik),
            call(checks.check_cartesian, self.data, self.state, command, self._breaches, is_pose),
        ]

    def _actuating(self) -> Step:
        laws = {
            Controller.ExternalController: call(impedance.external_controller, self.data, self.state, self._joints),
            Controller.JointImpedance: call(impedance.joint_impedance, self.data, self.state, self._joints),
            Controller.CartesianImpedance: call(impedance.cartesian_impedance, self.data, self.state, self._joints),
        }
        control = [when(field(self.data, "controller"), law, equals=each) for each, law in laws.items()]
        return [call(impedance.update_desired, self.data, self.state, False), control]

    def _observing(self) -> Step:
        measured = call(checks.check_measured, self.data, self.state, self._breaches)
        return [
            call(sensing.measure, self.data, self.state, self._joints, self._accelerometers),
            call(sensing.estimate_forces, self.data, self.state, self._joints),
            self._hints.after_step(),
            when(field(self._cycle, "is_checked"), measured, call(check_clearance, self.data, self._breaches)),
        ]

    def _load_limits(self, protocol: int) -> None:
        for name, values in limit_set(self.model.limits, self.model.is_panda, protocol).items():
            self.data[name] = values

    def _refresh(self) -> None:
        sensing.refresh_poses(self.data, self.state)

    def _configure(self, command: Command, fields: Fields) -> None:
        self.settings.apply(command, fields)

    def _admit(self, motion: Motion) -> None:
        data = self.data
        if motion.is_cartesian and (least := np.linalg.svd(data.measured.J, compute_uv=False)[-1]) < SINGULAR:
            reason = f"the Jacobian's least singular value is {least:.3f}, below {SINGULAR}; make a joint motion first"
            raise Rejected(MoveStatus.StartAtSingularPoseRejected, reason)
        self._load_limits(motion.protocol)
        checks.start_from_here(data, self.state, self._breaches)
        data.maximum_deviation[:] = motion.maximum_path_deviation if motion.has_path else np.inf
        # An async motion whose maximum velocities are all zero may use the joints' top speeds.
        data.speed_cap = np.minimum(motion.speed_caps, data.velocity) if any(motion.speed_caps) else data.velocity
        data.goal_acceleration = motion.acceleration
        data.goal_smoothing = motion.smoothing
        data.goal = self.state.q_d
        data.filter_gains[:] = self.settings.filter_gains if motion.protocol <= LAST_PANDA else 1.0
        data.tau_lagged[:] = data.tau_step[:] = data.tau_history[:] = 0

    def _follow(self, motion: Motion, first: bool) -> None:
        if first:
            self._begin(motion)
        self._take_command()
        is_starting = self.timing.counts.cycles <= self.STARTING
        if is_starting and motion.commands_positions and motion.protocol >= STARTS_ANYWHERE:
            # A starting point has no velocity, but a planner's first sample (franky's) is already a step along.
            self._breaches.waive(_JERKS, 1.25)

    def _take_modes(self, motion: Motion) -> None:
        self.data.generator = motion.generator
        self.data.controller = motion.controller
        self.data.commands_pose = motion.is_cartesian

    def _begin(self, motion: Motion) -> None:
        self._take_modes(motion)
        if not motion.owner:
            self._hints.begin_motion(motion.controller)
        if not motion.is_async:
            checks.check_start(self.state, self._command, self._breaches, motion.generator)
            if motion.protocol >= STARTS_ANYWHERE:
                self._start_at_command(motion)

    def _start_at_command(self, motion: Motion) -> None:
        """Lets the echo jump to the first command. The controller's reference gets there gradually.

        Before protocol 9 a first position is differentiated against the echo instead, as reported in franka_ros2's
        issue 55. In every version, libfranka's callback API filters a twist's first elbow against elbow_c.
        """
        data = self.data
        state = self.state
        command = self._command
        start = command.q_c if motion.generator is Generator.JointPosition else state.q_d
        if motion.is_cartesian:
            if motion.commands_positions:
                state.O_T_EE_c = command.O_T_EE_c
            if command.valid_elbow:
                state.elbow_c = command.elbow_c
            data.commands_elbow = bool(command.valid_elbow)
            data.ik_reach = 1.0
            inverse_kinematics(data, state)
            start = data.q_ik
        # After a late first command, libfranka filters the next towards the old echo, which jerks by about the offset.
        if present_leniency(self._cycle) > 1:
            forgive(self._cycle, _STALE_ECHO * min(np.abs(state.q_d - start).max(), _USUAL_OFFSET))
        data.start_offset += state.q_d - start
        state.q_d = start

    def _excuse_jump(self, motion: Motion, first: bool) -> None:
        if not first:
            self._judge.excuse_skip(motion, self._absorb_skip)

    def _absorb_skip(self, motion: Motion, span: float) -> bool:
        """Softens the last command's jump. Returns False if `span` cycles of wall time cannot explain it."""
        data = self.data
        state = self.state
        if motion.commands_positions and self._breaches.broken != mask(Rule.TORQUE_RATE):
            dq, ddq = state.dq_d, state.ddq_d
            before = dq - ddq * DT
            now, last, earlier = np.abs([dq, before, before - (ddq - data.dddq_d * DT) * DT]).max(axis=1)
            # The first skip must be ahead, and by no more than the time allows: a path that stops dead is none.
            reachable = (earlier + data.acceleration.max() * span * DT / 2) * span
            if not motion.skips and not _SURGE * earlier < max(now, last) <= reachable:
                return False
            data.start_offset -= np.where(np.abs(dq) > np.abs(before), dq - before, 0) * DT
        # A lost packet would continue these accelerations.
        state.ddq_d = np.clip(state.ddq_d, -data.acceleration, data.acceleration)
        most = np.repeat(data.cartesian[:, 1], 3)
        state.O_ddP_EE_c = np.clip(state.O_ddP_EE_c, -most, most)
        return True

    def _cause(self, rule: Rule) -> str:
        if not _COLLISIONS.isdisjoint(rule.spec.errors):
            contacts = self._contacts() or ["none; nothing in the scene touches the arm"]
            return "\n    contact: ".join([rule.spec.advice, *contacts])
        return pose_cause(rule, self._breaches, self.data, self.state, self.model.is_panda)

    def _is_moving(self) -> bool:
        return bool(np.abs([self.state.dq_d, self.state.dq]).max() > checks.FINISH_ANGULAR_SPEED)

    def _coast(self, motion: Motion) -> None:
        """Keeps the last acceleration, as the robot does. Where it would have aborted by now, slows down instead."""
        data = self.data
        state = self.state
        stopping = self.timing.lost_in_a_row >= MOST_LOST
        if motion.is_cartesian and not stopping:
            command = self._guess
            data.ik_reach = generators.IK_REACH
            command.O_dP_EE_c = state.O_dP_EE_c + state.O_ddP_EE_c * DT
            command.elbow_c = state.elbow_c + (state.delbow_c + state.ddelbow_c * DT) * DT
            command.valid_elbow = data.commands_elbow
            self._take_guess()
        elif stopping:
            generators.brake(data, state)
            self._clear_cartesian_rates()
            impedance.update_desired(data, state, True)
        else:
            generators.follow_velocities(data, state, state.dq_d + state.ddq_d * DT)
            checks.check_joints(data, state, self._breaches, True)
        # The guess itself is no discontinuity, even where the last acceleration sat on its limit.
        self._breaches.waive(SMOOTHNESS)

    def _finish(self, motion: Motion, first: bool) -> None:
        """Judges a finishing command by its speed alone, since it may repeat the last one or be all zeros."""
        if motion.is_async or motion.generator is Generator.NoGenerator:
            return
        checks.check_finish(self.state, self._breaches, motion.is_cartesian)
        if any(self._command[name].any() for name in ("q_c", "dq_c", "O_T_EE_c", "O_dP_EE_c")):
            self._follow(motion, first)
            self._breaches.waive(SMOOTHNESS)
            checks.check_finish(self.state, self._breaches, motion.is_cartesian)
        distance, angle = checks.gap(self.state.O_T_EE, self.state.O_T_EE_d) if motion.has_path else (0.0, 0.0)
        self._breaches.bound(Rule.GOAL_POSITION, [distance], motion.maximum_goal_deviation[0])
        self._breaches.bound(Rule.GOAL_ORIENTATION, [angle], motion.maximum_goal_deviation[1])

    def _halt(self, abruptly: bool) -> bool:
        data = self.data
        state = self.state
        strayed = np.abs(state.q_d - state.q).max() > checks.START_ANGLE / 2
        if abruptly or strayed or data.controller == Controller.ExternalController:
            state.q_d, state.dq_d = state.q, state.dq
            data.start_offset[:] = data.feed_forward[:] = 0
        moving = self._is_moving()
        if not moving:  # so that q_d ends on the last command, and the client's other robots need not wait
            state.dq_d[:] = state.ddq_d[:] = 0
        data.controller = Controller.JointImpedance
        data.commands_pose = data.commands_elbow = self._gives_way = False
        self._braked_for = self._moved_at = 0
        self._clear_cartesian_rates()
        return moving or abruptly  # after a reflex, the force estimate needs time to fall

    def _clear_cartesian_rates(self) -> None:
        for name in ("O_dP_EE_c", "O_ddP_EE_c", "delbow_c", "ddelbow_c"):
            self.state[name] = 0

    def _brake(self) -> None:
        self._braked_for += 1
        if self._gives_way:
            generators.give_way(self.data, self.state)
        if generators.brake(self.data, self.state) > _AT_REST:
            self._moved_at = self._braked_for
        self.braking = self._braked_for < min(self._moved_at + _QUIET, _SETTLING)

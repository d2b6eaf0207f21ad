"""The set-point driver, which commands a robot from inside the tick. Every limit and reflex applies to it."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Array, Struct, field, struct
from franka_sim._util.jit import bind
from franka_sim.robot.fci.enums import Command, Controller, Generator, MoveStatus, RobotMode
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.cycle import open_command
from franka_sim.robot.firmware.mobile.base import Base
from franka_sim.robot.firmware.motion import Motion, Phase
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.rig.drivers import droid_law, ramps


class Kind(IntEnum):
    """A kind of control. Its value is the generator of its motion, unless that is DROID's controller."""

    POSITION = Generator.JointPosition
    VELOCITY = Generator.JointVelocity
    TORQUE = Generator.NoGenerator
    TWIST = Generator.CartesianVelocity
    IMPEDANCE = max(Generator) + 1
    """Joint positions, which DROID's controller follows with torques."""

    @property
    def is_position(self) -> bool:
        return self in (Kind.POSITION, Kind.IMPEDANCE)

    @property
    def sends_torques(self) -> bool:
        return self in (Kind.TORQUE, Kind.IMPEDANCE)


@struct
class Progress(Struct):
    """How far a driver has got with its set-point, for the steps of a tick to depend on."""

    has_set_point: bool
    kind: int
    is_starting: bool
    """Whether a motion is wanted that takes no commands yet."""
    has_motion: bool


class SetPointDriver:
    """Keeps one robot in the motion that its set-point needs, and gives it a ramp's command in each tick.

    Python starts and ends that motion, and kernels do the rest. It serves one of two kinds of caller:

    - The robot's owner, such as ROS. FCI clients may then only read, and the motion counts no packets.
    - Without an owner, the robot's FCI client: `Rig`, `franka-sim plant` or an environment. Its motions are ordinary
      ones, but its calls take no robot time, as in lockstep, and it recovers from a reflex by itself.
    """

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.point = ramps.SetPoint()
        self.law = droid_law.Law()
        self.progress = Progress()
        self.target = self.point.target
        """The set-point's values. A client may write them one by one."""
        self.kind: Kind | None = None
        """None while it has no set-point."""
        self._tuning = ramps.Tuning()
        self._motion: Motion | None = None
        self.stop = bind(ramps.stop, self.point)
        """Replaces the set-point by a stop."""

    def begin(self, kind: Kind, tuning: ramps.Tuning) -> None:
        """Takes up a kind of control, with a set-point at rest. A client's last motion stops, and the next starts."""
        robot = self.robot
        point = self.point
        self.drop()
        self.kind = self.progress.kind = kind
        self.progress.has_set_point = True
        self._tuning = tuning
        self.target[:] = robot.state.q if kind.is_position else 0
        point.is_stop = False
        point.clearance = tuning.clearance
        if isinstance(robot, Arm) and kind is Kind.IMPEDANCE:
            droid_law.configure(self.law, tuning.gains, robot.model.is_panda)
            self.law.goal = robot.state.q
            self.law.is_holding = False
            self.law.leads_by_a_step = bool(robot.owner)  # an operator's target may run far ahead of a blocked arm
        if isinstance(robot, Base):
            limits = robot.limits
            accelerations = ramps.MARGIN * np.array([limits.acceleration, limits.angular_acceleration])
            point.twist_speed = np.minimum(ramps.BASE_SPEED, [limits.speed, limits.angular_speed])
            point.twist_step = np.minimum(tuning.base_acceleration, accelerations) * DT
        if not robot.owner:
            self._request(Command.StopMove)
            self.progress.is_starting = True

    def aim(self, target: Sequence[float] | Array) -> None:
        """Replaces the whole set-point, and starts a motion if it needs one."""
        self.target[: len(target)] = target
        self.point.is_stop = False
        if not self._motion and ((self.kind and self.kind.is_position) or any(target)):
            self.progress.is_starting = True

    def drop(self) -> None:
        """Forgets the set-point, and lets go of its motion."""
        self.kind = self._motion = None
        self.progress.has_set_point = self.progress.is_starting = self.progress.has_motion = False

    def before_step(self) -> Step:
        robot = self.robot
        progress = self.progress
        parts = (self.point, robot.state, robot.timing.command)
        by_kind = {Kind.TORQUE: call(ramps.torques, *parts), Kind.TWIST: call(ramps.twist, *parts)}
        if isinstance(robot, Arm):
            by_kind[Kind.POSITION] = call(ramps.positions, *parts, robot.data)
            by_kind[Kind.VELOCITY] = call(ramps.velocities, *parts, robot.data)
            by_kind[Kind.IMPEDANCE] = call(droid_law.follow, self.law, *parts, robot.data)
        ramp = [when(field(progress, "kind"), step, equals=kind) for kind, step in by_kind.items()]
        cycle = robot.timing.cycle
        commanding = [call(open_command, cycle, robot.timing.command), when(field(cycle, "answered"), ramp)]
        return [when(field(progress, "is_starting"), self._start), when(field(progress, "has_motion"), commanding)]

    def _start(self) -> None:
        """An owner tries once: a robot that cannot move now must not set off by itself later. A client persists."""
        robot = self.robot
        if is_client := not robot.owner:
            if robot.mode is RobotMode.Reflex:
                self._request(Command.AutomaticErrorRecovery)
            robot.settle()
        if robot.motion is None and robot.mode is RobotMode.Idle:
            robot.move(self._new_motion())
            if is_client:
                robot.settle()
        self.progress.is_starting = is_client and not (self._motion and self._motion.phase is Phase.OPEN)

    def _new_motion(self) -> Motion:
        def reply(status: int) -> None:
            if status != MoveStatus.MotionStarted and motion is self._motion:  # a reflex or a stop has ended it
                self._motion = None
                self.progress.has_motion = False

        assert self.kind is not None
        tuning = self._tuning
        self.progress.has_motion = True
        self._motion = motion = Motion(
            Generator.NoGenerator if self.kind.sends_torques else Generator(self.kind),
            Controller.ExternalController if self.kind.sends_torques else tuning.controller,
            reply,
            LATEST,
            is_async=self.kind is Kind.POSITION,
            speed_caps=tuning.speeds,
            acceleration=tuning.acceleration,
            smoothing=tuning.smoothing,
            owner=self.robot.owner,
            goal=self.law.goal if self.kind is Kind.IMPEDANCE else None,
        )
        return motion

    def _request(self, command: Command) -> None:
        self.robot.request(command, None, lambda _: None)

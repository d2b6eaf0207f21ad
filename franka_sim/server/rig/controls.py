"""Named controls, such as `fr3_joint1.position` or `base.vx`: what `Rig.tick` and `franka-sim plant` take."""

import logging
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from numbers import Real
from typing import Any

from franka_sim._util.compiled.program import LEAVE, Program, Step, call, unless, when
from franka_sim._util.compiled.structs import Array, Switch, field
from franka_sim._util.compiled.timer import Timer, counting_down
from franka_sim._util.errors import IncidentError, ReflexError, SafetyStopError
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api.answers import Event
from franka_sim.api.control import Gains
from franka_sim.api.devices import SpineCommand
from franka_sim.api.errors import WrongState
from franka_sim.robot.description.robots import ArmDescription, BaseDescription
from franka_sim.robot.fci.enums import Command, Controller, RobotMode
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.tool import Tool
from franka_sim.server.rig.drivers import droid_law
from franka_sim.server.rig.drivers.ramps import BASE_SPEED, Tuning
from franka_sim.server.rig.drivers.set_points import Kind, SetPointDriver
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

_LIFT_ACCELERATION = 0.25  # m/s^2. The arms feel it as a force


@dataclass(frozen=True, slots=True)
class _Element:
    """One number of a robot's set-point, which needs a motion of that kind."""

    role: str
    kind: Kind
    index: int


@dataclass(frozen=True, slots=True)
class Control:
    """One named control: its range, and what takes its value. That is a function for a tool or the lift."""

    low: float
    high: float
    to: _Element | Callable[[float], None]


@dataclass(frozen=True, slots=True)
class _Plan:
    """All that setting some controls takes, looked up once for their names, because a caller may do so in each tick."""

    ranges: list[tuple[str, float, float]]
    motions: list[tuple[SetPointDriver, Kind]]
    elements: list[tuple[str, "memoryview[Any]", int]]
    setters: list[tuple[str, Callable[[float], None]]]


class Controls:
    """Checks named controls, hands them to each robot's set-point driver, tool and lift, and ticks the rig.

    Values are in SI units, but for a vacuum's mbar. It is every robot's FCI client, so all limits and reflexes apply.
    """

    REMEMBERED = ("_tunings",)

    def __init__(self, rig: SimulatedRig, tuning: Tuning | None = None, allow_incidents: bool = False) -> None:
        self._rig = rig
        self._tunings = dict.fromkeys(rig.robots, tuning or Tuning())
        self._controls: dict[str, Control] = {}
        self._tool_targets: dict[Tool, float] = {}
        self._height: float | None = None
        """The lift's set-point in m, until its move starts."""
        for driver in rig.set_points.values():
            driver.robot.connect(LATEST)
            driver.drop()
        for role, arm in rig.description.arms.items():
            self._add_arm(role, arm)
        if rig.description.base:
            self._add_base(rig.description.base)
        self._spellings = {each.lower(): name for name in self.names for each in (name, name.removesuffix(".position"))}
        self._plan_for = lru_cache(64)(self._plan)  # most callers give the same names in every call
        self._run = Timer()
        self._delayed: deque[tuple[int, Callable[[], None]]] = deque()
        """Commands that are on their way, in order, each with the value of `rig.elapsed` at which it arrives."""
        self._next_arrival = Timer()
        self._lift_is_due = Switch()
        """On when the lift may be free for the height that waits."""
        self._incidents: list[str] = []
        """The explanations of the incidents that have not been raised yet."""
        self._has_incidents = Switch()
        watches = rig.description.base and not allow_incidents
        if watches:
            rig.journal.listeners.append(self._hear)
        self._program = Program(
            when(field(self._lift_is_due, "on"), self._move_lift),
            rig.steps,
            counting_down(self._next_arrival, then=self._deliver),
            when(field(rig.diverged, "on"), self._raise_divergence),
            [_stopping_at_reflex(driver) for driver in rig.set_points.values()],
            [_stopping_at_droids_limits(rig.set_points[role]) for role in rig.description.arms],
            [self._stopping_for_safety(role) for role in rig.robots],
            when(field(self._has_incidents, "on"), self._raise_incidents) if watches else (),
            counting_down(self._run),
            unless(field(self._run, "left"), LEAVE),
            repeats=True,
        )

    @property
    def names(self) -> list[str]:
        return list(self._controls)

    def range_of(self, name: str) -> tuple[float, float]:
        control = self._controls[self.full_name(name)]
        return control.low, control.high

    def full_name(self, name: str) -> str:
        """The control that a user means. A joint's name alone means its position, and case does not matter."""
        if (typed := str(name).lower()) not in self._spellings:
            one_of("control", name, self._controls)
        return self._spellings[typed]

    def check(self, controls: Mapping[str, Any]) -> _Plan:
        """Raises Invalid if a control is bad. Returns the plan for setting them."""
        plan = self._plan_for(*controls)
        for name, low, high in plan.ranges:
            value = controls[name]
            # The test for Real is slow, so a float skips it.
            is_number = isinstance(value, float) or (isinstance(value, Real) and not isinstance(value, bool))
            if not (is_number and low <= value <= high):
                raise Invalid(name, f"it must be a number from {low:g} to {high:g}, in SI units; got {value!r}")
        return plan

    def set(self, controls: Mapping[str, Any]) -> None:
        """Sets controls, which hold until they are replaced. If one is bad, it raises Invalid and sets none."""
        plan = self.check(controls)
        for driver, kind in plan.motions:
            if driver.kind is not kind:
                self._driver(driver.robot.role, kind)
        for name, target, index in plan.elements:
            target[index] = controls[name]
        for name, setter in plan.setters:
            setter(controls[name])

    def aim(self, role: str, kind: Kind, target: Sequence[float] | Array) -> None:
        """Sets all of one robot's controls of a kind, unchecked."""
        self._driver(role, kind).aim(target)

    def after(self, ticks: int, command: Callable[[], None]) -> None:
        """Gives a command that many ticks from now, and after all that wait already. `clear` drops it."""
        if not self._delayed:
            self._next_arrival.left = ticks
        self._delayed.append((self._rig.elapsed + ticks, command))

    def set_gains(self, role: str, gains: Gains) -> None:
        """Sets the gains of DROID's controller for that arm. They act at once."""
        self._tunings[role] = replace(self._tunings[role], gains=gains)
        droid_law.configure(self._rig.set_points[role].law, gains, self._rig.description.arms[role].is_panda)

    def use(self, role: str, controller: Controller) -> None:
        """Chooses the controller that follows that arm's positions and velocities. A motion of those starts anew."""
        driver = self._rig.set_points[role]
        is_new = controller is not self._tunings[role].controller
        self._tunings[role] = replace(self._tunings[role], controller=controller)
        if is_new and (kind := driver.kind) and not kind.sends_torques:
            target = driver.target.copy()
            driver.drop()
            self.aim(role, kind, target)
        self._hold(role)

    def clear(self) -> None:
        """Drops all controls, after a reset, a restored snapshot or a divergence."""
        self._height = None
        self._tool_targets.clear()
        self._delayed.clear()
        self._next_arrival.left = 0
        self._incidents.clear()
        self._has_incidents.on = False
        for role, driver in self._rig.set_points.items():
            driver.drop()
            self._rig.safety[role].flags.is_news = False
            self._hold(role)

    def tick(self, ticks: int = 1) -> None:
        """Runs that many milliseconds. A reflex ends it at once, drops that robot's controls and raises ReflexError.

        An incident ends it too, unless those are allowed. It raises IncidentError, and all controls hold.
        """
        if ticks:
            self._run.left = ticks
            self._program()

    def _plan(self, *names: str) -> _Plan:
        plan = _Plan([], [], [], [])
        kinds: dict[SetPointDriver, Kind] = {}
        for name in names:
            control = self._controls[self.full_name(name)]
            plan.ranges.append((name, control.low, control.high))
            if not isinstance(to := control.to, _Element):
                plan.setters.append((name, to))
                continue
            driver = self._rig.set_points[to.role]
            if (kind := kinds.setdefault(driver, to.kind)) is not to.kind:
                problem = f"{to.role} is given {kind.name.lower()} too"
                raise Invalid(name, f"an arm takes one kind of control at a time, and {problem}")
            plan.elements.append((name, driver.target.data, to.index))
        plan.motions.extend(kinds.items())
        return plan

    def _driver(self, role: str, kind: Kind) -> SetPointDriver:
        """That robot's driver. For another kind of control it starts another motion, with a set-point at rest."""
        if (driver := self._rig.set_points[role]).kind is not kind:
            driver.begin(kind, self._tunings[role])
        return driver

    def _hold(self, role: str) -> None:
        """Cartesian impedance acts only in a motion, so under it an arm without controls is told to stay."""
        driver = self._rig.set_points[role]
        is_free = not driver.kind and driver.robot.mode is RobotMode.Idle
        if is_free and self._tunings[role].controller is Controller.CartesianImpedance:
            self._driver(role, Kind.POSITION)

    def _deliver(self) -> None:
        delayed = self._delayed
        while delayed and delayed[0][0] <= self._rig.elapsed:
            delayed.popleft()[1]()
        self._next_arrival.left = delayed[0][0] - self._rig.elapsed if delayed else 0

    def _raise_divergence(self) -> None:
        self._rig.diverged.on = False
        self.clear()
        raise ReflexError(f"reflex: {self._rig.divergence}")

    def _stopping_for_safety(self, role: str) -> Step:
        """A safety stop raises once. After it, so does any control of that robot, until the recovery."""
        flags = self._rig.safety[role].flags
        is_told_to_move = field(self._rig.set_points[role].progress, "has_set_point")
        stop = self._raise_safety_stops
        return [when(field(flags, "is_news"), stop), when(field(flags, "holds"), when(is_told_to_move, stop))]

    def _raise_safety_stops(self) -> None:
        explanations = []
        for role, safety in self._rig.safety.items():
            driver = self._rig.set_points[role]
            if safety.flags.is_news:
                explanations.append(f"{role}: {driver.robot.explanation}")
            elif safety.flags.holds and driver.kind:
                fix = "; see recover_safety" if safety.cause or safety.is_locked else ""
                explanations.append(f"{role}: {safety.reason}{fix}")
            else:
                continue
            safety.flags.is_news = False
            driver.drop()
        raise SafetyStopError("\n".join(explanations))

    def _hear(self, event: Event) -> None:
        if event["kind"] == "incident":
            self._incidents.append(f"{event['role']}: incident: {event['message']}")
            self._has_incidents.on = True

    def _raise_incidents(self) -> None:
        explanations = "\n".join(self._incidents)
        self._incidents.clear()
        self._has_incidents.on = False
        raise IncidentError(explanations)

    def _add_arm(self, role: str, arm: ArmDescription) -> None:
        for index, joint in enumerate(arm.joints[:7]):
            lower, upper, speed, effort = (joint.limits[name] for name in ("lower", "upper", "velocity", "effort"))
            bounds = {Kind.POSITION: (lower, upper), Kind.VELOCITY: (-speed, speed), Kind.TORQUE: (-effort, effort)}
            for kind, (low, high) in bounds.items():
                self._controls[f"{joint.name}.{kind.name.lower()}"] = Control(low, high, _Element(role, kind, index))
        for name, point in arm.tool.set_points.items() if arm.tool else ():
            setter = partial(self._set_tool, self._rig.tools[role], point.scale)
            self._controls[name] = Control(point.low, point.high, setter)

    def _add_base(self, base: BaseDescription) -> None:
        limits = self._rig.config.scene.limits.base
        speeds = {"vx": limits.speed, "vy": limits.speed, "wz": limits.angular_speed}
        for index, (name, speed) in enumerate(speeds.items()):
            most = min(BASE_SPEED, speed)
            self._controls[f"base.{name}"] = Control(-most, most, _Element(base.role, Kind.TWIST, index))
        travel = base.lift.limits
        self._controls[f"{base.lift.name}.position"] = Control(travel["lower"], travel["upper"], self._set_height)

    def _set_tool(self, tool: Tool, scale: float, value: float) -> None:
        if self._tool_targets.get(tool) != value:  # a repeated command would let go for a moment
            self._tool_targets[tool] = value
            tool.go_to(scale * float(value))

    def forget_tool(self, role: str) -> None:
        """Notes that this arm's tool has had a command from elsewhere, so that its next control is no repeat."""
        self._tool_targets.pop(self._rig.tools[role], None)

    def _set_height(self, height: float) -> None:
        self._height = float(height)
        self._lift_is_due.on = True

    def _move_lift(self) -> None:
        """Starts the move to the height that waits, unless a move is running. That one's end asks again."""
        lift = self._rig.lift
        base = self._rig.description.base
        assert lift and base
        self._lift_is_due.on = False
        if self._height is None or lift.busy:
            return
        move = {"position": self._height, "velocity": base.lift.limits["velocity"]}
        move["acceleration"] = move["deceleration"] = _LIFT_ACCELERATION
        self._height = None
        try:
            lift.command(SpineCommand.SWITCH_ON)
            lift.start({name: round(value * 1000) for name, value in move.items()}, self._end_lift_move)
        except WrongState as refusal:
            log.warning("spine: the move is refused: %s", refusal)

    def _end_lift_move(self, _: str) -> None:
        self._lift_is_due.on = self._height is not None


def _stopping_at_reflex(driver: SetPointDriver) -> Step:
    def stop() -> None:
        driver.drop()
        raise ReflexError(f"{driver.robot.role}: reflex: {driver.robot.explanation}")

    mode = field(driver.robot.state, "robot_mode")
    return when(field(driver.progress, "has_set_point"), when(mode, stop, equals=RobotMode.Reflex))


def _stopping_at_droids_limits(driver: SetPointDriver) -> Step:
    robot = driver.robot

    def stop() -> None:
        driver.drop()
        robot.request(Command.StopMove, None, lambda _: None)
        cause = droid_law.broken_limit(driver.law, robot.state)
        raise ReflexError(f"{robot.role}: DROID's controller has stopped: {cause}")

    check = call(droid_law.is_beyond_limits, driver.law, robot.state, then=stop)
    progress = driver.progress
    return when(field(progress, "has_motion"), when(field(progress, "kind"), check, equals=Kind.IMPEDANCE))

"""Named controls, such as `fr3_joint1.position` or `base.vx`: what `Rig.tick` and `franka-sim plant` take."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import NamedTuple

from franka_sim._util.compiled.program import LEAVE, Program, call, unless, when
from franka_sim._util.compiled.structs import Array, Struct, field, struct
from franka_sim._util.errors import ReflexError
from franka_sim._util.jit import kernel
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api.devices import SpineCommand
from franka_sim.api.errors import WrongState
from franka_sim.robot.description.robots import ArmDescription, BaseDescription
from franka_sim.robot.fci.enums import Controller, RobotMode
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.tool import Tool
from franka_sim.server.rig.drivers.ramps import BASE_SPEED, Tuning
from franka_sim.server.rig.drivers.set_points import Kind, SetPointDriver
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

_LONGEST_RUN = 500  # ticks in one compiled call. Python sees Ctrl-C only between calls
_LIFT_ACCELERATION = 0.25  # m/s^2. The arms feel it as a force


class Control(NamedTuple):
    """One named control: its range, and the function that sets it."""

    name: str
    low: float
    high: float
    set: Callable[[float], None]
    role: str = ""
    kind: Kind | None = None
    """With `role`, the robot and the kind of its motion. A tool's or the lift's control has neither."""


@struct
class _Run(Struct):
    ticks_left: int
    lift_is_due: bool
    """Whether the lift may be free for a height that waits."""


@kernel
def _count_down(run: _Run) -> None:
    run.ticks_left -= 1


class Controls:
    """Checks named controls, hands them to each robot's set-point driver, tool and lift, and ticks the rig.

    Values are in SI units, but for a vacuum's mbar. It is every robot's FCI client, so all limits and reflexes apply.
    """

    REMEMBERED = ("_tunings",)

    def __init__(self, rig: SimulatedRig, tuning: Tuning | None = None) -> None:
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
        self._spellings = {
            spelling: control
            for name, control in self._controls.items()
            for each in (name, name.removesuffix(".position"))
            for spelling in (each, each.lower())
        }
        self._run = run = _Run()
        reflexes = [
            when(
                field(driver.progress, "has_set_point"),
                when(field(driver.robot.state, "robot_mode"), partial(_raise_reflex, driver), equals=RobotMode.Reflex),
            )
            for driver in rig.set_points.values()
        ]
        self._program = Program(
            when(field(run, "lift_is_due"), self._move_lift),
            rig.steps,
            when(field(rig.diverged, "on"), self._raise_divergence),
            reflexes,
            call(_count_down, run),
            unless(field(run, "ticks_left"), LEAVE),
            repeats=True,
        )

    @property
    def names(self) -> list[str]:
        return list(self._controls)

    def range_of(self, name: str) -> tuple[float, float]:
        control = self.find(name)
        return control.low, control.high

    def find(self, name: str) -> Control:
        """The control that a user means. A joint's name alone means its position, and case does not matter."""
        if (typed := str(name).lower()) not in self._spellings:
            one_of("control", name, self._controls)
        return self._spellings[typed]

    def check(self, controls: Mapping[str, object]) -> list[tuple[Control, float]]:
        """Returns each control with its value, or raises Invalid."""
        checked = []
        kinds: dict[str, Kind] = {}
        for given, value in controls.items():
            _, low, high, _, role, kind = control = self._spellings.get(given) or self.find(given)
            # The test for Real is slow, so a float skips it.
            is_number = isinstance(value, float) or (isinstance(value, Real) and not isinstance(value, bool))
            if not (is_number and low <= value <= high):  # type: ignore[operator]
                raise Invalid(given, f"it must be a number from {low:g} to {high:g}, in SI units; got {value!r}")
            if kind and kinds.setdefault(role, kind) is not kind:
                other = kinds[role].name.lower()
                raise Invalid(given, f"an arm takes one kind of control at a time, and {role} is given {other} too")
            checked.append((control, float(value)))  # type: ignore[arg-type]
        return checked

    def set(self, controls: Mapping[str, object]) -> None:
        """Sets controls, which hold until they are replaced. If one is bad, it raises Invalid and sets none."""
        for control, value in self.check(controls):
            control.set(value)

    def aim(self, role: str, kind: Kind, target: Sequence[float] | Array) -> None:
        """Sets all of one robot's controls of a kind, unchecked."""
        if (driver := self._rig.set_points[role]).kind is not kind:
            driver.begin(kind, self._tunings[role])
        driver.aim(target)

    def use(self, role: str, controller: Controller) -> None:
        """Chooses the controller that follows that arm's positions and velocities. A motion of those starts anew."""
        driver, tuning = self._rig.set_points[role], self._tunings[role]
        self._tunings[role] = replace(tuning, controller=controller)
        if controller is not tuning.controller and (kind := driver.kind) and kind is not Kind.TORQUE:
            target = driver.target.copy()
            driver.drop()
            self.aim(role, kind, target)
        self._hold(role)

    def clear(self) -> None:
        """Drops all controls, after a reset, a restored snapshot or a divergence."""
        self._height = None
        self._tool_targets.clear()
        for role, driver in self._rig.set_points.items():
            driver.drop()
            self._hold(role)

    def tick(self, ticks: int = 1) -> None:
        """Runs that many milliseconds. A reflex ends it at once, drops that robot's controls and raises ReflexError."""
        while ticks > 0:
            self._run.ticks_left = ticks if ticks < _LONGEST_RUN else _LONGEST_RUN
            self._program()
            ticks -= _LONGEST_RUN

    def _hold(self, role: str) -> None:
        """Cartesian impedance acts only in a motion, so under it an arm without controls is told to stay."""
        driver, tuning = self._rig.set_points[role], self._tunings[role]
        is_free = not driver.kind and driver.robot.mode is RobotMode.Idle
        if is_free and tuning.controller is Controller.CartesianImpedance:
            driver.begin(Kind.POSITION, tuning)

    def _raise_divergence(self) -> None:
        self._rig.diverged.on = False
        self.clear()
        raise ReflexError(f"reflex: {self._rig.divergence}")

    def _add(self, control: Control) -> None:
        self._controls[control.name] = control

    def _add_arm(self, role: str, arm: ArmDescription) -> None:
        for index, joint in enumerate(arm.joints[:7]):
            lower, upper, speed, effort = (joint.limits[name] for name in ("lower", "upper", "velocity", "effort"))
            bounds = {Kind.POSITION: (lower, upper), Kind.VELOCITY: (-speed, speed), Kind.TORQUE: (-effort, effort)}
            for kind, (low, high) in bounds.items():
                self._add_motion(f"{joint.name}.{kind.name.lower()}", low, high, role, kind, index)
        for name, point in arm.tool.set_points.items() if arm.tool else ():
            self._add(Control(name, point.low, point.high, partial(self._set_tool, self._rig.tools[role], point.scale)))

    def _add_base(self, base: BaseDescription) -> None:
        limits, lift = self._rig.config.scene.limits.base, base.lift
        for index, (name, most) in enumerate(
            {"vx": limits.speed, "vy": limits.speed, "wz": limits.angular_speed}.items()
        ):
            speed = min(BASE_SPEED, most)
            self._add_motion(f"base.{name}", -speed, speed, base.role, Kind.TWIST, index)
        self._add(Control(f"{lift.name}.position", lift.limits["lower"], lift.limits["upper"], self._set_height))

    def _add_motion(self, name: str, low: float, high: float, role: str, kind: Kind, index: int) -> None:
        driver = self._rig.set_points[role]

        def set_element(value: float) -> None:
            if driver.kind is not kind:  # another kind starts another motion, in which the other elements are at rest
                driver.begin(kind, self._tunings[role])
            driver.target[index] = value

        self._add(Control(name, low, high, set_element, role, kind))

    def _set_tool(self, tool: Tool, scale: float, value: float) -> None:
        if self._tool_targets.get(tool) != value:  # a repeated command would let go for a moment
            self._tool_targets[tool] = value
            tool.go_to(scale * value)

    def _set_height(self, height: float) -> None:
        self._height = height
        self._run.lift_is_due = True

    def _move_lift(self) -> None:
        """Starts the move to the height that waits, unless a move is running. That one's end asks again."""
        lift, base = self._rig.lift, self._rig.description.base
        assert lift and base
        self._run.lift_is_due = False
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
        self._run.lift_is_due = True


def _raise_reflex(driver: SetPointDriver) -> None:
    driver.drop()
    raise ReflexError(f"{driver.robot.role}: reflex: {driver.robot.explanation}")

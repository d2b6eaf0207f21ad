"""Named controls, such as `fr3_joint1.position` or `base.vx`: what `Rig.tick` and `franka-sim plant` take."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real

from franka_sim._util.errors import ReflexError
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api.devices import SpineCommand
from franka_sim.api.errors import WrongState
from franka_sim.robot.description.robots import ArmDescription, BaseDescription
from franka_sim.robot.fci.enums import RobotMode
from franka_sim.robot.firmware.mobile.spine import Lift
from franka_sim.robot.firmware.tool import Tool
from franka_sim.server.rig.drivers import ramps, twists
from franka_sim.server.rig.drivers.set_points import SetPointDriver
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

_RAMPS: dict[str, type[ramps.ClippedRamp]] = {
    "position": ramps.AsyncPositions,
    "velocity": ramps.ClippedVelocities,
    "torque": ramps.ClippedTorques,
    "twist": twists.ClippedTwist,
}
"""By the kind of control."""


@dataclass(frozen=True)
class _Control:
    set: Callable[[float], None]
    low: float
    high: float
    motion: tuple[str, str] | None = None
    """The role and the kind of control, unless it is a tool's or the lift's."""


class Controls:
    """Checks named controls, hands them to each robot's set-point driver, tool and lift, and ticks the rig.

    Values are in SI units, but for a vacuum's mbar. It is every robot's FCI client, so all limits and reflexes apply.
    """

    def __init__(self, rig: SimulatedRig) -> None:
        self._rig = rig
        self._drivers = {role: SetPointDriver(robot) for role, robot in rig.robots.items()}
        self._controls: dict[str, _Control] = {}
        self._tool_targets: dict[Tool, float] = {}
        self._height: float | None = None
        """The lift's set-point, until its move starts."""
        for role, arm in rig.description.arms.items():
            self._add_arm(role, arm)
        if rig.description.base:
            self._add_base(rig.description.base)
        self._spellings = {
            each.lower(): name for name in self._controls for each in (name, name.removesuffix(".position"))
        }

    @property
    def names(self) -> list[str]:
        return list(self._controls)

    def range_of(self, name: str) -> tuple[float, float]:
        return self._controls[name].low, self._controls[name].high

    def full_name(self, name: str) -> str:
        """The control that a user means. A joint's name alone means its position, and case does not matter."""
        if (typed := str(name).lower()) not in self._spellings:
            one_of("control", name, self._controls)
        return self._spellings[typed]

    def check(self, controls: Mapping[str, object]) -> dict[str, float]:
        """Returns the controls by their full names, or raises Invalid."""
        checked: dict[str, float] = {}
        kinds: dict[str, str] = {}
        for given, value in controls.items():
            name = self.full_name(given)
            control = self._controls[name]
            low, high = control.low, control.high
            if isinstance(value, bool) or not isinstance(value, Real) or value < low or not value <= high:
                raise Invalid(given, f"it must be a number from {low:g} to {high:g}, in SI units; got {value!r}")
            role, kind = control.motion or (name, "")
            if kinds.setdefault(role, kind) != kind:
                raise Invalid(
                    given, f"an arm takes one kind of control at a time, and {role} is given {kinds[role]} too"
                )
            checked[name] = float(value)
        return checked

    def set(self, controls: Mapping[str, object]) -> None:
        """Sets controls, which hold until they are replaced. If one is bad, it raises Invalid and sets none."""
        for name, value in self.check(controls).items():
            self._controls[name].set(value)

    def clear(self) -> None:
        """Drops all controls, after a reset."""
        self._height = None
        self._tool_targets.clear()
        for driver in self._drivers.values():
            driver.drop()

    def tick(self) -> None:
        """Runs 1 ms. A reflex drops that robot's controls, and raises ReflexError."""
        rig, drivers = self._rig, self._drivers.values()
        for driver in drivers:
            driver.command()
        if self._height is not None and (lift := rig.lift) and not lift.busy:
            self._move_lift(lift, self._height)
        divergences = rig.divergences
        rig.tick()
        if rig.divergences != divergences:
            self.clear()
            raise ReflexError(f"reflex: {rig.divergence}")
        for driver in drivers:
            if driver.ramp and driver.robot.mode is RobotMode.Reflex:
                driver.drop()
                raise ReflexError(f"{driver.robot.role}: reflex: {driver.robot.explanation}")

    def _add_arm(self, role: str, arm: ArmDescription) -> None:
        for index, joint in enumerate(arm.joints[:7]):
            lower, upper, speed, effort = (joint.limits[name] for name in ("lower", "upper", "velocity", "effort"))
            bounds = {"position": (lower, upper), "velocity": (-speed, speed), "torque": (-effort, effort)}
            for kind, (low, high) in bounds.items():
                self._add_motion(f"{joint.name}.{kind}", role, kind, index, low, high)
        for name, point in arm.tool.set_points.items() if arm.tool else ():
            setter = partial(self._set_tool, self._rig.tools[role], point.scale)
            self._controls[name] = _Control(setter, point.low, point.high)

    def _add_base(self, base: BaseDescription) -> None:
        limits, lift = self._rig.config.scene.limits.base, base.lift
        for name, index, most in (("vx", 0, limits.speed), ("vy", 1, limits.speed), ("wz", 5, limits.angular_speed)):
            speed = min(twists.BASE_SPEED, most)
            self._add_motion(f"base.{name}", base.role, "twist", index, -speed, speed)
        self._controls[f"{lift.name}.position"] = _Control(self._set_height, lift.limits["lower"], lift.limits["upper"])

    def _add_motion(self, name: str, role: str, kind: str, index: int, low: float, high: float) -> None:
        setter = partial(_set_element, self._drivers[role], _RAMPS[kind], index)
        self._controls[name] = _Control(setter, low, high, (role, kind))

    def _set_tool(self, tool: Tool, scale: float, value: float) -> None:
        if self._tool_targets.get(tool) != value:  # a repeated command would let go for a moment
            self._tool_targets[tool] = value
            tool.go_to(scale * value)

    def _set_height(self, height: float) -> None:
        self._height = height

    def _move_lift(self, lift: Lift, height: float) -> None:
        assert self._rig.description.base
        speed, ramp = self._rig.description.base.lift.limits["velocity"], twists.GENTLE_ACCELERATION
        move = {"position": height, "velocity": speed, "acceleration": ramp, "deceleration": ramp}
        try:
            lift.command(SpineCommand.SWITCH_ON)
            lift.start({name: round(value * 1000) for name, value in move.items()}, lambda _: None)
        except WrongState as refusal:
            log.warning("spine: the move is refused: %s", refusal)
        self._height = None


def _set_element(driver: SetPointDriver, kind: type[ramps.ClippedRamp], index: int, value: float) -> None:
    """Another kind of control starts another motion, in which the other elements are at rest."""
    ramp = driver.ramp
    if not isinstance(ramp, kind):
        driver.switch(ramp := kind(driver.robot))
    ramp.target[index] = value

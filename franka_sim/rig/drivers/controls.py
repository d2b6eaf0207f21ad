"""Turns named set-points into the commands that a careful client would send, so every limit and reflex applies."""

import math
from collections.abc import Callable, Mapping
from numbers import Real

import numpy as np

from franka_sim._util.errors import ReflexError
from franka_sim._util.jit import Array
from franka_sim._util.schema import Invalid, one_of
from franka_sim.fci.enums import Command, Controller, Generator, RobotMode
from franka_sim.fci.robot import DT
from franka_sim.firmware.arm.generators import ASYNC_ACCELERATION
from franka_sim.firmware.mobile.spine import Lift
from franka_sim.firmware.motion import Phase
from franka_sim.firmware.tools.tool import Tool
from franka_sim.firmware.tools.vacuum import DEEPEST
from franka_sim.rig.drivers.local_client import LocalClient
from franka_sim.rig.drivers.pilots import BASE_SPEED
from franka_sim.rig.rig import SimulatedRig

_MARGIN = 0.99  # of a rate limit
_RAMP = 0.25  # m/s^2 and rad/s^2 of the base and the lift, which the arms feel as forces
# For each kind of control: the motion, its command's field and that field's echo, and the largest step in a tick.
_KINDS = {
    "position": (Generator.JointPosition, "q_c", "q_d", math.inf),
    "velocity": (Generator.JointVelocity, "dq_c", "dq_d", _MARGIN * ASYNC_ACCELERATION * DT),
    "torque": (Generator.NoGenerator, "tau_J_d", "tau_J_d", _MARGIN * 1000 * DT),
    "twist": (Generator.CartesianVelocity, "O_dP_EE_c", "O_dP_EE_c", _RAMP * DT),
}


class _Pilot:
    """Keeps one robot in the motion that its set-points ask for."""

    def __init__(self, rig: SimulatedRig, role: str) -> None:
        self.client = LocalClient(rig, role)
        self.kind: str | None = None
        self._target: Array = np.zeros(0)
        self._recovers = False
        base = rig.config.scene.limits.base
        self._base_step = _MARGIN * min(base.acceleration / math.sqrt(2), base.angular_acceleration) * DT

    def aim(self, kind: str, index: int, value: float) -> None:
        robot = self.client.robot
        if kind != self.kind:
            self.client.send(Command.StopMove)
            self.kind, self._recovers = kind, True
            self._target = (
                robot.state["q"].copy() if kind == "position" else np.zeros_like(robot.state[_KINDS[kind][2]])
            )
        self._target[index] = value

    def before_step(self) -> None:
        if self.kind is None:
            return
        client, robot = self.client, self.client.robot
        generator, field, echo, step = _KINDS[self.kind]
        if self.kind == "twist":
            step = min(step, self._base_step)
        if robot.mode is RobotMode.Reflex and self._recovers:
            client.send(Command.AutomaticErrorRecovery)
        robot.settle()
        if robot.motion is None and robot.mode is RobotMode.Idle:
            controller = Controller.ExternalController if self.kind == "torque" else Controller.JointImpedance
            client.ask_to_move(generator, controller, use_async_motion_generator=self.kind == "position")
            robot.settle()
        if robot.motion and robot.motion.phase in (Phase.OPEN, Phase.RUNNING):
            last, self._recovers = robot.state[echo], False
            client.write(**{field: np.clip(self._target, last - step, last + step)})

    def after_step(self) -> None:
        robot = self.client.robot
        if self.kind and robot.mode is RobotMode.Reflex:
            self.kind = None
            raise ReflexError(f"{robot.role}: reflex: {robot.explanation}")


class Controls:
    def __init__(self, rig: SimulatedRig) -> None:
        self._rig = rig
        self._pilots = {role: _Pilot(rig, role) for role in rig.robots}
        self._setters: dict[str, tuple[Callable[[float], None], float, float]] = {}
        self._motions: dict[str, tuple[str, str]] = {}
        self._tool_targets: dict[Tool, float] = {}
        self._height: float | None = None
        for role, arm in rig.description.arms.items():
            for index, joint in enumerate(arm.joints[:7]):
                lower, upper, speed, effort = (joint.limits[name] for name in ("lower", "upper", "velocity", "effort"))
                for kind, bounds in (
                    ("position", (lower, upper)),
                    ("velocity", (-speed, speed)),
                    ("torque", (-effort, effort)),
                ):
                    self._add_motion(f"{joint.name}.{kind}", role, kind, index, bounds)
            for finger in arm.fingers:
                self._setters[f"{finger.name}.position"] = (self._tool(role, 2), 0, finger.limits["upper"])
            if arm.cup:
                self._setters[f"{role}.vacuum"] = (self._tool(role, 1), 0, DEEPEST)
        if base := rig.description.base:
            limits = rig.config.scene.limits.base
            for name, index, most in (
                ("vx", 0, limits.speed),
                ("vy", 1, limits.speed),
                ("wz", 5, limits.angular_speed),
            ):
                speed = min(BASE_SPEED, most)
                self._add_motion(f"base.{name}", "base", "twist", index, (-speed, speed))
            self._setters[f"{base.lift.name}.position"] = (
                self._raise,
                base.lift.limits["lower"],
                base.lift.limits["upper"],
            )
        self._spellings = {
            each.lower(): name for name in self._setters for each in (name, name.removesuffix(".position"))
        }

    @property
    def names(self) -> list[str]:
        return list(self._setters)

    def full_name(self, name: str) -> str:
        """A joint's name alone means its position. Case does not matter."""
        if (typed := str(name).lower()) not in self._spellings:
            one_of("control", name, self._setters)
        return self._spellings[typed]

    def check(self, controls: Mapping[str, float]) -> dict[str, float]:
        checked: dict[str, float] = {}
        kinds: dict[str, str] = {}
        for given, value in controls.items():
            name = self.full_name(given)
            _, low, high = self._setters[name]
            if isinstance(value, bool) or not isinstance(value, Real) or not low <= value <= high:
                raise Invalid(given, f"it must be a number from {low:g} to {high:g}, in SI units; got {value!r}")
            role, kind = self._motions.get(name, (name, ""))
            if kinds.setdefault(role, kind) != kind:
                raise Invalid(
                    given, f"an arm takes one kind of control at a time, and {role} is given {kinds[role]} too"
                )
            checked[name] = float(value)
        return checked

    def set(self, controls: Mapping[str, float]) -> None:
        """They hold until replaced. If one is bad, none is taken."""
        for name, value in self.check(controls).items():
            self._setters[name][0](value)

    def clear(self) -> None:
        self._height = None
        self._tool_targets.clear()
        for pilot in self._pilots.values():
            pilot.kind = None

    def tick(self) -> None:
        for pilot in self._pilots.values():
            pilot.before_step()
        if self._height is not None and (lift := self._rig.lift) and not lift.busy:
            self._move_lift(lift, self._height)
        divergences = self._rig.divergences
        self._rig.tick()
        if self._rig.divergences != divergences:
            self.clear()
            raise ReflexError(f"reflex: {self._rig.divergence}")
        for pilot in self._pilots.values():
            pilot.after_step()

    def _add_motion(self, name: str, role: str, kind: str, index: int, bounds: tuple[float, float]) -> None:
        self._motions[name] = (role, kind)
        self._setters[name] = (lambda value: self._pilots[role].aim(kind, index, value), *bounds)

    def _tool(self, role: str, scale: float) -> Callable[[float], None]:
        def set_point(value: float) -> None:
            tool = self._rig.tools[role]
            if self._tool_targets.get(tool) != value:  # a repeated command would let go for a moment
                self._tool_targets[tool] = value
                tool.go_to(scale * value)

        return set_point

    def _raise(self, height: float) -> None:
        self._height = height

    def _move_lift(self, lift: Lift, height: float) -> None:
        assert self._rig.description.base
        speed = self._rig.description.base.lift.limits["velocity"]
        move = {"position": height, "velocity": speed, "acceleration": _RAMP, "deceleration": _RAMP}
        lift.call("spine:switch-on", None, lambda _: None)
        lift.call("motion-mm:start", {name: round(value * 1000) for name, value in move.items()}, lambda _: None)
        self._height = None

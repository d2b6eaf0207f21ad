"""The lift's drive: its CiA 402 states and its ramps."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum

from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Array, Struct, field, struct
from franka_sim._util.jit import kernel
from franka_sim._util.spatial import clamp
from franka_sim.api.devices import SpineCommand
from franka_sim.api.errors import BadValue, WrongState
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.mobile.limits import LiftLimits
from franka_sim.robot.joints import Joints

log = logging.getLogger(__name__)

# Our choices.
_GOAL_ACCELERATION = 0.5  # m/s^2
_FOLLOWING_ERROR = 0.01  # m
_STIFFNESS, _DAMPING, _MOST_FORCE = 2e6, 2e4, 1000.0
_MOVE_FIELDS = ("position", "velocity", "acceleration", "deceleration")


class SpineState(Enum):
    SwitchedOff = "SwitchedOff"
    SwitchedOn = "SwitchedOn"
    QuickStopActive = "QuickStopActive"
    Fault = "Fault"


@dataclass
class _Move:
    """A trapezoid of speed, in SI units."""

    start: float
    target: float
    velocity: float
    acceleration: float
    deceleration: float
    on_end: Callable[[str], None]
    elapsed: float = 0.0

    def advance(self) -> tuple[float, bool]:
        """The next position, and whether it is the last."""
        self.elapsed += DT
        distance, ramps = abs(self.target - self.start), 1 / self.acceleration + 1 / self.deceleration
        peak = min(self.velocity, math.sqrt(2 * distance / ramps))
        left = distance / peak + peak * ramps / 2 - self.elapsed if distance else 0.0
        if left <= 0:
            return self.target, True
        if self.elapsed < peak / self.acceleration:
            covered = self.acceleration * self.elapsed**2 / 2
        elif left < peak / self.deceleration:
            covered = distance - self.deceleration * left**2 / 2
        else:
            covered = peak * (self.elapsed - peak / self.acceleration / 2)
        return self.start + math.copysign(covered, self.target - self.start), False


class Spine:
    """The spine's drive alone, whose `position` is its set-point in m. `Lift` adds the carriage."""

    def __init__(
        self,
        lower: float,
        upper: float,
        speed: float,
        position: float = 0.0,
        acceleration: float = LiftLimits.acceleration,
    ) -> None:
        """A move that asks for more speed or acceleration is slowed."""
        self.state = SpineState.SwitchedOff
        self.position, self.velocity = position, 0.0
        self.limits = (round(lower * 1000), round(upper * 1000))
        """Of the position, in mm."""
        self._speed, self._acceleration = speed, acceleration
        self._move: _Move | None = None
        self._stopped_by = ""

    @property
    def busy(self) -> bool:
        return self._move is not None or self.state is SpineState.QuickStopActive

    def command(self, command: SpineCommand) -> None:
        faulted = self.state is SpineState.Fault
        match command:
            case SpineCommand.SWITCH_ON:
                if faulted or self.state is SpineState.QuickStopActive:
                    fix = "POST spine:fault-reset first" if faulted else "wait for SwitchedOff"
                    raise WrongState("WrongState", f"the spine is {self.state.value}; {fix}")
                self.state = SpineState.SwitchedOn
            case SpineCommand.SWITCH_OFF if not faulted:
                self.state = SpineState.SwitchedOff
                self._stop("SwitchedOff")
            case SpineCommand.FAULT_RESET if faulted:
                self.state = SpineState.SwitchedOff
            case SpineCommand.QUICK_STOP if not faulted:
                self.state = SpineState.QuickStopActive
                self._stop("QuickStop")

    def start(self, move: Mapping[str, object], on_end: Callable[[str], None]) -> None:
        """Starts a move, whose four fields are in whole mm, mm/s and mm/s^2. `on_end` is told how it has ended."""
        target, *asked = (self._checked(name, move.get(name)) / 1000 for name in _MOVE_FIELDS)
        if self.state is not SpineState.SwitchedOn:
            raise WrongState("WrongState", f"the spine is {self.state.value}; a move needs SwitchedOn")
        if self._move:
            raise WrongState("Busy", "the spine is moving; wait for that move, or POST motion:quick-stop")
        velocity, acceleration, deceleration = map(min, asked, (self._speed, self._acceleration, self._acceleration))
        if asked != [velocity, acceleration, deceleration]:
            log.warning(
                "spine: this move is slowed to %g mm/s and %g mm/s^2", self._speed * 1000, self._acceleration * 1000
            )
        self._move = _Move(self.position, target, velocity, acceleration, deceleration, on_end)

    def tick(self) -> None:
        move = self._move
        if move is None:
            if self.state is SpineState.QuickStopActive:
                self.state = SpineState.SwitchedOff
            return
        if self._stopped_by:
            step = self._acceleration * DT
            self.velocity -= max(-step, min(step, self.velocity))
            self.position += self.velocity * DT
            done = self.velocity == 0
        else:
            position, done = move.advance()
            self.position, self.velocity = position, 0.0 if done else (position - self.position) / DT
        if done:
            self._end(self._stopped_by or "Finished")

    def millimetres(self) -> int:
        return round(self.position * 1000)

    def _end(self, reason: str) -> None:
        move, self._move, self._stopped_by = self._move, None, ""
        if self.state is SpineState.QuickStopActive:
            self.state = SpineState.SwitchedOff
        if move:
            log.info(
                "spine: move to %.0f mm ended with %s at %.0f mm", move.target * 1000, reason, self.position * 1000
            )
            move.on_end(reason)

    def _stop(self, reason: str) -> None:
        if self._move:
            self._stopped_by = reason

    def _checked(self, name: str, value: object) -> float:
        least, most = self.limits if name == "position" else (1, 10**9)
        if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most or value % 1:
            wanted = f"from {least} to {most} mm" if name == "position" else "above 0, in mm/s or mm/s^2"
            fix = "; a scene's limits.lift sets that range" if name == "position" else ""
            raise BadValue(f"{name} must be a whole number {wanted}, not {value!r}{fix}")
        return value


@struct
class _Servo(Struct):
    position: float
    velocity: float
    lag: float
    weight: float
    is_awake: bool
    """Whether the set-point may change."""


@kernel
def _note_lag(servo: _Servo, q: Array) -> None:
    servo.lag = servo.position - q[0]


@kernel
def _hold(servo: _Servo, dq: Array, tau: Array) -> None:
    force = _STIFFNESS * servo.lag + _DAMPING * (servo.velocity - dq[0])
    tau[0] = servo.weight + clamp(force, -_MOST_FORCE, _MOST_FORCE)


class Lift(Spine):
    """The drive with its carriage. Switched off, its brake holds it just as the servo does."""

    REMEMBERED = ("state", "position", "_reported")

    def __init__(
        self, lower: float, upper: float, speed: float, acceleration: float, weight: float, joint: Joints
    ) -> None:
        self._servo, self._joint = _Servo(weight=weight), joint
        super().__init__(lower, upper, speed, acceleration=acceleration)
        self._reported = 0
        self._goal: float | None = None
        self._goal_is_too_high = False

    @property
    def position(self) -> float:
        return self._servo.position

    @position.setter
    def position(self, position: float) -> None:
        self._servo.position = position

    @property
    def velocity(self) -> float:
        return self._servo.velocity

    @velocity.setter
    def velocity(self, velocity: float) -> None:
        self._servo.velocity = velocity

    @property
    def busy(self) -> bool:
        return super().busy or self._goal is not None

    def command(self, command: SpineCommand) -> None:
        self._servo.is_awake = True
        super().command(command)

    def start(self, move: Mapping[str, object], on_end: Callable[[str], None]) -> None:
        self._servo.is_awake = True
        super().start(move, on_end)

    def head_for(self, height: float) -> None:
        """For ROS and teleoperation, whose goal may change at any moment. It switches the drive on."""
        self._servo.is_awake = True
        was_too_high, self._goal_is_too_high = self._goal_is_too_high, height * 1000 > self.limits[1] + 1
        if self._goal_is_too_high and not was_too_high:
            log.warning("spine: it stops at %d mm, below its goal; a scene's limits.lift sets that", self.limits[1])
        if self._move is None and self.state in (SpineState.SwitchedOff, SpineState.SwitchedOn):
            self.state, self._goal = (
                SpineState.SwitchedOn,
                min(max(height, self.limits[0] / 1000), self.limits[1] / 1000),
            )

    @property
    def height(self) -> float:
        return self._joint.q.item()

    def telemetry(self) -> tuple[float, float, float]:
        """The height, the force, and the height that it is going to."""
        return (
            self.height,
            self._joint.tau.item(),
            self._move.target if self._move else self.position if self._goal is None else self._goal,
        )

    def adopt(self) -> None:
        self.position = self.height
        self._reported = round(self.position * 1000)

    def interrupt(self) -> None:
        self.velocity, self._goal, self._servo.is_awake = 0.0, None, True
        self._end("SwitchedOff")

    def fault(self, cause: str) -> None:
        log.warning("spine: Fault: %s", cause)
        self.state, self.position, self.velocity = SpineState.Fault, self._joint.q.item(), 0.0
        self._end("Fault")

    def before_step(self) -> Step:
        servo, joint = self._servo, self._joint
        moving = when(field(servo, "is_awake"), self._move_on)
        return [call(_note_lag, servo, joint.q), moving, call(_hold, servo, joint.dq, joint.tau)]

    def _move_on(self) -> None:
        lag = self._servo.lag
        if (self._move or self._goal is not None) and abs(lag) > _FOLLOWING_ERROR:
            self.fault(f"the carriage is blocked, {lag * 1000:.0f} mm from its setpoint")
        self.tick()
        if self._goal is not None:
            self._approach(self._goal)
        self._servo.is_awake = self.busy

    def _approach(self, goal: float) -> None:
        ramp = min(_GOAL_ACCELERATION, self._acceleration)
        gap, step = (goal - self.position) * (self.state is SpineState.SwitchedOn), ramp * DT
        wanted = math.copysign(min(self._speed, math.sqrt(ramp * abs(gap)), abs(gap) / DT), gap)
        self.velocity += max(-step, min(step, wanted - self.velocity))
        self.position += self.velocity * DT
        if self._move or (abs(gap) < 1e-7 and abs(self.velocity) <= step):
            self._goal, self.velocity = None, 0.0

    def millimetres(self) -> int:
        # With hysteresis: old clients wait for four equal readings, and a stop can end between two values.
        measured = self._joint.q.item() * 1000
        if self._move or abs(measured - self._reported) > 0.7:
            self._reported = round(measured)
        return self._reported

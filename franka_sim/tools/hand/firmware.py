"""The Franka Hand: a speed-controlled, force-limited drive on two geared fingers."""

import logging
import math
from collections.abc import Callable, Generator
from enum import IntEnum

from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Struct, field, struct
from franka_sim._util.jit import Array, kernel
from franka_sim._util.joints import Joints
from franka_sim._util.spatial import clamp
from franka_sim.fci.gripper import GripperCommand, GripperStatus
from franka_sim.fci.robot import DT
from franka_sim.firmware.motion import Fields
from franka_sim.tools.fci_tool import Action, FciTool

log = logging.getLogger(__name__)

MOST_SPEED = 0.1  # m/s of the width: 50 mm/s a finger, from the data sheet
MOST_FORCE = 140.0  # N, likewise
# Reported.
LEAST_FORCE = 30.0  # N
_LETS_GO_AFTER = 1000  # ticks from a failed grasp
STALL = 100_000  # ticks for which a blocked move keeps pushing
# Our choices.
CLOSED = 0.002  # m; a set-point up to this is a grasp, because only a grasp keeps pressing
_SET_POINT_FORCE = 40.0  # N
_BACKLASH = 5e-4  # m by which the fingers give when they stop pressing
_TRAVEL_FORCE = 40.0  # N with which homing and a move push
_HOLDING_FORCE = 100.0
_TEMPERATURE = 30  # degrees Celsius; heat is not simulated
_HOMING_SPEED = 0.05
_ARRIVED = 2e-4  # m
_SETTLING = 7  # ticks in which the fingers come to rest, after an overshoot of 0.1 mm at full speed
_STALLED, _STALL_TICKS = 1e-4, 50  # less progress than this, in m, in that many ticks at full force
_STIFFNESS, _DAMPING = 1e5, 300.0  # per metre of width, on each finger


@struct
class _Servo(Struct):
    setpoint: float
    speed: float
    force: float
    sense: float
    object: float
    lets_go_in: int


@kernel
def _press(servo: _Servo, q: Array, dq: Array, tau: Array) -> None:
    # The fingers rest on an imaginary object, or on each other, by the setpoint going no further.
    setpoint, speed = (servo.setpoint, servo.speed) if servo.setpoint > servo.object else (servo.object, 0.0)
    force = _STIFFNESS * (setpoint - (q[0] + servo.sense * q[1])) + _DAMPING * (speed - 2 * dq[0])
    tau[0] = force = clamp(force, -servo.force, servo.force)
    tau[1] = servo.sense * force


class Hand(FciTool):
    """Its commands are libfranka's homing, move, grasp and stop. Widths are in m, between the fingers.

    The fingers follow a set-point through a stiff spring whose force is capped, so they stall on an object.
    """

    REMEMBERED = ("max_width", "_servo", "_goal", "_grasp_window")
    can_home = True

    def __init__(self, role: str, fingers: Joints, sense: float, max_width: float, object_width: float | None) -> None:
        """`sense` is -1 if the second finger opens backwards. `object_width` is that of an imaginary object."""
        super().__init__(f"{role} hand")
        self.max_width = self._travel = max_width
        self._fingers, self._goal = fingers, max_width
        self._servo = _Servo(setpoint=max_width, force=_HOLDING_FORCE, sense=sense, object=object_width or 0.0)
        self._grasp_window: tuple[float, float] | None = None

    @property
    def is_settled(self) -> bool:
        return not (self.busy or self._servo.lets_go_in)

    @property
    def width(self) -> float:
        return max(0.0, min(self._travel, self._opening()))

    @property
    def is_grasped(self) -> bool:
        """Turns false if the object slips out."""
        return self._grasp_window is not None and self._grasp_window[0] < self.width < self._grasp_window[1]

    def telemetry(self) -> tuple[float, float, float]:
        return self.width, -self._fingers.tau.item(0), self._goal

    def state(self) -> dict[str, float]:
        return {
            "width": self.width,
            "max_width": self.max_width,
            "is_grasped": self.is_grasped,
            "temperature": _TEMPERATURE,
        }

    def track(self, value: float) -> None:
        self._servo.setpoint = self._goal = value

    def home(self, done: Callable[[bool], None]) -> None:
        self.request(GripperCommand.Homing, None, lambda status: done(status == GripperStatus.Success))

    def go_to(self, value: float) -> None:
        if value > CLOSED:
            self._start(GripperCommand.Move, self._move(value, MOST_SPEED, patience=0))
        else:
            self._start(GripperCommand.Grasp, self._grasp((-math.inf, math.inf), MOST_SPEED, _SET_POINT_FORCE))

    def resume(self) -> None:
        self._servo.speed = 0.0

    def _release(self) -> None:
        self._servo.setpoint, self._servo.speed, self._servo.force, self._grasp_window = (
            self.width,
            0.0,
            _HOLDING_FORCE,
            None,
        )
        self._goal, self._servo.lets_go_in = self.width, 0

    def _let_go(self) -> None:
        self._release()
        self._servo.setpoint = (
            min(self._travel, self.width + _BACKLASH)
            if self.width > max(CLOSED, self._servo.object + _ARRIVED)
            else self.width
        )

    def _declines(self, command: IntEnum) -> str:
        if command is GripperCommand.Grasp and self.is_grasped:
            return "the hand holds something already, and keeps it; call move or stop before the next grasp"
        return ""

    def _begin(self, command: IntEnum, fields: Fields) -> Action | None:
        match command:
            case GripperCommand.Homing:
                return self._home()
            case GripperCommand.Move:
                return self._move(fields.width, fields.speed, STALL)
            case GripperCommand.Grasp:
                window = (fields.width - fields.epsilon.inner, fields.width + fields.epsilon.outer)
                return self._grasp(window, fields.speed, min(max(fields.force, LEAST_FORCE), MOST_FORCE))
        return None

    def _actuating(self) -> Step:
        servo, fingers = self._servo, self._fingers
        waiting = when(field(servo, "lets_go_in"), self._count_down)
        return [waiting, call(_press, servo, fingers.q, fingers.dq, fingers.tau)]

    def _count_down(self) -> None:
        self._servo.lets_go_in -= 1
        if not self._servo.lets_go_in:
            self._let_go()

    def _opening(self) -> float:
        return float(self._fingers.q.item(0) + self._servo.sense * self._fingers.q.item(1))

    def _problem(self, command: IntEnum, fields: Fields) -> str:
        if command in (GripperCommand.Move, GripperCommand.Grasp):
            if not 0 <= fields.width < math.inf:
                return f"the width is {fields.width:g} m; it cannot be negative"
            if not 0 < fields.speed < math.inf:
                return f"the speed is {fields.speed:g} m/s; it must be above 0"
        if command is GripperCommand.Grasp and not all(
            0 <= value < math.inf for value in (fields.force, fields.epsilon.inner, fields.epsilon.outer)
        ):
            return "the force and both epsilons must be finite and not negative"
        return ""

    def _travel_to(self, target: float, speed: float, force: float) -> Generator[None, None, bool]:
        """Drives until the fingers rest at the target, which it returns, or stall."""
        self._goal, speed = target, min(speed, MOST_SPEED)
        servo = self._servo
        servo.force = force
        lead = force / _STIFFNESS + _ARRIVED
        mark, stuck = self.width, 0
        while servo.setpoint != target or abs(self.width - target) > _ARRIVED:
            remaining = target - servo.setpoint
            blocked = abs(servo.setpoint - self.width) > lead and remaining * (servo.setpoint - self.width) > 0
            step = 0.0 if blocked else max(-speed * DT, min(speed * DT, remaining))
            servo.setpoint = target if step == remaining else servo.setpoint + step
            servo.speed = step / DT
            stuck = stuck + 1 if step == 0 and abs(self.width - mark) < _STALLED else 0
            mark = mark if stuck else self.width
            if stuck > _STALL_TICKS:
                return False
            yield
        servo.speed = 0.0
        for _ in range(_SETTLING):
            yield
        return True

    def _move(self, width: float, speed: float, patience: int) -> Action:
        """While blocked, it keeps pushing for `patience` ticks in all."""
        target, waited = min(width, self.max_width), 0
        while not (yield from self._travel_to(target, speed, _TRAVEL_FORCE)):
            if waited >= patience:
                self._release()
                return GripperStatus.Unsuccessful
            if not waited:
                log.warning(
                    "%s: the move to %.4f m is blocked at %.4f m. As a real hand is reported to, it answers only after "
                    "%g s; stop ends that. To close on an object, use grasp",
                    *(self.role, target, self.width, patience * DT),
                )
            waited += _STALL_TICKS
        return GripperStatus.Success

    def _home(self) -> Action:
        yield from self._travel_to(0.0, _HOMING_SPEED, _TRAVEL_FORCE)
        self._release()
        opened = yield from self._travel_to(self._travel, _HOMING_SPEED, _TRAVEL_FORCE)
        self.max_width = self._travel if opened else self.width
        return GripperStatus.Success

    def _grasp(self, window: tuple[float, float], speed: float, force: float) -> Action:
        """Closes until the fingers stall, and keeps pressing if the width lies in the window."""
        yield from self._travel_to(0.0, speed, force)
        self._servo.setpoint, self._grasp_window = 0.0, window
        if self.is_grasped:
            return GripperStatus.Success
        log.warning(
            "%s: the fingers stopped at %.4f m, not between %.4f and %.4f m, so they let go in %g s",
            *(self.role, self.width, *window, _LETS_GO_AFTER * DT),
        )
        self._grasp_window, self._servo.lets_go_in = None, _LETS_GO_AFTER
        return GripperStatus.Unsuccessful

"""The Franka Hand's drive: speed-controlled and force-limited, on two geared fingers."""

from collections.abc import Generator

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Struct, struct
from franka_sim._util.jit import kernel
from franka_sim._util.spatial import clamp
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.joints import Joints

MOST_SPEED = 0.1  # m/s of the width: 50 mm/s a finger, from the data sheet
# Our choices.
CLOSED = 0.002  # m; up to this width the fingers count as touching each other
ARRIVED = 2e-4  # m
STALL_TICKS = 50  # at full force, with less progress than _STALLED
_STALLED = 1e-4  # m
_BACKLASH = 5e-4  # m by which the fingers give when they stop pressing
_HOLDING_FORCE = 100.0  # N
_SETTLING = 7  # ticks in which the fingers come to rest, after an overshoot of 0.1 mm at full speed
_STIFFNESS, _DAMPING = 1e5, 300.0  # per metre of width, on each finger


@struct
class _Servo(Struct):
    setpoint: float
    speed: float
    force: float
    sense: float
    object: float


@kernel
def _press(servo: _Servo, q: Array, dq: Array, tau: Array) -> None:
    # The fingers rest on an imaginary object, or on each other, by the setpoint going no further.
    setpoint, speed = (servo.setpoint, servo.speed) if servo.setpoint > servo.object else (servo.object, 0.0)
    force = _STIFFNESS * (setpoint - (q[0] + servo.sense * q[1])) + _DAMPING * (speed - 2 * dq[0])
    tau[0] = force = clamp(force, -servo.force, servo.force)
    tau[1] = servo.sense * force


class Fingers:
    """They follow a set-point through a stiff spring whose force is capped, so they stall on an object.

    Widths are in m, between the fingers.
    """

    REMEMBERED = ("_servo",)

    def __init__(self, joints: Joints, sense: float, travel: float, object_width: float | None) -> None:
        """`sense` is -1 if the second finger opens backwards. `object_width` is that of an imaginary object."""
        self.travel, self._joints = travel, joints
        self._servo = _Servo(setpoint=travel, force=_HOLDING_FORCE, sense=sense, object=object_width or 0.0)

    @property
    def width(self) -> float:
        q = self._joints.q
        return max(0.0, min(self.travel, float(q.item(0) + self._servo.sense * q.item(1))))

    @property
    def force(self) -> float:
        """N with which each finger presses inwards."""
        return float(-self._joints.tau.item(0))

    @property
    def setpoint(self) -> float:
        return self._servo.setpoint

    def actuating(self) -> Step:
        joints = self._joints
        return call(_press, self._servo, joints.q, joints.dq, joints.tau)

    def press_towards(self, width: float) -> None:
        """With the present force, and no speed limit."""
        self._servo.setpoint, self._servo.speed = width, 0.0

    def halt(self) -> None:
        """Holds the present width."""
        self.press_towards(self.width)
        self._servo.force = _HOLDING_FORCE

    def let_go(self) -> None:
        """Halts, and gives by the backlash if something is between the fingers."""
        self.halt()
        if self.width > max(CLOSED, self._servo.object + ARRIVED):
            self.press_towards(min(self.travel, self.width + _BACKLASH))

    def drive(self, target: float, speed: float, force: float) -> Generator[None, None, bool]:
        """Yields once a tick until the fingers rest at the target, which it returns, or stall."""
        servo, speed = self._servo, min(speed, MOST_SPEED)
        servo.force = force
        lead = force / _STIFFNESS + ARRIVED
        mark, stuck = self.width, 0
        while servo.setpoint != target or abs(self.width - target) > ARRIVED:
            remaining = target - servo.setpoint
            blocked = abs(servo.setpoint - self.width) > lead and remaining * (servo.setpoint - self.width) > 0
            step = 0.0 if blocked else max(-speed * DT, min(speed * DT, remaining))
            servo.setpoint = target if step == remaining else servo.setpoint + step
            servo.speed = step / DT
            stuck = stuck + 1 if step == 0 and abs(self.width - mark) < _STALLED else 0
            mark = mark if stuck else self.width
            if stuck > STALL_TICKS:
                return False
            yield
        servo.speed = 0.0
        for _ in range(_SETTLING):
            yield
        return True

"""The Franka Hand's drive: a set-point that moves at a set speed, and a servo with a force limit that follows it.

    F = clamp(K (w_d - w) + D (dw_d/dt - dw/dt), -F_max, F_max)

w is the width between the fingers in m, w_d its set-point, and F the force on each finger in N, positive outwards.
The set-point waits while it leads by more than F_max / K, so the fingers stall on an object.
"""

from collections.abc import Callable, Generator

from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Array, Struct, field, struct
from franka_sim._util.jit import bind, kernel
from franka_sim._util.spatial import clamp
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.joints import Joints
from franka_sim.robot.tools.fci_tool import FOR_EVER

MOST_SPEED = 0.1  # m/s of the width: 50 mm/s a finger, from the data sheet
# Our choices.
CLOSED = 0.002  # m; up to this width the fingers count as touching each other
ARRIVED = 2e-4  # m from the target
STALL_TICKS = 50  # at full force, with less progress than _STALLED
_STALLED = 1e-4  # m
_BACKLASH = 5e-4  # m by which the fingers give when they stop pressing
_HOLDING_FORCE = 100.0  # N
_SETTLING = 7  # ticks in which the fingers come to rest, after an overshoot of 0.1 mm at full speed
_STIFFNESS = 1e5  # K, in N/m
_DAMPING = 300.0  # D, in N s/m


@struct
class Servo(Struct):
    """The state of the hand's servo. Widths are in m."""

    setpoint: float  # w_d
    speed: float  # dw_d/dt
    force: float  # F_max
    goal: float  # the width that the newest command asks for, which telemetry shows
    travel: float  # the largest width
    sense: float  # -1 if the second finger opens backwards, and otherwise 1
    object: float  # the width of an imaginary object between the fingers


@struct
class _Stroke(Struct):
    """The set-point's way to a target width."""

    is_running: bool
    target: float
    speed: float  # m/s
    mark: float  # the width at which the fingers last made progress
    stuck: int  # ticks since then
    retries: int  # further stalls through which it keeps pushing


@kernel
def _advance(stroke: _Stroke, servo: Servo, q: Array) -> bool:
    """Moves the set-point on by a tick. Returns whether the stroke has ended, at its target or in a stall."""
    width = clamp(q[0] + servo.sense * q[1], 0.0, servo.travel)
    while servo.setpoint != stroke.target or abs(width - stroke.target) > ARRIVED:
        remaining = stroke.target - servo.setpoint
        lead = servo.setpoint - width
        is_blocked = abs(lead) > servo.force / _STIFFNESS + ARRIVED and remaining * lead > 0
        step = 0.0 if is_blocked else clamp(remaining, -stroke.speed * DT, stroke.speed * DT)
        servo.setpoint = stroke.target if step == remaining else servo.setpoint + step
        servo.speed = step / DT
        stroke.stuck = stroke.stuck + 1 if step == 0 and abs(width - stroke.mark) < _STALLED else 0
        stroke.mark = stroke.mark if stroke.stuck else width
        if stroke.stuck <= STALL_TICKS:
            return False
        if not stroke.retries:
            break
        stroke.retries -= 1
        stroke.mark = width
        stroke.stuck = 0
    stroke.is_running = False
    return True


@kernel
def _press(servo: Servo, q: Array, dq: Array, tau: Array) -> None:
    # The fingers rest on an imaginary object, or on each other, by the setpoint going no further.
    setpoint, speed = (servo.setpoint, servo.speed) if servo.setpoint > servo.object else (servo.object, 0.0)
    force = _STIFFNESS * (setpoint - (q[0] + servo.sense * q[1])) + _DAMPING * (speed - 2 * dq[0])
    tau[0] = force = clamp(force, -servo.force, servo.force)
    tau[1] = servo.sense * force


@kernel
def _track(servo: Servo, line: Array) -> None:
    servo.goal = servo.setpoint = line[0]
    servo.speed = 0.0


class Fingers:
    """The hand's two geared fingers with their drive. Widths are in m, between the fingers."""

    REMEMBERED = ("servo",)

    def __init__(self, joints: Joints, sense: float, travel: float, object_width: float | None) -> None:
        self._joints = joints
        self.servo = Servo(
            setpoint=travel, goal=travel, travel=travel, force=_HOLDING_FORCE, sense=sense, object=object_width or 0.0
        )
        self._stroke = _Stroke()
        self._advance = bind(_advance, self._stroke, self.servo, joints.q)

    @property
    def width(self) -> float:
        q = self._joints.q
        return max(0.0, min(self.servo.travel, float(q.item(0) + self.servo.sense * q.item(1))))

    @property
    def force(self) -> float:
        """N with which each finger presses inwards."""
        return float(-self._joints.tau.item(0))

    def stepping(self, ended: Callable[[], None], commands: Step) -> Step:
        """A tick's step: it carries a `drive` on, runs `commands`, and presses. `ended` must resume that drive."""
        joints = self._joints
        advancing = call(_advance, self._stroke, self.servo, joints.q, then=ended)
        pressing = call(_press, self.servo, joints.q, joints.dq, joints.tau)
        return [when(field(self._stroke, "is_running"), advancing), commands, pressing]

    def tracking(self, line: Array) -> Step:
        return call(_track, self.servo, line)

    def press_towards(self, width: float) -> None:
        """Puts the set-point there at once, and keeps the present force limit."""
        self.servo.setpoint = width
        self.servo.speed = 0.0

    def halt(self) -> None:
        """Ends a drive, and holds the present width."""
        self._stroke.is_running = False
        self.press_towards(self.width)
        self.servo.force = _HOLDING_FORCE

    def let_go(self) -> None:
        """Halts, and gives by the backlash if something is between the fingers."""
        self.halt()
        if self.width > max(CLOSED, self.servo.object + ARRIVED):
            self.press_towards(min(self.servo.travel, self.width + _BACKLASH))

    def drive(self, target: float, speed: float, force: float, retries: int = 0) -> Generator[int, None, bool]:
        """Sleeps until the fingers rest at the target, or stall once more than `retries`. Returns whether they rest."""
        self.servo.force = force
        stroke = self._stroke
        stroke.is_running = True
        stroke.target = target
        stroke.speed = min(speed, MOST_SPEED)
        stroke.mark = self.width
        stroke.stuck = 0
        stroke.retries = retries
        if not self._advance():  # the step has advanced the stroke before this tick's commands
            yield FOR_EVER
        if stroke.stuck > STALL_TICKS:
            return False
        self.servo.speed = 0.0
        yield _SETTLING
        return True

    def give_up(self) -> None:
        """Lets a drive end at its next stall."""
        self._stroke.retries = 0

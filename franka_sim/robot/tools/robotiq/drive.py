"""The 2F-85's motor and its self-locking worm gear. All figures are our choices."""

from enum import Enum, auto

from franka_sim.robot.fci.robot import DT
from franka_sim.robot.joints import Joints
from franka_sim.robot.tools.robotiq.linkage import STROKE, opening_at, slope_at

_STIFFNESS, _DAMPING = 1e5, 400.0  # between the worm and the fingers, per metre of opening
_STRONGEST = 1000.0  # N that the locked worm can hold
_APPROACH = 0.05  # of the remaining way in a tick, at most
_ARRIVED = 5e-5  # m
_STILL, _STALL_TICKS = 0.002, 20  # m/s, for that long at the force limit


class Progress(Enum):
    MOVING = auto()
    ARRIVED = auto()
    STALLED = auto()


class Drive:
    """The fingers follow the worm through a stiff spring. Only the motor turns the worm, and it stops at a force.

    Positions are openings in m, and forces are those at a pad in N.
    """

    REMEMBERED = ("_worm", "_step", "_stalled", "force")

    def __init__(self, knuckle: Joints, narrowest: float) -> None:
        self._knuckle, self.narrowest = knuckle, max(0.0, narrowest)
        self._worm, self._step, self._stalled = STROKE, 0.0, 0
        self.force = 0.0
        """With which it grips. It is negative while it pushes outwards."""

    @property
    def opening(self) -> float:
        return max(0.0, min(STROKE, opening_at(self._knuckle.q.item())))

    def relax(self) -> None:
        self._worm, self._step, self._stalled = self.opening, 0.0, 0

    def place(self, opening: float, force: float) -> None:
        """Puts the worm there at once, as far as that force allows."""
        now, lead = self.opening, force / _STIFFNESS
        self._worm = max(now - lead, min(now + lead, opening))

    def turn(self, goal: float, speed: float, force: float, obstacle: float) -> Progress:
        """Runs the motor for a tick. An imaginary object keeps it from closing beyond `obstacle`."""
        angle = self._knuckle.q.item()
        opening = opening_at(angle)
        gap = max(goal, self.narrowest) - opening
        if abs(gap) < _ARRIVED:
            self._stalled = 0
            return Progress.ARRIVED
        sign = 1 if gap > 0 else -1
        wanted, room = min(_APPROACH * abs(gap), speed * DT), force / _STIFFNESS - sign * (self._worm - opening)
        if obstacle and gap < 0:
            room = min(room, self._worm - obstacle)
        self._step = sign * max(0.0, min(wanted, room))
        self._worm += self._step
        stuck = room < wanted and abs(slope_at(angle) * self._knuckle.dq.item()) < _STILL
        self._stalled = self._stalled + 1 if stuck else 0
        if self._stalled < _STALL_TICKS:
            return Progress.MOVING
        self._stalled = 0
        return Progress.STALLED

    def actuate(self) -> None:
        """Writes this tick's torque."""
        knuckle, angle = self._knuckle, self._knuckle.q.item()
        slope = slope_at(angle)
        force = _STIFFNESS * (opening_at(angle) - self._worm) + _DAMPING * (slope * knuckle.dq.item() - self._step / DT)
        self.force, self._step = max(-_STRONGEST, min(_STRONGEST, force)), 0.0
        knuckle.tau[0] = -slope * self.force

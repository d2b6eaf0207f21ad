"""The 2F-85's motor and its self-locking worm gear. All figures are our choices.

    F = clamp(K (x - w) + D (dx/dt - dw/dt), -F_max, F_max),    tau = -F dx/dq

x is the fingers' opening and w the worm's position, both in m. F is the force at a pad in N, q the knuckle's angle and
tau its torque. Only the motor turns the worm, and it stops where K |x - w| reaches the commanded force.
"""

from franka_sim._util.compiled.structs import Struct, struct
from franka_sim._util.jit import helper
from franka_sim._util.spatial import clamp
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.tools.robotiq import linkage

STIFFNESS = 1e5  # K, in N/m
_DAMPING = 400.0  # D, in N s/m
_STRONGEST = 1000.0  # F_max: N that the locked worm can hold
_APPROACH = 0.05  # the largest share of the remaining way that the worm covers in a tick
_ARRIVED = 5e-5  # m from the goal
_STILL = 0.002  # m/s, below which fingers at the force limit count as blocked
_STALL_TICKS = 20  # for which they must be blocked to stall

# The command line imports the linkage without LLVM, so it is compiled here.
opening_at = helper(linkage.opening_at)
count_at = helper(linkage.count_at)
_slope_at = helper(linkage.slope_at)


@struct
class Drive(Struct):
    """The motor's command and the worm's state. Positions are openings in m, and forces are those at a pad in N."""

    is_running: bool
    goal: float
    speed: float  # m/s
    most_force: float
    obstacle: float  # the width of an imaginary object, on which closing fingers stall
    narrowest: float  # the opening at the knuckle's limit
    worm: float
    step: float  # how far the worm has moved in this tick
    blocked_ticks: int
    has_stalled: bool  # whether the fingers last stopped on something, short of the goal
    force: float  # F, which is negative while the fingers push outwards


@helper
def turn(drive: Drive, angle: float, rate: float) -> bool:
    """Runs the motor for a tick, with the knuckle at that angle and rate. Returns whether the fingers have stopped."""
    opening = opening_at(angle)
    gap = max(drive.goal, drive.narrowest) - opening
    if abs(gap) >= _ARRIVED:
        sign = 1.0 if gap > 0 else -1.0
        wanted = min(_APPROACH * abs(gap), drive.speed * DT)
        room = drive.most_force / STIFFNESS - sign * (drive.worm - opening)
        if drive.obstacle > 0 and gap < 0:
            room = min(room, drive.worm - drive.obstacle)
        drive.step = sign * max(0.0, min(wanted, room))
        drive.worm += drive.step
        is_blocked = room < wanted and abs(_slope_at(angle) * rate) < _STILL
        drive.blocked_ticks = drive.blocked_ticks + 1 if is_blocked else 0
        if drive.blocked_ticks < _STALL_TICKS:
            return False
    drive.has_stalled = abs(gap) >= _ARRIVED
    drive.blocked_ticks = 0
    return True


@helper
def torque(drive: Drive, angle: float, rate: float) -> float:
    """This tick's torque on the knuckle, in Nm."""
    slope = _slope_at(angle)
    force = STIFFNESS * (opening_at(angle) - drive.worm) + _DAMPING * (slope * rate - drive.step / DT)
    drive.force = clamp(force, -_STRONGEST, _STRONGEST)
    drive.step = 0.0
    return -slope * drive.force

"""The lift's set-point and its servo, in m, s and N.

    F = weight + clamp(K (x_d - x) + D (v_d - v), -F_max, F_max)

x and v are the carriage's height and speed. The set-point x_d, v_d follows a move's trapezoid of speed, brakes at the
drive's acceleration, or heads for a goal at v_d = min(speed, sqrt(a |goal - x_d|)).
"""

import math

from franka_sim._util.compiled.structs import Array, Struct, struct
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import clamp
from franka_sim.robot.fci.robot import DT

# Our choices.
_GOAL_ACCELERATION = 0.5  # a, in m/s^2
_FOLLOWING_ERROR = 0.01  # m behind its set-point, from which the carriage counts as blocked
_STIFFNESS = 2e6  # K, in N/m
_DAMPING = 2e4  # D, in N s/m
_MOST_FORCE = 1000.0  # F_max


@struct
class Move(Struct):
    """A move of the spine's API: a trapezoid of speed from `start` to `target`."""

    start: float
    target: float
    velocity: float
    acceleration: float
    deceleration: float
    elapsed: float


@struct
class SpineDrive(Struct):
    """The lift's limits, its set-point, and what moves that."""

    move: Move
    most_speed: float
    most_acceleration: float
    weight: float  # of all that it carries
    position: float  # x_d
    velocity: float  # v_d
    lag: float  # x_d - x, as the tick began
    is_on: bool
    is_quick_stopping: bool
    is_moving: bool  # whether `move` is running
    is_braking: bool  # whether that move has been stopped
    has_goal: bool
    goal: float
    is_working: bool  # whether a move or a goal has outlasted the last tick


@helper
def _follow_move(drive: SpineDrive) -> bool:
    """Returns whether the move has ended."""
    move = drive.move
    move.elapsed += DT
    distance = abs(move.target - move.start)
    ramps = 1 / move.acceleration + 1 / move.deceleration
    peak = min(move.velocity, math.sqrt(2 * distance / ramps))
    left = distance / peak + peak * ramps / 2 - move.elapsed if distance else 0.0
    if left <= 0:
        drive.position = move.target
        drive.velocity = 0.0
        return True
    if move.elapsed < peak / move.acceleration:
        covered = move.acceleration * move.elapsed**2 / 2
    elif left < peak / move.deceleration:
        covered = distance - move.deceleration * left**2 / 2
    else:
        covered = peak * (move.elapsed - peak / move.acceleration / 2)
    position = move.start + math.copysign(covered, move.target - move.start)
    drive.velocity = (position - drive.position) / DT
    drive.position = position
    return False


@helper
def _ramp(drive: SpineDrive, velocity: float, acceleration: float) -> None:
    drive.velocity += clamp(velocity - drive.velocity, -acceleration * DT, acceleration * DT)
    drive.position += drive.velocity * DT


@kernel
def advance(drive: SpineDrive) -> bool:
    """Moves the set-point on by a tick. Returns whether a move or a quick stop has ended."""
    has_ended = drive.is_quick_stopping
    if drive.is_braking:
        _ramp(drive, 0.0, drive.most_acceleration)
        has_ended = drive.velocity == 0
    elif drive.is_moving:
        has_ended = _follow_move(drive)
    if drive.has_goal:
        rate = min(_GOAL_ACCELERATION, drive.most_acceleration)
        gap = drive.goal - drive.position if drive.is_on else 0.0
        _ramp(drive, math.copysign(min(drive.most_speed, math.sqrt(rate * abs(gap)), abs(gap) / DT), gap), rate)
        if (drive.is_moving and not has_ended) or (abs(gap) < 1e-7 and abs(drive.velocity) <= rate * DT):
            drive.has_goal = False
            drive.velocity = 0.0
    drive.is_working = drive.has_goal or (drive.is_moving and not has_ended)
    return has_ended


@kernel
def check_lag(drive: SpineDrive, q: Array) -> bool:
    """Notes how far the carriage is behind its set-point. Returns whether that means that it is blocked."""
    drive.lag = drive.position - q[0]
    return (drive.is_moving or drive.has_goal) and abs(drive.lag) > _FOLLOWING_ERROR


@kernel
def hold(drive: SpineDrive, dq: Array, tau: Array) -> None:
    force = _STIFFNESS * drive.lag + _DAMPING * (drive.velocity - dq[0])
    tau[0] = drive.weight + clamp(force, -_MOST_FORCE, _MOST_FORCE)


@kernel
def track(drive: SpineDrive, line: Array) -> None:
    drive.position = line[0]
    drive.velocity = line[1]

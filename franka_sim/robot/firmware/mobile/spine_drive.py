"""The lift's set-point and its servo, in m, s and N.

    F = weight + K (n - x) + D (dn/dt - v)

x and v are the carriage's height and speed, and n is the height of the nut that carries it on a self-locking screw.
The nut follows the set-point x_d as far as it can with |F| <= THRUST. Under a greater load it stands, and holds.

x_d follows a move's trapezoid of speed, brakes at the drive's acceleration, or heads for a goal at
v_d = min(speed, sqrt(a |goal - x_d|)).
"""

import math

from franka_sim._util.compiled.structs import Array, Struct, struct
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import clamp
from franka_sim.robot.fci.robot import DT

THRUST = 670.0
"""The most force with which the drive moves, in N, the carried weight included. Reported, as one author's inference."""
_FASTEST = 0.3  # m/s, as reported from a prototype's datasheet. It bounds how fast a mirror is followed

# Our choices.
_GOAL_ACCELERATION = 0.5  # a, in m/s^2
_FOLLOWING_ERROR = 0.01  # m behind its set-point, from which the carriage counts as blocked
_STIFFNESS = 2e6  # K, in N/m
_DAMPING = 2e4  # D, in N s/m
_HOLDING = 2000.0  # N beyond which the screw slips
_CATCHING_UP = 1.1  # of the drive's speed, for a nut that is behind
_CREEP = 0.001  # m/s
_STALL = 500  # ticks at full thrust and below _CREEP, after which a move has stalled however short it is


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
    nut: float  # n
    is_behind: bool  # whether the nut fell short of x_d in the last tick
    strained: int  # such ticks as _STALL counts, since there last was thrust to spare
    is_powered: bool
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
    if drive.is_behind and (drive.is_braking or not (drive.is_on and drive.is_powered)):
        drive.position = drive.nut  # a stop makes up no lost way
    if drive.is_braking:
        _ramp(drive, 0.0, drive.most_acceleration)
        has_ended = drive.velocity == 0
    elif drive.is_moving:
        has_ended = _follow_move(drive) and not drive.is_behind
    if drive.has_goal:
        rate = min(_GOAL_ACCELERATION, drive.most_acceleration)
        gap = drive.goal - drive.position if drive.is_on and drive.is_powered else 0.0
        _ramp(drive, math.copysign(min(drive.most_speed, math.sqrt(rate * abs(gap)), abs(gap) / DT), gap), rate)
        is_there = abs(gap) < 1e-7 and abs(drive.velocity) <= rate * DT and not drive.is_behind
        if is_there or (drive.is_moving and not has_ended):
            drive.has_goal = False
            drive.velocity = 0.0
    drive.is_working = drive.has_goal or (drive.is_moving and not has_ended)
    return has_ended


@kernel
def is_stalled(drive: SpineDrive, q: Array) -> bool:
    is_lagging = abs(drive.position - q[0]) > _FOLLOWING_ERROR
    return (drive.is_moving or drive.has_goal) and (is_lagging or drive.strained >= _STALL)


@kernel
def carry(drive: SpineDrive, q: Array, dq: Array, tau: Array) -> None:
    """Moves the nut on by a tick, and writes its force on the carriage."""
    if drive.is_behind and not (drive.is_moving or drive.has_goal):
        drive.position = drive.nut
    standing = drive.weight + _STIFFNESS * (drive.nut - q[0]) - _DAMPING * dq[0]  # F if the nut stood
    wanted = (drive.position - drive.nut) / DT
    fastest = _CATCHING_UP * max(abs(drive.velocity), drive.most_speed)
    asked = clamp(wanted, -fastest, fastest)
    speed = clamp(asked, min(0.0, (-THRUST - standing) / _DAMPING), max(0.0, (THRUST - standing) / _DAMPING))
    drive.strained = drive.strained + int(abs(speed) < _CREEP) if speed != asked else 0
    drive.is_behind = speed != wanted
    drive.nut = drive.nut + speed * DT if drive.is_behind else drive.position
    force = standing + _DAMPING * speed
    tau[0] = clamp(force, -_HOLDING, _HOLDING)
    if force != tau[0]:
        spring = clamp(_STIFFNESS * (drive.nut - q[0]), -_HOLDING - drive.weight, _HOLDING - drive.weight)
        drive.nut = q[0] + spring / _STIFFNESS


@kernel
def track(drive: SpineDrive, is_pinned: bool, line: Array) -> None:
    """Takes a mirrored position and velocity as the set-point. The nut goes with a carriage that is pinned to them."""
    if is_pinned:
        drive.nut = line[0] - line[1] * DT
    if is_pinned or drive.is_powered:
        drive.position = line[0]
        drive.velocity = line[1] if is_pinned else clamp(line[1], -_FASTEST, _FASTEST)
        drive.is_behind = False

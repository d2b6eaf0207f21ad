"""Vector and pose arithmetic for kernels. Both are tuples, which compiled code keeps in registers."""

import math
from typing import TypeAlias

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import helper

Vector: TypeAlias = tuple[float, float, float]
Pose: TypeAlias = tuple[Vector, Vector, Vector, Vector]
"""The x, y and z axes and the origin: the columns of the wire's 4x4 matrix."""

ZERO = (0.0, 0.0, 0.0)


@helper
def load(values: Array, at: int) -> Vector:
    return values[at], values[at + 1], values[at + 2]


@helper
def store(values: Array, at: int, v: Vector) -> None:
    values[at], values[at + 1], values[at + 2] = v


@helper
def add(a: Vector, b: Vector, factor: float) -> Vector:
    """The vector a + factor * b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@helper
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@helper
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@helper
def load_pose(matrix: Array) -> Pose:
    return load(matrix, 0), load(matrix, 4), load(matrix, 8), load(matrix, 12)


@helper
def store_pose(matrix: Array, pose: Pose) -> None:
    for column in range(4):
        store(matrix, 4 * column, pose[column])
        matrix[4 * column + 3] = 1.0 if column == 3 else 0.0


@helper
def rotate(pose: Pose, v: Vector) -> Vector:
    return add(add(add(ZERO, pose[0], v[0]), pose[1], v[1]), pose[2], v[2])


@helper
def unrotate(pose: Pose, v: Vector) -> Vector:
    return dot(pose[0], v), dot(pose[1], v), dot(pose[2], v)


@helper
def compose(a: Pose, b: Pose) -> Pose:
    return rotate(a, b[0]), rotate(a, b[1]), rotate(a, b[2]), add(a[3], rotate(a, b[3]), 1.0)


@helper
def turn_between(a: Pose, b: Pose) -> Vector:
    """The rotation vector (rad) that takes the axes of pose a to those of pose b."""
    axis = add(add(cross(a[0], b[0]), cross(a[1], b[1]), 1.0), cross(a[2], b[2]), 1.0)
    sine = norm(axis) / 2.0
    angle = math.atan2(sine, (dot(a[0], b[0]) + dot(a[1], b[1]) + dot(a[2], b[2]) - 1.0) / 2.0)
    if sine < 1e-12:
        return add(ZERO, axis, 0.5) if angle < 1.0 else add(ZERO, a[0], angle)
    return add(ZERO, axis, angle / (2.0 * sine))


@helper
def turned(v: Vector, turn: Vector) -> Vector:
    """The vector v, rotated by a rotation vector (rad)."""
    angle = norm(turn) + 1e-30
    half = math.sin(angle / 2.0) / angle
    side = cross(turn, v)
    return add(add(v, side, math.sin(angle) / angle), cross(turn, side), 2.0 * half * half)

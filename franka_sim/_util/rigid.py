"""Homogeneous transforms (4x4, metres and radians), rotations and inertias in NumPy, for use outside the tick."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import atan2, cos, hypot, sin

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


def transform(xyz: Sequence[float] = (0, 0, 0), rpy: Sequence[float] = (0, 0, 0)) -> Matrix:
    """The 4x4 matrix of a URDF origin: R = Rz Ry Rx."""
    (cr, sr), (cp, sp), (cy, sy) = ((cos(angle), sin(angle)) for angle in rpy)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, xyz[0]],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, xyz[1]],
            [-sp, cp * sr, cp * cr, xyz[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def nearest_rotation(matrix: Matrix) -> Matrix:
    """The orthonormal 3x3 matrix that is closest to this one."""
    u, _, vt = np.linalg.svd(matrix)
    return np.asarray(u @ vt)


def roll_pitch_yaw(pose: Matrix) -> tuple[float, float, float]:
    """The angles that `transform` takes for this pose's rotation."""
    x, y, z = pose.tolist()[:3]
    yaw = atan2(y[0], x[0])
    # Roll comes from what the yaw leaves over, which stays right at a pitch of 90 degrees.
    c, s = cos(yaw), sin(yaw)
    return atan2(s * x[2] - c * y[2], c * y[1] - s * x[1]), atan2(-z[0], hypot(x[0], y[0])), yaw


def quaternion(pose: Matrix) -> list[float]:
    """The pose's rotation as a unit quaternion: w, x, y, z, with w not negative."""
    (cr, sr), (cp, sp), (cy, sy) = ((cos(angle / 2), sin(angle / 2)) for angle in roll_pitch_yaw(pose))
    w = cr * cp * cy + sr * sp * sy
    parts = (w, sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy)
    return [-part if w < 0 else part for part in parts]


def rotation_of(wxyz: Sequence[float] | Matrix) -> Matrix:
    """The 3x3 matrix of a quaternion, which need not have unit length."""
    w, x, y, z = np.divide(wxyz, np.linalg.norm(wxyz))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.eye(3) + 2 * w * cross + 2 * cross @ cross)


@dataclass(frozen=True)
class Inertial:
    """A rigid body's mass (kg), centre of mass (m) and 3x3 inertia about that centre (kg m^2), in one frame."""

    mass: float = 0.0
    com: Matrix = field(default_factory=lambda: np.zeros(3))
    inertia: Matrix = field(default_factory=lambda: np.zeros((3, 3)))

    def moved(self, pose: Matrix) -> "Inertial":
        """The same body in the frame in which its present frame has this 4x4 pose."""
        rotation = pose[:3, :3]
        return Inertial(self.mass, rotation @ self.com + pose[:3, 3], rotation @ self.inertia @ rotation.T)

    def scaled(self, share: float) -> "Inertial":
        """The same body at that share of its density."""
        return Inertial(share * self.mass, self.com, share * self.inertia)


def combined(inertials: Iterable[Inertial]) -> Inertial:
    """Bodies in one frame as one rigid body, by the parallel axis theorem."""
    parts = [part for part in inertials if part.mass > 0]
    if not parts:
        return Inertial()
    mass = sum(part.mass for part in parts)
    com = np.sum([part.mass * part.com for part in parts], axis=0) / mass
    inertia = np.zeros((3, 3))
    for part in parts:
        r = part.com - com
        inertia += part.inertia + part.mass * (r @ r * np.eye(3) - np.outer(r, r))
    return Inertial(mass, com, inertia)

"""OpenCV's model of a lens's distortion, on the plane z = 1 of the optical frame."""

from collections.abc import Sequence

import numpy as np

from franka_sim._util.rigid import Matrix

_STEPS = 30
_CLOSE = 1e-6
_NUDGE = 1e-6


def distorted(points: Matrix, coefficients: Sequence[float]) -> Matrix:
    """Where the lens shows these points (2, ...). The coefficients are k1, k2, p1, p2, and then k3 to k6 if given."""
    k1, k2, p1, p2, k3, k4, k5, k6 = (*coefficients, 0, 0, 0, 0)[:8]
    x, y = points
    r2 = x * x + y * y
    radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    across = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    down = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    return np.array([across, down])


def undistorted(seen: Matrix, coefficients: Sequence[float]) -> Matrix | None:
    """The inverse of `distorted`, by Newton's method. None if the lens folds back before it reaches all the points."""
    points = seen.astype(float)
    nudges = _NUDGE * np.eye(2).reshape(2, 2, *[1] * (seen.ndim - 1))
    with np.errstate(all="ignore"):
        for _ in range(_STEPS):
            shown = distorted(points, coefficients)
            (a, c), (b, d) = ((distorted(points + nudge, coefficients) - shown) / _NUDGE for nudge in nudges)
            area = a * d - b * c
            if not ((area > 0) & (a > 0)).all():
                return None
            across, down = miss = shown - seen
            if np.abs(miss).max() < _CLOSE:
                return points
            points -= np.array([d * across - b * down, a * down - c * across]) / area
    return None

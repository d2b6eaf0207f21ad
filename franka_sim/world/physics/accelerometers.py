"""Where the FR3's accelerometers sit on links 0 to 5 (franka_description 2.8.0)."""

from math import pi

from franka_sim._util.rigid import transform

_H = pi / 2
_TOP = (
    ((-0.017402, -0.007872, 0.04715), (pi, 0, 0)),
    ((0.017402, -0.093352, -0.00787), (-_H, 0, pi)),
    ((0.017403, -0.11515, 0.00787), (_H, 0, pi)),
    ((0.065099, 0.077352, -0.00787), (-_H, 0, 0)),
    ((-0.0651, 0.046152, -0.00787), (-_H, 0, pi)),
    ((-0.017363, 0.085872, -0.00795), (-_H, 0, 0)),
)
_BOTTOM = (
    ((-0.019739, 0.0015506, 0.05075), (0, 0, -_H)),
    ((0.01974, -0.08975, 0.00155), (-_H, _H, 0)),
    ((0.019737, -0.11875, -0.00155), (_H, -_H, 0)),
    ((0.062769, 0.073756, 0.00155), (_H, _H, 0)),
    ((-0.062775, 0.049753, 0.00155), (-_H, _H, 0)),
    ((-0.019742, 0.082275, 0.00146), (_H, _H, 0)),
)
ACCELEROMETERS = [(link, transform(*origin)) for side in (_TOP, _BOTTOM) for link, origin in enumerate(side)]
"""Link number and pose in that link, in the order of the wire."""

"""The plant's constants and small types. Importing them does not load MuJoCo, which fixes its OpenGL when it loads."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.rigid import Matrix

GRAVITY = 9.81  # m/s^2
TIMESTEP = 0.001  # s

Ids = NDArray[np.integer]
"""An array of MuJoCo's ids of geoms or bodies."""


class Diverged(Exception):
    """A step has failed. The plant is at rest again, where it last moved at a sane speed, and has no pushes."""


class PropJoint(NamedTuple):
    """A prop's slide or hinge: its id in the model, its position in its MJCF file, and its range, in m or rad."""

    id: int
    rest: float
    lower: float
    upper: float


class Frame(NamedTuple):
    """A frame that kernels can follow: live views of a body's pose in the world, and a fixed 4x4 pose on that body."""

    position: Matrix
    quaternion: Matrix  # w, x, y, z
    offset: Matrix = np.eye(4)

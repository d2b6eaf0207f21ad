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


class Boxes(NamedTuple):
    """The bounding boxes of the geoms `ids`. The other arrays are flat, with a part for each geom of the scene."""

    ids: NDArray[np.int64]
    extents: Matrix  # 6 numbers: the box's centre and half sizes in its geom's frame, in m
    positions: Matrix  # 3 numbers: a live view of the geom's origin in the world
    rotations: Matrix  # 9 numbers: a live view of its rotation matrix, row by row

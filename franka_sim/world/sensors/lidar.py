"""The base's two SICK nanoScan3 lidars. docs/sensors.md gives the source of each figure.

Beams hit all that cameras see. We found no figure for the device's own noise, so ours is that of Franka's Gazebo model.
"""

import math

import mujoco
import numpy as np

from franka_sim._util.rigid import Matrix
from franka_sim.api.answers import Scan
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.sensors.dice import dice
from franka_sim.world.sensors.mounts import LIDARS
from franka_sim.world.sensors.scenery import DRAWN_GROUPS, Scenery

NEAREST, FARTHEST = 0.1, 40.0  # m
BEAMS = np.radians(np.arange(-810, 811) / 6)
"""Each beam's angle about the lidar's z axis, from its x axis."""
_NOISE = 0.006  # m: a range's standard deviation
_FAN = np.column_stack([np.cos(BEAMS), np.sin(BEAMS)])
_SEEN = np.isin(np.arange(6), DRAWN_GROUPS).astype(np.uint8)  # the groups of geoms that a beam meets


def measure(scenery: Scenery, name: str, time: float, seed: int | None) -> Matrix:
    """A lidar's ranges in the posed scenery, as in REP 117: -Inf if a beam ends too near, +Inf if it meets nothing.

    The seed and the scan's robot time draw the noise, and the result is in whole millimetres. With no seed it is exact.
    """
    ranges = _cast(scenery, scenery.pose(BASE_LINK) @ LIDARS[name])
    if seed is not None:
        ranges = np.round(ranges + dice(seed, f"lidar {name}", round(time * 1000)).normal(0, _NOISE, len(BEAMS)), 3)
    ranges[ranges > FARTHEST] = np.inf
    ranges[ranges < NEAREST] = -np.inf
    return ranges


def as_scan(ranges: Matrix, time: float, infinite: bool = False) -> Scan:
    """The answer of the control API. JSON has no infinity, so such a range is None unless it may be `infinite`."""
    return Scan(
        time=time,
        angle_min=BEAMS.item(0),
        angle_increment=math.radians(1 / 6),
        range_min=NEAREST,
        range_max=FARTHEST,
        ranges=[each if infinite or math.isfinite(each) else None for each in ranges.tolist()],
    )


def _cast(scenery: Scenery, frame: Matrix) -> Matrix:
    """The distance along each beam to the first surface, or Inf. Beams miss the chassis and the spine."""
    model, data = scenery.model, scenery.data
    directions = _FAN @ frame[:3, :2].T
    targets = (_SEEN, True, model.body(BASE_LINK).id)  # those groups, fixed geoms too, but not the chassis
    ranges = np.empty(len(BEAMS))
    geoms = np.empty(len(BEAMS), np.int32)
    origin = frame[:3, 3].copy()
    mujoco.mj_multiRay(model, data, origin, directions.ravel(), *targets, geoms, ranges, None, len(BEAMS), FARTHEST)
    ranges[ranges < 0] = np.inf
    # MuJoCo's rays meet only the part of the floor that cameras draw, and a lidar reaches further.
    falling = directions[:, 2] < -1e-9
    height = max(0.0, origin[2] - data.geom(FLOOR).xpos[2])
    ranges[falling] = np.minimum(ranges[falling], height / -directions[falling, 2])
    return ranges

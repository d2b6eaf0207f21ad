"""Finds a mobile base on a map of walls, by its odometry and its lidars, and drives it from pose to pose.

The plane's points are complex numbers, x + iy, in m. So a product with exp(i angle) turns a point.
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pylibfranka import CartesianVelocities, ControllerMode, RealtimeConfig, Robot
from skills import ACCELERATION, SPEED, TURNING_ACCELERATION, TURNING_SPEED, address

from franka_sim.client import SimClient

Points = NDArray[np.complex128]
Wall = tuple[complex, complex]
"""One face of a wall, from end to end, with the room on its left."""


class Pose(NamedTuple):
    """A frame in the plane."""

    point: complex
    heading: float = 0.0

    def then(self, step: "Pose") -> "Pose":
        """The pose that is `step` in this frame."""
        return Pose(self.point + step.point * cmath.rect(1, self.heading), self.heading + step.heading)

    def to(self, other: "Pose") -> "Pose":
        """`other` in this frame."""
        turn = math.remainder(other.heading - self.heading, math.tau)
        return Pose((other.point - self.point) * cmath.rect(1, -self.heading), turn)

    def twist(self) -> Sequence[float]:
        """The constant vx, vy and wz, in the moving frame, that lead from the origin to this pose in 1 s."""
        half = self.heading / 2
        velocity = self.point * cmath.rect(half / math.sin(half) if half else 1, -half)
        return velocity.real, velocity.imag, self.heading


LIDARS = {"front": Pose(0.3275 + 0.2175j, math.pi / 4), "rear": Pose(-0.3275 - 0.2175j, 5 * math.pi / 4)}
_WIDTHS = np.geomspace(0.3, 0.015, 25)  # m: in each round of `match`, how far from a wall a point still pulls
_CELL = 0.08  # m: the points in each such square count as one, or whatever is near would outweigh the rest
_ON_WALLS = 0.25  # the least share of points within 3 cm of a wall
_THERE = 0.003  # m and rad
_CREEP = 0.01  # of the top speed
_PATIENCE = 30.0  # s for one leg


def scan(sim: SimClient) -> Points:
    """What both lidars see, in the base's frame. They hang upside down, so their angles turn clockwise."""
    points = []
    for name, mount in LIDARS.items():
        beams = sim.lidar(name)
        ranges = np.array(beams["ranges"], float)  # a beam without a hit becomes NaN
        angles = beams["angle_min"] + beams["angle_increment"] * np.arange(len(ranges))
        points.append((mount.point + ranges * np.exp(1j * (mount.heading - angles)))[np.isfinite(ranges)])
    return np.concatenate(points)


def match(points: Points, walls: Sequence[Wall], pose: Pose) -> Pose:
    """The pose near this one that puts the most points on walls: iterated least squares of point to line.

    Furniture is not on the map. So a point's weight falls with its distance from its wall, more steeply in each round.
    """
    _, cells, counts = np.unique(np.round(points / _CELL), return_inverse=True, return_counts=True)
    points = np.asarray(np.bincount(cells, points.real) + 1j * np.bincount(cells, points.imag), np.complex128) / counts
    starts, ends = np.array(walls).T
    lengths = np.abs(ends - starts)
    along = (ends - starts) / lengths
    for width in _WIDTHS:
        rays = points * cmath.rect(1, pose.heading)
        local = (pose.point + rays[:, None] - starts) / along  # for each point and wall: along it, and off it
        gaps = np.abs(local - np.clip(local.real, 0, lengths))
        gaps[:, ((pose.point - starts) / along).imag < 0] = np.inf  # those face away
        normals = 1j * along[nearest := gaps.argmin(axis=1)]
        slopes = np.column_stack([normals.real, normals.imag, (1j * rays / normals).real])
        weights = 1 / (1 + (gaps.min(axis=1) / width) ** 2)
        errors = local[np.arange(len(points)), nearest].imag
        x, y, turn = np.linalg.lstsq(slopes * weights[:, None], -errors * weights)[0].tolist()
        pose = Pose(pose.point + complex(x, y), pose.heading + turn)
    if (share := np.mean(gaps.min(axis=1) < 0.03)) < _ON_WALLS:
        raise SystemExit(f"base: lost, because only {share:.0%} of the lidars' points lie on the map's walls")
    return pose


def _odometry(O_T_EE: Sequence[float]) -> Pose:
    return Pose(complex(O_T_EE[12], O_T_EE[13]), math.atan2(O_T_EE[1], O_T_EE[0]))


class Navigator:
    """The base, with `pose` as its estimate on the map. It scans at rest, and trusts its odometry from stop to stop."""

    def __init__(self, sim: SimClient, walls: Sequence[Wall], guess: Pose) -> None:
        self._sim, self._walls = sim, walls
        self._robot = Robot(address("base"), RealtimeConfig.kIgnore)
        self._correct(guess)

    def drive(self, goal: Pose) -> None:
        """Goes there on one arc of less than a half turn. Its twist keeps its direction, so the wheels steer once."""
        vx, vy, wz = self.pose.to(goal).twist()
        way, angle = max(math.hypot(vx, vy), 1e-9), max(abs(wz), 1e-9)
        if max(way, angle) < _THERE:
            return
        # The rate is the share of the arc in a second. It follows the odometry and not the clock, so it creeps for as
        # long as the wheels steer, and a slow wheel makes the leg longer and not shorter.
        top, ramp = min(SPEED / way, TURNING_SPEED / angle), min(ACCELERATION / way, TURNING_ACCELERATION / angle)
        control = self._robot.start_cartesian_velocity_control(ControllerMode.JointImpedance)
        start = _odometry(control.readOnce()[0].O_T_EE)
        step = Pose(0)
        rate = elapsed = 0.0
        finished = False
        while True:
            command = CartesianVelocities([rate * vx, rate * vy, 0, 0, 0, rate * wz])
            command.motion_finished = finished
            control.writeOnce(command)
            if finished:
                break
            state, period = control.readOnce()
            elapsed += period.to_sec()
            step = start.to(_odometry(state.O_T_EE))
            x, y, turn = step.twist()
            done = (x * vx + y * vy + turn * wz) / (way**2 + angle**2)
            over = done >= 1 or elapsed > _PATIENCE
            wanted = 0 if over else min(top, _CREEP * top + math.sqrt(1.7 * ramp * max(0, min(done, 1 - done))))
            rate += max(-ramp * period.to_sec(), min(ramp * period.to_sec(), wanted - rate))
            finished = over and rate == 0
        if elapsed > _PATIENCE:
            raise SystemExit(f"base: stuck after {done:.0%} of its way")
        self._correct(self.pose.then(step))

    def _correct(self, guess: Pose) -> None:
        self.pose = match(scan(self._sim), self._walls, guess)
        (point, heading), (shift, turn) = self.pose, guess.to(self.pose)
        print(
            f"base: at x {point.real:.3f}, y {point.imag:.3f}, heading {heading:.3f}; "
            f"the lidars have corrected {abs(shift) * 1000:.0f} mm and {abs(turn) * 1000:.0f} mrad"
        )

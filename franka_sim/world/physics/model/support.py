"""Where a mobile rig's centre of mass is over its wheels, from the poses alone."""

from typing import NamedTuple

import mujoco
import numpy as np

from franka_sim._util.rigid import Matrix
from franka_sim.robot.description.robots import BaseDescription
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.world.physics.model.scene import CompiledScene

_UPRIGHT = 0.8  # the cosine of the tilt from which a plumb line ends at the lowest wheel's height


class Support(NamedTuple):
    """Points of the world, in m. Both polygons run anticlockwise, seen from above."""

    centre: Matrix
    """The centre of mass of the base and all that is mounted on it."""
    plumb: Matrix
    """The point below it, on the plane of the wheels."""
    wheels: Matrix
    """Where the wheels meet that plane."""
    polygon: Matrix
    """What bears the chassis. The rocker's pair counts as one corner, below its pivot."""

    @property
    def room(self) -> float:
        """How far the centre of mass is inside the polygon, seen from above, in m. Outside it is negative."""
        corners = self.polygon[:, :2]
        edges, offsets = np.roll(corners, -1, axis=0) - corners, self.centre[:2] - corners
        areas = edges[:, 0] * offsets[:, 1] - edges[:, 1] * offsets[:, 0]
        return float((areas / np.maximum(np.linalg.norm(edges, axis=1), 1e-9)).min())

    def __str__(self) -> str:
        side = "inside" if self.room >= 0 else "outside"
        height = self.centre[2] - self.plumb[2]
        return f"{height:.2f} m above the wheels, {abs(1000 * self.room):.0f} mm {side} the support polygon"


def support_of(scene: CompiledScene, base: BaseDescription) -> Support:
    probe = scene.posed()
    mujoco.mj_comPos(scene.model, probe)
    centre = probe.subtree_com[scene.frames[BASE_LINK][0]].copy()
    chassis = scene.pose(BASE_LINK)
    up, origin = chassis[:3, 2], chassis[:3, 3]

    wheels = [scene.pose(wheel.axle.child)[:3, 3] - wheel.radius * up for wheel in base.wheels]
    corners = [point for point, wheel in zip(wheels, base.wheels, strict=True) if not (base.rocker and wheel.on_rocker)]
    if base.rocker:
        pivot = scene.pose(base.rocker.child)[:3, 3]
        corners.append(pivot - (pivot - origin) @ up * up)
    is_upright = up[2] > _UPRIGHT
    drop = (centre - origin) @ up / up[2] if is_upright else centre[2] - min(wheel[2] for wheel in wheels)
    return Support(centre, centre - (0, 0, drop), _anticlockwise(wheels), _anticlockwise(corners))


def _anticlockwise(points: list[Matrix]) -> Matrix:
    x, y, _ = (points - np.mean(points, axis=0)).T
    return np.array(points)[np.argsort(np.arctan2(y, x))]

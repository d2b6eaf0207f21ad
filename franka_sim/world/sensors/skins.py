"""Meshes with texture coordinates, which put a picture upright on a wall or a primitive, and never mirror it."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from franka_sim._util.rigid import Matrix

_AROUND, _ALONG = 64, 16  # the steps of a round shape: about its axis, and from a pole to the equator
_X, _Y, _Z = np.eye(3)


class Patch(NamedTuple):
    """A grid of vertices (rows, columns, 3), from a picture's top left, with their normals."""

    points: Matrix
    normals: Matrix
    places: Matrix
    """Where each vertex is in the picture (rows, columns, 2): across and down, in m."""


def panel(middle: Matrix, normal: Matrix, half: Matrix, step: float = np.inf) -> Patch:
    """A box's face, seen from where the normal points. `half` is the box's half sizes, and `step` the grid's, in m.

    A level face is upright for someone who looks along +x.
    """
    up = _X if normal[2] else _Z
    right = np.cross(up, normal)
    sides = [2 * float(np.abs(axis) @ half) for axis in (right, up)]
    across, down = np.meshgrid(*(np.linspace(0, side, 2 + int(side / step)) for side in sides))
    points = middle + (across[..., None] - sides[0] / 2) * right - (down[..., None] - sides[1] / 2) * up
    return Patch(points, np.broadcast_to(normal, points.shape), np.dstack([across, down]))


def primitive(shape: str, size: Sequence[float]) -> list[Patch]:
    """A scene's shape. A round one is wrapped once, with the picture's middle towards -x."""
    if shape == "box":
        half = np.divide(size, 2)
        return [panel(normal * half, normal, half) for normal in (*np.eye(3), *-np.eye(3))]
    radius, half_length = size[0], 0.0 if shape == "sphere" else size[1] / 2
    if shape == "cylinder":
        side = _turned([radius] * 2, [half_length, -half_length], [0, 0])
        top = _turned([0, radius], [half_length] * 2, [np.pi / 2] * 2)
        bottom = _turned([radius, 0], [-half_length] * 2, [-np.pi / 2] * 2)
        return [
            side,
            *(cap._replace(places=radius - cap.points[..., 1::-1] * (up, 1)) for cap, up in ((top, 1), (bottom, -1))),
        ]
    rise = np.linspace(np.pi / 2, 0, _ALONG + 1)
    slopes = np.concatenate([rise, -rise[::-1]])
    return [_turned(radius * np.cos(slopes), radius * np.sin(slopes) + np.copysign(half_length, slopes), slopes)]


def _turned(
    radii: Sequence[float] | Matrix, heights: Sequence[float] | Matrix, slopes: Sequence[float] | Matrix
) -> Patch:
    """An outline, from top to bottom, turned about z. `slopes` are its normals' angles above the level."""
    angles = np.linspace(0, 2 * np.pi, _AROUND + 1)
    outwards = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    points = np.multiply.outer(radii, outwards) + np.multiply.outer(heights, _Z)[:, None]
    normals = np.multiply.outer(np.cos(slopes), outwards) + np.multiply.outer(np.sin(slopes), _Z)[:, None]
    down = np.cumsum([0, *np.hypot(np.diff(radii), np.diff(heights))])
    return Patch(points, normals, np.dstack(np.meshgrid(angles * max(radii), down)))


def add_skin(
    spec: mujoco.MjSpec, body: mujoco.MjsBody, patches: Sequence[Patch], tile: Sequence[float] | None = None
) -> mujoco.MjsGeom:
    """Adds a geom that is only drawn, and only from its front. A picture covers `tile`, in m, or else each patch."""
    faces = []
    first = 0
    for patch in patches:
        grid = first + np.arange(patch.places.size // 2).reshape(patch.places.shape[:2])
        corners = np.dstack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]]).reshape(-1, 4)
        faces += [corners[:, [0, 1, 2]], corners[:, [0, 2, 3]]]
        first += grid.size
    mesh = spec.add_mesh(name=f"skin{len(spec.meshes)}", inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
    mesh.uservert = np.concatenate([patch.points.ravel() for patch in patches])
    mesh.usernormal = np.concatenate([patch.normals.ravel() for patch in patches])
    mesh.usertexcoord = np.concatenate([(each.places / (tile or each.places.max((0, 1)))).ravel() for each in patches])
    mesh.userface = np.concatenate(faces).ravel()
    kind = mujoco.mjtGeom.mjGEOM_MESH
    return body.add_geom(type=kind, meshname=mesh.name, contype=0, conaffinity=0, group=1, density=0)

"""Draws a scenery's cameras."""

import math

import mujoco
import numpy as np
from numpy.typing import NDArray

from franka_sim.api.answers import Intrinsics
from franka_sim.sensors.gl import require_gl
from franka_sim.sensors.scenery import FAR, Scenery

_KEPT_SIZES = 3


class CameraRenderer:
    """Draws colour and depth images of the scenery as it is posed. It keeps a renderer for each recent size."""

    def __init__(self, scenery: Scenery) -> None:
        self._scenery = scenery
        self._renderers: dict[tuple[int, int], mujoco.Renderer] = {}

    def intrinsics(self, name: str, width: int, height: int) -> Intrinsics:
        focal = height / 2 / math.tan(math.radians(self._scenery.model.camera(name).fovy[0]) / 2)
        return Intrinsics(width=width, height=height, fx=focal, fy=focal, cx=(width - 1) / 2, cy=(height - 1) / 2)

    def colour(self, name: str, width: int, height: int) -> NDArray[np.uint8]:
        """An RGB image (height, width, 3)."""
        renderer = self._aimed(name, width, height)
        renderer.disable_depth_rendering()
        return np.asarray(renderer.render())

    def depth(self, name: str, width: int, height: int) -> NDArray[np.uint16]:
        """An image (height, width) of millimetres along the optical axis, with 0 for nothing."""
        renderer = self._aimed(name, width, height)
        renderer.enable_depth_rendering()
        metres = renderer.render()
        return np.where(metres < 0.99 * FAR, np.rint(metres * 1000), 0).astype(np.uint16)

    def _aimed(self, name: str, width: int, height: int) -> "mujoco.Renderer":
        require_gl()
        model, renderer = self._scenery.model, self._renderers.pop((width, height), None)
        if renderer is None:
            if len(self._renderers) >= _KEPT_SIZES:
                self._renderers.pop(next(iter(self._renderers))).close()
            model.vis.global_.offwidth, model.vis.global_.offheight = width, height
            renderer = mujoco.Renderer(model, height, width, max_geom=model.ngeom + 100)
            for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
                renderer.scene.flags[flag] = False
        self._renderers[width, height] = renderer
        renderer.update_scene(self._scenery.data, name)
        return renderer

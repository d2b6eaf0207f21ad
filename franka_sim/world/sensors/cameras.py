"""Draws a scenery's cameras: in this process, or in a child where a fork has left OpenGL unusable."""

import contextlib
import logging
import math
import os
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from franka_sim._util.channel import expect
from franka_sim._util.child import Child, parent
from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Intrinsics
from franka_sim.api.requests import USUAL_SIZE
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.scene.export import export_rig, import_rig
from franka_sim.world.sensors.gl import is_inherited, require_gl
from franka_sim.world.sensors.scenery import AMBIENT, FAR, HEADLIGHT, Scenery

_KEPT_SIZES = 6
_BRIGHTEST = 0.97  # of white, for a white surface that faces every light
_LONGEST_SIDE = 4096


class CameraRenderer:
    """Draws colour, depth and segmentation images of the posed scenery. It keeps a renderer for each recent size."""

    def __init__(self, scenery: Scenery) -> None:
        self.scenery = scenery
        scene = scenery.config.scene
        self._own = scene.cameras
        self._renderers: dict[tuple[int, int, bool], mujoco.Renderer] = {}
        self._painters: dict[int, Child] = {}
        """The child that draws, by the id of the process that has started it: a fork must not use its parent's."""
        self._smooth = scene.camera_quality == "high"
        ranges = {name: each.intensity for name, each in scene.randomize.items() if each.intensity}
        most = sum(max([light.intensity, *ranges.get(name, ())]) for name, light in scene.lights.items())
        self._exposure = min(1.0, (_BRIGHTEST - AMBIENT - HEADLIGHT) / (most or 0.7))
        """A factor on all of the scene's lights, so that white does not clip at their brightest draw."""
        self.segments = ["", *dict.fromkeys([FLOOR, *scenery.config.preset.hosts, *scenery.stage.owners])]
        """What each value of a segmentation stands for."""
        self._segment_of = np.array([*map(self.segments.index, scenery.stage.owners), 0], np.uint16)

    def size(self, name: str, width: int | None = None, height: int | None = None) -> tuple[int, int]:
        """The size of an image, of which either side may be left to the camera."""
        if not (name in self._own and (own := self._own[name].size)):
            return width or USUAL_SIZE[0], height or USUAL_SIZE[1]
        if not (scale := (width or 0) / own[0] or (height or 0) / own[1]):
            return own
        across, down = (min(_LONGEST_SIDE, max(2, 2 * round(side * scale / 2))) for side in own)  # even, for videos
        return width or across, height or down

    def intrinsics(self, name: str, width: int, height: int) -> Intrinsics:
        """A camera's pinhole model at this size, in pixels. A scene's calibration is scaled as its image would be."""
        own = self._own.get(name)
        if own and own.size and own.fx and own.fy and own.cx is not None and own.cy is not None:
            across, down = width / own.size[0], height / own.size[1]
            cx, cy = own.cx * across + (across - 1) / 2, own.cy * down + (down - 1) / 2
            return Intrinsics(width=width, height=height, fx=own.fx * across, fy=own.fy * down, cx=cx, cy=cy)
        focal = height / 2 / math.tan(math.radians(self.scenery.model.camera(name).fovy[0]) / 2)
        return Intrinsics(width=width, height=height, fx=focal, fy=focal, cx=(width - 1) / 2, cy=(height - 1) / 2)

    def colour(self, name: str, width: int, height: int) -> NDArray[np.uint8]:
        """An RGB image (height, width, 3)."""
        if is_inherited():
            return self._from_painter("colour", name, width, height)
        renderer = self._aimed(name, width, height, self._smooth)
        renderer.disable_depth_rendering()
        renderer.disable_segmentation_rendering()
        for light in renderer.scene.lights[1 : renderer.scene.nlight]:  # the first is the headlight
            light.diffuse *= self._exposure
        return np.asarray(renderer.render())

    def depth(self, name: str, width: int, height: int) -> NDArray[np.uint16]:
        """An image (height, width) of millimetres along the optical axis, with 0 for nothing."""
        if is_inherited():
            return self._from_painter("depth", name, width, height)
        renderer = self._aimed(name, width, height, False)
        renderer.enable_depth_rendering()
        metres = renderer.render()
        return np.where(metres < 0.99 * FAR, np.rint(metres * 1000), 0).astype(np.uint16)

    def segmentation(self, name: str, width: int, height: int) -> NDArray[np.uint16]:
        """An image (height, width) of places in `segments`."""
        if is_inherited():
            return self._from_painter("segmentation", name, width, height)
        renderer = self._aimed(name, width, height, False)
        renderer.enable_segmentation_rendering()
        ids, kinds = np.moveaxis(renderer.render(), 2, 0)
        return np.asarray(self._segment_of[np.where(kinds == int(mujoco.mjtObj.mjOBJ_GEOM), ids, -1)])

    def close(self) -> None:
        if painter := self._painters.pop(os.getpid(), None):
            painter.stop()
        while self._renderers and not is_inherited():
            self._renderers.popitem()[1].close()

    def _from_painter(self, method: str, name: str, width: int, height: int) -> NDArray[Any]:
        """Has a child run that method, as in a forked vector environment. The first image starts the child."""
        try:
            if not (painter := self._painters.get(os.getpid())):
                require_gl()
                painter = self._painters[os.getpid()] = Child(__name__)
                painter.channel.send(export_rig(self.scenery.config))
            painter.channel.send((self.scenery.shown, method, name, width, height))
            return expect(np.ndarray, painter.channel.receive())
        except BaseException as error:  # after an interrupt too, or its answer would be taken for the next image
            self.close()
            if isinstance(error, ConnectionError):
                raise SetupError("the process that draws the cameras has died; its own output says why") from None
            raise

    def _aimed(self, name: str, width: int, height: int, smooth: bool) -> "mujoco.Renderer":
        """A renderer that looks through the camera. Only colours may be `smooth`: depths and ids cannot blend."""
        require_gl()
        model = self.scenery.model
        if not (renderer := self._renderers.pop((width, height, smooth), None)):
            if len(self._renderers) >= _KEPT_SIZES:
                self._renderers.pop(next(iter(self._renderers))).close()
            model.vis.global_.offwidth, model.vis.global_.offheight = width, height
            model.vis.quality.offsamples = 4 * smooth
            renderer = mujoco.Renderer(model, height, width, max_geom=model.ngeom + 100)
            renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = smooth
            renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._renderers[width, height, smooth] = renderer
        renderer.update_scene(self.scenery.data, name)
        if name in self._own and self._own[name].fx:
            for eye in renderer.scene.camera:
                _set_frustum(eye, self.intrinsics(name, width, height))
        return renderer


def _set_frustum(eye: mujoco.MjvGLCamera, lens: Intrinsics) -> None:
    """Gives an OpenGL camera these intrinsics. As in OpenCV, the middle of the top left pixel is at 0, 0."""
    across, down = eye.frustum_near / lens["fx"], eye.frustum_near / lens["fy"]
    eye.frustum_width = across * lens["width"] / 2
    eye.frustum_center = across * ((lens["width"] - 1) / 2 - lens["cx"])
    eye.frustum_top, eye.frustum_bottom = down * (lens["cy"] + 0.5), down * (lens["cy"] + 0.5 - lens["height"])


def _paint() -> None:
    """The child's program. It gets the rig, and then answers each pose and camera with its image."""
    logging.getLogger("franka_sim").addHandler(logging.NullHandler())  # its parent has said what is wrong with the rig
    with parent() as channel:
        scenery = Scenery(import_rig(expect(dict, channel.receive())), textured=True)
        with contextlib.closing(CameraRenderer(scenery)) as cameras:
            while True:
                shown, method, *view = expect(tuple, channel.receive())
                if shown:
                    scenery.show(*shown)
                channel.send(getattr(cameras, method)(*view))


if __name__ == "__main__":
    _paint()

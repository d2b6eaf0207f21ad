"""Draws a scenery's cameras: in this process, or in a child where a fork has left OpenGL unusable."""

import contextlib
import functools
import logging
import math
import os
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from franka_sim._util.channel import expect
from franka_sim._util.child import Child, parent
from franka_sim._util.errors import SetupError
from franka_sim._util.files.photos import read_photo
from franka_sim.api.answers import Intrinsics
from franka_sim.api.requests import USUAL_SIZE
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.props import WALLS, Effects
from franka_sim.world.scene.export import export_rig, import_rig
from franka_sim.world.sensors.dice import dice
from franka_sim.world.sensors.effects import AT_A_WRIST, Floats, Imager, develop, sense_depth
from franka_sim.world.sensors.gl import is_inherited, require_gl
from franka_sim.world.sensors.scenery import EVEN_LIGHT, FAR, Scenery
from franka_sim.world.sensors.warp import Warp

Mask = NDArray[np.bool_]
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
        self._dimming = min(1.0, (_BRIGHTEST - EVEN_LIGHT) / (most or 0.7))
        """A factor on all of the scene's lights, so that white does not clip at their brightest draw."""
        self.segments = ["", *dict.fromkeys([FLOOR, *scenery.config.preset.hosts, *scenery.stage.owners])]
        """What each value of a segmentation stands for."""
        self._segment_of = np.array([*map(self.segments.index, scenery.stage.owners), 0], np.uint16)
        self._is_wall = np.array([name == WALLS and bool(scene.room) for name in self.segments])
        self._imagers: dict[str, Imager] = {}
        for name in scenery.camera_links:
            usual = AT_A_WRIST if _is_on_an_arm(scenery, name) else Imager()
            self._imagers[name] = usual.changed(scene.camera_effects, self._own.get(name, Effects()))
        self._warp = functools.lru_cache(_KEPT_SIZES)(lambda *view: Warp(self.intrinsics(*view)))
        self._background = functools.lru_cache(_KEPT_SIZES)(_background)

    def size(self, name: str, width: int | None = None, height: int | None = None) -> tuple[int, int]:
        """The size of an image, of which either side may be left to the camera."""
        if not (name in self._own and (own := self._own[name].size)):
            return width or USUAL_SIZE[0], height or USUAL_SIZE[1]
        if not (scale := (width or 0) / own[0] or (height or 0) / own[1]):
            return own
        across, down = (min(_LONGEST_SIDE, max(2, 2 * round(side * scale / 2))) for side in own)  # even, for videos
        return width or across, height or down

    def intrinsics(self, name: str, width: int, height: int) -> Intrinsics:
        """A camera's model at this size, in pixels. A scene's calibration is scaled as its image would be."""
        own = self._own.get(name)
        distortion = [*(own.distortion if own else ())]
        distortion += [0.0] * (5 - len(distortion))
        if own and own.size and own.fx and own.fy and own.cx is not None and own.cy is not None:
            across, down = width / own.size[0], height / own.size[1]
            fx, fy = own.fx * across, own.fy * down
            cx, cy = own.cx * across + (across - 1) / 2, own.cy * down + (down - 1) / 2
        else:
            fx = fy = height / 2 / math.tan(math.radians(self.scenery.model.camera(name).fovy[0]) / 2)
            cx, cy = (width - 1) / 2, (height - 1) / 2
        return Intrinsics(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, distortion=distortion)

    def colour(self, name: str, width: int, height: int) -> NDArray[np.uint8]:
        """An RGB image (height, width, 3)."""
        if is_inherited():
            return self._from_painter("colour", name, width, height)
        looks = self.scenery.looks
        lens, warp = self._canvas(name, width, height)

        def lit(casting: Mask | None) -> NDArray[np.uint8] | Floats:
            renderer = self._aimed(name, lens, self._smooth)
            renderer.disable_depth_rendering()
            renderer.disable_segmentation_rendering()
            self._light(renderer.scene, casting)
            return warp.blend(renderer.render()) if warp else np.asarray(renderer.render())

        image = lit(~self._is_wall if self._smooth or name in looks.backgrounds else None)
        if file := looks.backgrounds.get(name):
            camera = self._own[name]
            shown = np.isin(self.segments, ["", FLOOR, *camera.background_shows]) | self._is_wall
            # The photograph has the shadows of what it shows, and is darkened by as much as the rest adds to those.
            shade = np.minimum(1, (image + np.float32(1)) / (lit(shown & ~self._is_wall) + np.float32(1)))
            photo = self._background(file, width, height, camera.size if camera.fx else None)
            image = np.where(shown[self.segmentation(name, width, height)][..., None], photo * shade, image)
        return develop(image, self._imagers[name], looks.exposures.get(name, 0.0), self._dice(f"camera {name}"))

    def depth(self, name: str, width: int, height: int) -> NDArray[np.uint16]:
        """An image (height, width) of millimetres along the optical axis, with 0 for nothing."""
        if is_inherited():
            return self._from_painter("depth", name, width, height)
        lens, warp = self._canvas(name, width, height)
        renderer = self._aimed(name, lens, False)
        renderer.enable_depth_rendering()
        metres = true = renderer.render()
        if errors := self._dice(f"depth {name}"):
            metres = sense_depth(true, lens, self._imagers[name], errors)
        millimetres = np.where(true < 0.99 * FAR, np.rint(metres * 1000), 0).astype(np.uint16)
        return warp.pick(millimetres) if warp else millimetres

    def segmentation(self, name: str, width: int, height: int) -> NDArray[np.uint16]:
        """An image (height, width) of places in `segments`."""
        if is_inherited():
            return self._from_painter("segmentation", name, width, height)
        lens, warp = self._canvas(name, width, height)
        renderer = self._aimed(name, lens, False)
        renderer.enable_segmentation_rendering()
        ids, kinds = np.moveaxis(renderer.render(), 2, 0)
        places = np.asarray(self._segment_of[np.where(kinds == int(mujoco.mjtObj.mjOBJ_GEOM), ids, -1)])
        return warp.pick(places) if warp else places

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
            painter.channel.send((self.scenery.shown, self.scenery.shot, method, name, width, height))
            return expect(np.ndarray, painter.channel.receive())
        except BaseException as error:  # after an interrupt too, or its answer would be taken for the next image
            self.close()
            if isinstance(error, ConnectionError):
                raise SetupError("the process that draws the cameras has died; its own output says why") from None
            raise

    def _dice(self, purpose: str) -> np.random.Generator | None:
        time, seed = self.scenery.shot
        return None if seed is None else dice(seed, purpose, round(time * 1000))

    def _canvas(self, name: str, width: int, height: int) -> tuple[Intrinsics, Warp | None]:
        """The pinhole camera to draw with, and the way from its image to the camera's, if the lens distorts."""
        lens = self.intrinsics(name, width, height)
        warp = self._warp(name, width, height) if any(lens["distortion"]) else None
        return warp.canvas if warp else lens, warp

    def _light(self, scene: mujoco.MjvScene, casting: Mask | None) -> None:
        """`casting` says which segments cast shadows. Walls must not, or no light would reach in."""
        scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = casting is not None
        for light in scene.lights[1 : scene.nlight]:  # the first is the headlight
            if light.castshadow:  # and so not the room's lamp
                light.diffuse *= self._dimming
        if casting is not None:
            for geom in scene.geoms[: scene.ngeom]:
                if geom.objtype == int(mujoco.mjtObj.mjOBJ_GEOM) and not casting[self._segment_of[geom.objid]]:
                    geom.category = mujoco.mjtCatBit.mjCAT_DECOR

    def _aimed(self, name: str, lens: Intrinsics, smooth: bool) -> "mujoco.Renderer":
        """A renderer that looks through the camera. Only colours may be `smooth`: depths and ids cannot blend."""
        require_gl()
        model = self.scenery.model
        width, height = lens["width"], lens["height"]
        if not (renderer := self._renderers.pop((width, height, smooth), None)):
            if len(self._renderers) >= _KEPT_SIZES:
                self._renderers.pop(next(iter(self._renderers))).close()
            model.vis.global_.offwidth, model.vis.global_.offheight = width, height
            quality = model.vis.quality
            quality.offsamples = 4 * smooth
            # A circle of n sides and radius r misses by 5 r / n^2. One of 3/4 of the image is within a pixel.
            quality.numslices = max(20, 4 * math.ceil(math.sqrt(2 * max(width, height)) / 4))
            quality.numstacks = max(8, 2 * (quality.numslices // 7))
            renderer = mujoco.Renderer(model, height, width, max_geom=model.ngeom + 100)
            renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._renderers[width, height, smooth] = renderer
        renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        renderer.update_scene(self.scenery.data, name)
        if name in self._own and self._own[name].fx:
            for eye in renderer.scene.camera:
                _set_frustum(eye, lens)
        return renderer


def _is_on_an_arm(scenery: Scenery, camera: str) -> bool:
    model = scenery.model
    shoulders = {model.body(arm.link(1)).id for arm in scenery.description.arms.values()}
    body = model.camera(camera).bodyid[0]
    while body and body not in shoulders:
        body = model.body_parentid[body]
    return bool(body)


def _background(file: str, width: int, height: int, calibrated: tuple[int, int] | None) -> NDArray[np.uint8]:
    """A photograph, cropped to the camera's shape. At another shape than a calibration's, it stretches as images do.

    It is not distorted, because the real lens has done that.
    """
    shape = calibrated or (width, height)
    photo = read_photo(file, 2 * max(*shape, width, height))
    return np.asarray(ImageOps.fit(photo, shape).resize((width, height)))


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
                shown, shot, method, *view = expect(tuple, channel.receive())
                if shown:
                    scenery.show(shown[0], shown[1], shot)
                channel.send(getattr(cameras, method)(*view))


if __name__ == "__main__":
    _paint()

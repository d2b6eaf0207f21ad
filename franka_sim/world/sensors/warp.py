"""Draws through a lens that distorts: a wider pinhole image is drawn, and each pixel is looked up in it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from franka_sim.api.answers import Intrinsics
from franka_sim.world.scene.lens import undistorted

_LONGEST_SIDE = 4096
_WIDEST = 2  # times the image's side


class Warp:
    """The look-up for one camera at one size. `canvas` is the pinhole camera to draw with."""

    def __init__(self, lens: Intrinsics) -> None:
        size = np.array([lens["width"], lens["height"]])
        focal, centre = np.array([[lens["fx"], lens["fy"]], [lens["cx"], lens["cy"]]])[..., None, None]
        rays = undistorted((np.array(np.meshgrid(*map(np.arange, size))) - centre) / focal, lens["distortion"])
        assert rays is not None, "the loader checks the lens"
        least = rays.min(axis=(1, 2), keepdims=True)
        span = rays.max(axis=(1, 2), keepdims=True) - least
        focal = np.minimum(focal, (np.minimum(_WIDEST * size, _LONGEST_SIDE)[:, None, None] - 3) / span)
        across, down = (rays - least) * focal
        width, height = math.ceil(across.max()) + 2, math.ceil(down.max()) + 2
        (fx, fy), (cx, cy) = focal.ravel().tolist(), (-least * focal).ravel().tolist()
        self.canvas = Intrinsics(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, distortion=[])
        self._nearest = (np.rint(down) * width + np.rint(across)).astype(np.int32)
        self._corner = (np.floor(down) * width + np.floor(across)).astype(np.int32)
        self._shares = [np.repeat((each % 1).astype(np.float32)[..., None], 3, axis=2) for each in (across, down)]

    def pick(self, image: NDArray[Any]) -> NDArray[Any]:
        """Takes the nearest pixel, for depths and ids, which cannot blend."""
        return np.asarray(image.take(self._nearest))

    def blend(self, image: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Interpolates an RGB image."""
        pixels = image.reshape(-1, 3)
        across, down = self._shares

        def row(start: int) -> NDArray[np.float32]:
            left, right = (pixels[start + step :].take(self._corner, 0).astype(np.float32) for step in range(2))
            return np.asarray(left + (right - left) * across)

        upper = row(0)
        return np.asarray(upper + (row(self.canvas["width"]) - upper) * down)

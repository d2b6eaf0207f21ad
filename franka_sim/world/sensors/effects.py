"""What a real camera does to a perfect image. docs/images.md lists the figures, all of which are ours."""

import functools
import math
from dataclasses import asdict, dataclass, fields

import numpy as np
from numpy.typing import NDArray

from franka_sim.api.answers import Intrinsics
from franka_sim.world.physics.props import Effects

Floats = NDArray[np.float32]
_GAMMA = 2.2
_DARK = 0.15  # the share of mid-grey's noise variance that black has too
_SPARE = 2**18  # the places at which a frame's noise may start in the store
_BLOTCH = 4  # pixels: the side of the patches in which a stereo matcher errs alike
_RAGGED = 0.2  # the standard deviation of the grazing angle, as a share of it


@dataclass(frozen=True)
class Imager:
    """One camera's `Effects`, with the defaults for those that the scene leaves out."""

    exposure: float = 0.0
    noise: float = 0.008
    blur: float = 0.5
    vignette: float = 0.12
    depth_range: tuple[float, float] = (0.1, 10.0)
    grazing: float = 0.1
    baseline: float = 0.05
    depth_noise: float = 0.0

    def changed(self, *tables: Effects) -> "Imager":
        """A later table overrides an earlier one."""
        given = [(each.name, getattr(table, each.name)) for table in tables for each in fields(Effects)]
        return Imager(**asdict(self) | {name: value for name, value in given if value is not None})


AT_A_WRIST = Imager(depth_range=(0.07, 3.0), baseline=0.018)


def develop(
    image: NDArray[np.uint8] | Floats, imager: Imager, stops: float, dice: np.random.Generator | None
) -> NDArray[np.uint8]:
    """Exposes an RGB image, with `stops` more. With dice it also gets the blur, the vignette and the noise."""
    gain = 2 ** ((imager.exposure + stops) / _GAMMA)
    if dice is None and gain == 1 and image.dtype == np.uint8:
        return np.asarray(image, np.uint8)
    levels = image.astype(np.float32)
    if dice and imager.blur:
        levels = _blurred(levels, imager.blur)
    if gain != 1:
        levels *= gain
    if dice and imager.vignette:
        levels *= _vignette(*image.shape[:2], imager.vignette)
    if dice and imager.noise:  # the variance grows with the light, as that of a count of photons does
        spread = levels * np.float32((255 * imager.noise) ** 2 * (1 - _DARK) / 128)
        spread += (255 * imager.noise) ** 2 * _DARK
        np.sqrt(spread, out=spread)
        spread *= _normals(levels.size)[dice.integers(_SPARE) :][: levels.size].reshape(levels.shape)
        levels += spread
    levels += 0.5
    return np.clip(levels, 0, 255, out=levels).astype(np.uint8)


def _blurred(levels: Floats, deviation: float) -> Floats:
    reach = max(1, round(2.5 * deviation))
    taps = np.exp(-0.5 * (np.arange(reach + 1) / max(deviation, 0.01)) ** 2)
    taps = (taps / (2 * taps.sum() - taps[0])).tolist()
    padded = np.pad(levels, ((reach, reach), (reach, reach), (0, 0)), "edge")
    for axis in range(2):
        lines = padded.swapaxes(0, axis)
        count = len(lines) - 2 * reach
        total = lines[reach:][:count] * taps[0]
        for step in range(1, reach + 1):
            pair = lines[reach - step :][:count] + lines[reach + step :][:count]
            pair *= taps[step]
            total += pair
        padded = total.swapaxes(0, axis)
    return padded


@functools.lru_cache(4)
def _vignette(height: int, width: int, loss: float) -> Floats:
    down, across = (np.arange(side) - (side - 1) / 2 for side in (height, width))
    squares = down[:, None] ** 2 + across**2
    return np.repeat((1 - loss * squares / squares.max()).astype(np.float32)[..., None], 3, axis=2)


@functools.lru_cache(4)
def _normals(count: int) -> Floats:
    """A store of noise, from which each frame takes a stretch: drawing it anew would take longer than the frame."""
    return np.random.default_rng(0).standard_normal(count + _SPARE, np.float32)


def sense_depth(metres: Floats, lens: Intrinsics, imager: Imager, dice: np.random.Generator) -> Floats:
    """A pinhole camera's true depths as a stereo sensor measures them, with 0 in its holes.

    The second eye is on the right, so each near thing has a shadow on its left, and so has the image's left edge. The
    error at the depth z is z^2 depth_noise / (fx baseline): a depth_noise of 0.1 gives 4 mm at 1 m with fx = 500.
    """
    height, width = metres.shape

    def blotches() -> Floats:
        coarse = dice.standard_normal((height // _BLOTCH + 1, width // _BLOTCH + 1), np.float32)
        return coarse.repeat(_BLOTCH, 0).repeat(_BLOTCH, 1)[:height, :width]

    nearness = np.reciprocal(metres)
    columns = np.arange(width, dtype=np.float32)
    seen = (metres >= imager.depth_range[0]) & (metres <= imager.depth_range[1])
    if imager.grazing:
        seen &= _sines(nearness, lens) > math.sin(imager.grazing) * (1 + _RAGGED * blotches())
    if imager.baseline:
        # The second eye sees each pixel in this column, unless it is off its image or a nearer thing covers it.
        there = columns - lens["fx"] * imager.baseline * nearness
        covered = np.minimum.accumulate(there[:, ::-1], axis=1)[:, ::-1]
        seen &= (there >= -0.5) & (there < covered + 0.5)
        if imager.depth_noise:
            nearness += imager.depth_noise * width / 640 / (lens["fx"] * imager.baseline) * blotches()
            seen &= nearness > 1 / 65  # what 16 bits of millimetres hold
    return np.divide(1, nearness, out=np.zeros_like(nearness), where=seen)


def _sines(nearness: Floats, lens: Intrinsics) -> Floats:
    """The sine of the angle between each ray and its surface. On a plane, 1 / depth is linear in the pixel's place."""
    height, width = nearness.shape
    x = (np.arange(width, dtype=np.float32) - lens["cx"]) / lens["fx"]
    y = (np.arange(height, dtype=np.float32)[:, None] - lens["cy"]) / lens["fy"]
    across, down = _slopes(nearness.T).T * lens["fx"], _slopes(nearness) * lens["fy"]
    ahead = nearness - across * x - down * y
    return np.asarray(nearness / np.sqrt((across**2 + down**2 + ahead**2) * (x * x + y * y + 1)))


def _slopes(values: Floats) -> Floats:
    """Each row's change, on the side where that is less, so that the edge of a thing does not count as a slope."""
    steps = np.diff(values, axis=0)
    slopes = np.zeros_like(values)
    slopes[1:-1] = np.where(np.abs(steps[1:]) < np.abs(steps[:-1]), steps[1:], steps[:-1])
    slopes[:1], slopes[-1:] = slopes[1:2], slopes[-2:-1]
    return slopes

"""Textures: photographs, and patterns, which are grey, tile without a seam and take their surface's colour."""

import functools
import math
from collections.abc import Sequence
from typing import Literal

import mujoco
import numpy as np
from PIL import Image, ImageOps

from franka_sim._util.files.photos import read_photo
from franka_sim._util.rigid import Matrix
from franka_sim.world.physics.props import NO_TEXTURE, TEXTURES, is_photo

On = Literal["plane", "skin", "solid"]
"""What a texture lies on: the endless floor, a mesh with texture coordinates, or any other shape, from six sides."""
OURS = "franka-sim/"
"""The start of the name of each texture that is added here, and not by a prop's own file."""
_SIDE, _PHOTO_SIDE = 512, 1024  # pixels
_REPEATS = {"wood": 1.5, "tiles": 1.0, "fabric": 8.0, "metal": 3.0, "speckle": 3.0}  # in a metre, about


def _noise(dice: np.random.Generator, along: float, across: float) -> Matrix:
    """A square of smooth noise from -1 to 1, whose features are about that many 256ths of it along and across."""
    waves = np.fft.fftfreq(_SIDE, 256 / _SIDE)
    smoothing = np.exp(-((waves[:, None] * across) ** 2 + (waves * along) ** 2) * 4)
    field = np.fft.ifft2(np.fft.fft2(dice.normal(size=(_SIDE, _SIDE))) * smoothing).real
    return np.asarray(np.clip((field - field.mean()) / (3 * field.std()), -1, 1))


@functools.cache
def pattern(name: str) -> Matrix:
    """A texture as a square of shades from 0 to 1."""
    dice = np.random.default_rng(TEXTURES.index(name))
    down, across = np.mgrid[:_SIDE, :_SIDE] / _SIDE
    if name == "wood":
        rings = (36 * down + 2 * _noise(dice, 200, 25) + 0.15 * _noise(dice, 20, 4)) % 1
        planks = dice.uniform(-0.035, 0.035, 8)[(8 * down).astype(int)]
        shade = 0.92 - 0.09 * rings**3 + planks + 0.06 * _noise(dice, 40, 1) + 0.06 * _noise(dice, 4, 0.3)
    elif name == "tiles":
        tones = dice.uniform(-0.04, 0.04, (2, 2))[(2 * down).astype(int), (2 * across).astype(int)]
        joints = (np.minimum(2 * down % 1, 2 * across % 1) < 0.012) * 0.25
        shade = 0.92 + tones + 0.05 * _noise(dice, 6, 6) - joints
    elif name == "fabric":
        shade = 0.85 + 0.1 * np.sin(32 * np.pi * down) * np.sin(32 * np.pi * across) + 0.08 * _noise(dice, 2, 2)
    elif name == "metal":
        shade = 0.9 + 0.1 * _noise(dice, 90, 0.5)
    else:
        shade = 0.86 + 0.16 * _noise(dice, 2, 2) + 0.05 * _noise(dice, 25, 25)
    return np.asarray(np.clip(shade, 0, 1))


class Materials:
    """Adds textures to a model, each once."""

    def __init__(self, spec: mujoco.MjSpec) -> None:
        self._spec = spec
        self._names: dict[tuple[object, ...], str] = {}

    def add(self, texture: str, on: On, behind: Sequence[float], tile: Sequence[float] | None, glow: float = 0) -> str:
        """Returns the material's name. A photograph is cropped to the shape of its `tile`, if it has one.

        The colour `behind` shows where it is transparent. `glow` is the light that a surface gets from all around.
        """
        key = (texture, on, glow, *((tuple(behind), tile) if is_photo(texture) else (tile,) * (on == "skin")))
        if key not in self._names:
            self._names[key] = name = f"{OURS}{len(self._names)}/{texture if texture in TEXTURES else 'own'}"
            material = self._spec.add_material(name=name, texuniform=on == "plane", specular=0, emission=glow)
            if on == "plane":
                sides = tile[::-1] if is_photo(texture) and tile else [1 / _REPEATS[texture]] * 2
                material.texrepeat = np.divide(2, sides)
            if texture != NO_TEXTURE:
                image = _photo(texture, on, behind, tile) if is_photo(texture) else _pattern(texture, on, tile)
                faces = 6 if on == "solid" else 1
                kind = mujoco.mjtTexture.mjTEXTURE_CUBE if on == "solid" else mujoco.mjtTexture.mjTEXTURE_2D
                added = self._spec.add_texture(name=name, type=kind, width=image.width, height=faces * image.height)
                added.nchannel, added.data = 3, image.tobytes() * faces
                material.textures[int(mujoco.mjtTextureRole.mjTEXROLE_RGB)] = name
        return self._names[key]


def _photo(file: str, on: On, behind: Sequence[float], tile: Sequence[float] | None) -> Image.Image:
    image = read_photo(file, _PHOTO_SIDE, behind)
    if on == "solid":
        return image.resize((_SIDE, _SIDE))
    if tile:
        scale = min(image.width / tile[0], image.height / tile[1])
        image = ImageOps.fit(image, (max(1, round(scale * tile[0])), max(1, round(scale * tile[1]))))
    if on == "plane":  # upright for someone who looks along +x, as on a room's floor
        image = image.transpose(Image.Transpose.ROTATE_270)
    return image.resize((4 * math.ceil(image.width / 4), image.height))  # OpenGL reads rows in fours of bytes


def _pattern(name: str, on: On, tile: Sequence[float] | None) -> Image.Image:
    """On a skin, the pattern is repeated to fill the tile."""
    image = Image.fromarray(np.rint(255 * pattern(name)).astype(np.uint8))
    if on == "skin" and tile:
        across, down = (min(16, max(1, int(_REPEATS[name] * side))) for side in tile)
        image = Image.fromarray(np.tile(image, (down, across))).resize((_SIDE, _SIDE))
    return image.convert("RGB")

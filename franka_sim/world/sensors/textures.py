"""The patterns of the floor and the furniture. Each is grey, tiles without a seam, and takes its prop's colour."""

import mujoco
import numpy as np

from franka_sim._util.rigid import Matrix
from franka_sim.world.scene.looks import TEXTURES

_SIDE = 256  # pixels
_REPEATS = {"wood": 1.5, "tiles": 1.0, "fabric": 8.0, "metal": 3.0, "speckle": 3.0}  # in a metre, about


def _noise(dice: np.random.Generator, along: float, across: float) -> Matrix:
    """A square of smooth noise from -1 to 1, whose features are about that many pixels along and across."""
    waves = np.fft.fftfreq(_SIDE)
    smoothing = np.exp(-((waves[:, None] * across) ** 2 + (waves * along) ** 2) * 4)
    field = np.fft.ifft2(np.fft.fft2(dice.normal(size=(_SIDE, _SIDE))) * smoothing).real
    return np.asarray(np.clip((field - field.mean()) / (3 * field.std()), -1, 1))


def pattern(name: str) -> Matrix:
    """A texture as a square of shades from 0 to 1."""
    dice = np.random.default_rng(TEXTURES.index(name))
    down, across = np.mgrid[:_SIDE, :_SIDE] / _SIDE
    if name == "wood":
        rings = np.sin(2 * np.pi * (14 * down + 1.2 * _noise(dice, 120, 25)))
        shade = 0.87 + 0.06 * rings + 0.08 * _noise(dice, 50, 1)
    elif name == "tiles":
        tones = dice.uniform(-0.04, 0.04, (2, 2))[(2 * down).astype(int), (2 * across).astype(int)]
        joints = (np.minimum(2 * down % 1, 2 * across % 1) < 0.025) * 0.25
        shade = 0.92 + tones + 0.05 * _noise(dice, 6, 6) - joints
    elif name == "fabric":
        shade = 0.85 + 0.1 * np.sin(32 * np.pi * down) * np.sin(32 * np.pi * across) + 0.08 * _noise(dice, 2, 2)
    elif name == "metal":
        shade = 0.9 + 0.1 * _noise(dice, 90, 0.5)
    else:
        shade = 0.86 + 0.16 * _noise(dice, 2, 2) + 0.05 * _noise(dice, 25, 25)
    return np.asarray(np.clip(shade, 0, 1))


def material_name(texture: str, flat: bool) -> str:
    return f"franka-sim/{texture}{'/flat' * flat}"


def add_material(spec: mujoco.MjSpec, texture: str, flat: bool) -> None:
    """Adds a texture's material: a `flat` one for the floor, or else a cube map, which wraps any shape."""
    name = material_name(texture, flat)
    pixels = np.repeat(np.rint(255 * pattern(texture)).astype(np.uint8), 3)
    kind, faces = (mujoco.mjtTexture.mjTEXTURE_2D, 1) if flat else (mujoco.mjtTexture.mjTEXTURE_CUBE, 6)
    added = spec.add_texture(name=name, type=kind, width=_SIDE, height=faces * _SIDE, nchannel=3)
    added.data = pixels.tobytes() * faces
    material = spec.add_material(name=name, texuniform=flat, texrepeat=[2 * _REPEATS[texture]] * 2, specular=0)
    material.textures[int(mujoco.mjtTextureRole.mjTEXROLE_RGB)] = name

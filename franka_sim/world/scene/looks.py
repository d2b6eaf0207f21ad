"""What a seed varies for the cameras alone: textures, the floor's colour, and the cameras' own poses.

The draws follow a stage's appearance as plain numbers, so that they reach every process that draws, and recordings.
"""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from franka_sim._util.rigid import Matrix, transform
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.props import Texture
from franka_sim.world.scene.checks import BASE
from franka_sim.world.scene.layout import Layout
from franka_sim.world.scene.schema import Scene

TEXTURES: tuple[str, ...] = get_args(Texture)


@dataclass(frozen=True)
class Looks:
    """The textures, the floor's colour and the cameras' offsets of one layout."""

    textures: dict[str, str]
    """The texture of each prop and of the floor. One that is left out is plain."""
    floor_colour: Sequence[float]
    camera_offsets: dict[str, Matrix]
    """The 4x4 offset of each camera, in its own optical frame."""


def _varied(scene: Scene) -> list[tuple[str, str, int]]:
    """Each draw's name, its kind, and the count of its numbers."""
    found = []
    others = {FLOOR, *scene.furniture, *scene.objects, *scene.lights, *({BASE} - scene.cameras.keys())}
    for name, ranges in scene.randomize.items():
        is_camera = name not in others and (name in scene.cameras or not ranges.variations)  # else it is a role
        found += [(name, "texture", 1)] * ranges.texture + [(name, "pose", 6)] * is_camera
        found += [(name, "colour", 3)] * (name == FLOOR and ranges.colour)
    return found


def count_draws(scene: Scene) -> int:
    return sum(count for _, _, count in _varied(scene))


def draw_looks(scene: Scene, layout: Layout) -> list[float]:
    draws: list[float] = []
    for name, kind, _ in _varied(scene):
        dice = layout.dice(f"{name} {kind}")
        ranges = scene.randomize[name]
        if kind == "texture":
            draws.append(dice.randrange(len(TEXTURES)) if layout.randomized else -1)
        elif kind == "colour":
            muted = colorsys.hsv_to_rgb(dice.random(), dice.uniform(0, 0.4), dice.uniform(0.3, 0.8))
            draws += muted if layout.randomized else scene.floor.colour
        else:
            spans = (ranges.x, ranges.y, ranges.z, ranges.roll, ranges.pitch, ranges.yaw)
            draws += (dice.uniform(*span) * layout.randomized for span in spans)
    return draws


def read_looks(scene: Scene, draws: Sequence[float] | Matrix) -> Looks:
    """The looks that the scene file gives, changed by the numbers from `draw_looks`."""
    textures = {name: str(prop.texture) for name, prop in (scene.furniture | scene.objects).items() if prop.texture}
    textures |= {FLOOR: scene.floor.texture} if scene.floor.texture in TEXTURES else {}
    colour = list(scene.floor.colour)
    offsets = {}
    at = 0
    for name, kind, count in _varied(scene):
        values = np.asarray(draws[at : at + count]).tolist()
        at += count
        if kind == "texture" and values[0] >= 0:
            textures[name] = TEXTURES[int(values[0])]
        elif kind == "colour":
            colour = values
        elif kind == "pose":
            offsets[name] = transform(values[:3], values[3:])
    return Looks(textures, colour, offsets)

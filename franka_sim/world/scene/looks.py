"""What a seed varies for the eye alone: textures, the room's colours, and cameras' poses, exposures and backgrounds.

The draws follow a stage's appearance as plain numbers, so that they reach every process that draws, and recordings.
"""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from franka_sim._util.rigid import Matrix, transform
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.props import NO_TEXTURE, Furniture
from franka_sim.world.scene.checks import BASE
from franka_sim.world.scene.layout import Layout
from franka_sim.world.scene.schema import Scene


@dataclass(frozen=True)
class Looks:
    """The looks of one layout, by the name of a surface or a camera."""

    textures: dict[str, str]
    """A surface that is left out is plain."""
    colours: dict[str, Sequence[float]]
    """Those of the floor and the room. The stage has the props'."""
    backgrounds: dict[str, str]
    camera_offsets: dict[str, Matrix] = field(default_factory=dict)
    """The 4x4 offset of each camera, in its own optical frame."""
    exposures: dict[str, float] = field(default_factory=dict)
    """The stops that are added to each camera's exposure."""


def _own_colours(scene: Scene) -> dict[str, Sequence[float]]:
    return {name: each.colour for name, each in scene.surfaces.items() if not isinstance(each, Furniture)}


def _varied(scene: Scene) -> list[tuple[str, str, int]]:
    """Each draw's name, its kind, and the count of its numbers."""
    found = []
    others = {*scene.surfaces, *scene.lights, *({BASE} - scene.cameras.keys())}
    coloured = _own_colours(scene)
    for name, ranges in scene.randomize.items():
        is_camera = name not in others and (name in scene.cameras or not ranges.variations)  # else it is a role
        found += [(name, "texture", 1)] * bool(ranges.texture) + [(name, "pose", 6)] * is_camera
        found += [(name, "colour", 3)] * (name in coloured and ranges.colour)
        found += [(name, "exposure", 1)] * any(ranges.exposure) + [(name, "background", 1)] * bool(ranges.background)
    return found


def count_draws(scene: Scene) -> int:
    return sum(count for _, _, count in _varied(scene))


def draw_looks(scene: Scene, layout: Layout) -> list[float]:
    draws: list[float] = []
    for name, kind, _ in _varied(scene):
        dice = layout.dice(f"{name} {kind}")
        ranges = scene.randomize[name]
        if kind in ("texture", "background"):
            choices = ranges.textures if kind == "texture" else ranges.background
            draws.append(dice.randrange(len(choices)) if layout.randomized else -1)
        elif kind == "colour":
            shades = (0.3, 0.8) if name == FLOOR else (0.5, 0.95)
            muted = colorsys.hsv_to_rgb(dice.random(), dice.uniform(0, 0.4), dice.uniform(*shades))
            draws += muted if layout.randomized else _own_colours(scene)[name]
        elif kind == "exposure":
            draws.append(dice.uniform(*ranges.exposure) * layout.randomized)
        else:
            spans = (ranges.x, ranges.y, ranges.z, ranges.roll, ranges.pitch, ranges.yaw)
            draws += (dice.uniform(*span) * layout.randomized for span in spans)
    return draws


def read_looks(scene: Scene, draws: Sequence[float] | Matrix) -> Looks:
    """The looks that the scene file gives, changed by the numbers from `draw_looks`."""
    textures = {name: surface.texture for name, surface in scene.surfaces.items() if surface.texture}
    backgrounds = {name: camera.background for name, camera in scene.cameras.items() if camera.background}
    looks = Looks(textures, _own_colours(scene), backgrounds)
    at = 0
    for name, kind, count in _varied(scene):
        values = np.asarray(draws[at : at + count]).tolist()
        at += count
        if kind == "texture" and values[0] >= 0:
            textures[name] = scene.randomize[name].textures[int(values[0])]
        elif kind == "background" and values[0] >= 0:
            backgrounds[name] = scene.randomize[name].background[int(values[0])]
        elif kind == "colour":
            looks.colours[name] = values
        elif kind == "exposure":
            looks.exposures[name] = values[0]
        elif kind == "pose":
            looks.camera_offsets[name] = transform(values[:3], values[3:])
    for name in [name for name, texture in textures.items() if texture == NO_TEXTURE]:
        del textures[name]
    return looks

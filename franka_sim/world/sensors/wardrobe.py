"""Gives a scenery's surfaces their colours and textures, of which a seed may choose among several."""

import mujoco
import numpy as np

from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.model.props import body_name
from franka_sim.world.physics.model.stage import Stage
from franka_sim.world.physics.props import GREY, NO_TEXTURE, WALLS, Furniture, is_photo
from franka_sim.world.scene.looks import Looks
from franka_sim.world.scene.schema import Scene
from franka_sim.world.sensors.room import INWARDS, TILE, add_room
from franka_sim.world.sensors.skins import add_skin, primitive
from franka_sim.world.sensors.textures import Materials, On

_GLOW = 0.14  # of white: the light that a room's other surfaces throw on a wall


class Wardrobe:
    """Adds the room to a model, and if it is `textured`, every texture that a seed can show.

    A pattern takes its surface's colour. A photograph keeps its own, unless a seed draws a colour, which tints it. On a
    mesh or an MJCF file a photograph is projected from six sides, and the file's own materials stay.
    """

    def __init__(self, spec: mujoco.MjSpec, scene: Scene, textured: bool) -> None:
        self._scene = scene
        self._geoms = add_room(spec, scene.room, scene.floor) if scene.room else {FLOOR: []}
        self._geoms[FLOOR].append(spec.geom(FLOOR))
        self._materials: dict[tuple[str, str], str] = {}
        """The material's name for each surface and texture."""
        if not textured:
            return
        materials = Materials(spec)
        for name, surface in scene.surfaces.items():
            textures = scene.textures(name)
            on: On = "skin" if scene.room else "plane"
            tile = surface.texture_size
            if not isinstance(surface, Furniture):
                tile = tile or TILE
            elif surface.shape and any(map(is_photo, textures)):
                body = spec.body(body_name(name))
                body.geoms[0].group = 3
                add_skin(spec, body, primitive(surface.shape, surface.size), tile).rgba = body.geoms[0].rgba
                on = "skin"
            else:
                on = "solid"
            glow = _GLOW * (surface is scene.room)
            for texture in [*textures, NO_TEXTURE] if glow else [each for each in textures if each != NO_TEXTURE]:
                self._materials[name, texture] = materials.add(texture, on, surface.colour or GREY, tile, glow)
        if room := scene.room:
            for side, file in room.pictures.items():
                tile = (room.size[1 if INWARDS[side][0] else 0], room.size[2])
                self._geoms[f"{WALLS}/{side}"][0].material = materials.add(file, "skin", room.colour, tile, _GLOW)

    def dress(self, model: mujoco.MjModel, stage: Stage, looks: Looks) -> None:
        """Call it after `Stage.show`, which has taken the last looks off."""
        for name, surface in self._scene.surfaces.items():
            geoms = np.array([geom.id for geom in self._geoms[name]], int) if name in self._geoms else stage.geoms(name)
            if name in looks.colours:
                model.geom_rgba[geoms, :3] = looks.colours[name]
            texture = looks.textures.get(name, NO_TEXTURE)
            if material := self._materials.get((name, texture)):
                plain = geoms[model.geom_matid[geoms] < 0]  # a file's own materials stay
                model.geom_matid[plain] = model.material(material).id
                is_tinted = name in self._scene.randomize and self._scene.randomize[name].colour
                if is_photo(texture) and not (is_tinted and _differs(model.geom_rgba[plain, :3], surface.colour)):
                    model.geom_rgba[plain, :3] = 1


def _differs(colours: np.ndarray, own: tuple[float, float, float] | None) -> bool:
    return not np.allclose(colours, own or GREY)

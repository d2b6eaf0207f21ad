"""A room as it is drawn. Its walls and ceiling show only from inside, so that a view from outside looks in."""

import mujoco
import numpy as np

from franka_sim._util.rigid import Matrix
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.model.props import ROOM_BODIES, room_origin
from franka_sim.world.physics.props import BENCH, WALLS, Bench, Room
from franka_sim.world.scene.schema import Floor
from franka_sim.world.sensors.skins import add_skin, panel, primitive

LAMP = "room/lamp"
TILE = (1.0, 1.0)
"""What a picture covers on a floor or a wall before it repeats, in m, unless the scene says."""
INWARDS = {"front": (-1, 0, 0), "back": (1, 0, 0), "left": (0, -1, 0), "right": (0, 1, 0)}
_STEP = 0.5  # m between vertices, at which OpenGL works the light out
_SKIRTING = 0.08  # m high
_TOP, _LEG = 0.04, 0.025  # m: the bench's thickness, and half of a leg's
_UP = np.array([0.0, 0.0, 1.0])


def add_room(spec: mujoco.MjSpec, room: Room, floor: Floor) -> dict[str, list[mujoco.MjsGeom]]:
    """Returns the geoms of each surface by its name, and those of the walls with pictures by `walls/SIDE`."""
    walls = spec.body(ROOM_BODIES[WALLS]) or spec.worldbody.add_body(name=ROOM_BODIES[WALLS])
    ground = spec.worldbody.add_body(name=ROOM_BODIES[FLOOR])
    origin, half = room_origin(spec, room), np.divide(room.size, 2)
    middle = origin + half * _UP
    spec.geom(FLOOR).group = 3
    found = {FLOOR: [add_skin(spec, ground, [panel(origin, _UP, half, _STEP)], floor.texture_size or TILE)], WALLS: []}
    for side, normal in zip(INWARDS, np.array([*INWARDS.values()], float), strict=True):
        wall = [panel(middle - normal * half, normal, half, _STEP)]
        if side in room.pictures:
            found[f"{WALLS}/{side}"] = [add_skin(spec, walls, wall)]
        else:
            found[WALLS].append(add_skin(spec, walls, wall, room.texture_size or TILE))
            foot = origin - normal * (half - 0.005) + _UP * _SKIRTING / 2
            add_skin(spec, walls, [panel(foot, normal, np.append(half[:2], _SKIRTING / 2))]).rgba = (0.4, 0.39, 0.38, 1)
    if room.ceiling:
        for name, drop, size, glow in (("ceiling", 0, half, 0.35), ("lamp", 0.01, np.array([0.45, 0.3, 0]), 1)):
            skin = add_skin(spec, walls, [panel(middle + (half - drop) * _UP, -_UP, size, _STEP)])
            skin.material = spec.add_material(name=f"room/{name}", emission=glow, rgba=(0.95, 0.95, 0.93, 1)).name
    spec.worldbody.add_light(name=LAMP, pos=middle + 0.6 * half * _UP, cutoff=180, exponent=0, castshadow=False)
    if room.bench:
        found[BENCH] = [_add_bench(spec, ground, room.bench, origin)]
    return found


def _add_bench(spec: mujoco.MjSpec, body: mujoco.MjsBody, bench: Bench, origin: Matrix) -> mujoco.MjsGeom:
    """Returns its top."""
    top = add_skin(spec, body, primitive("box", (*bench.size, _TOP)), bench.texture_size or TILE)
    top.pos = (*bench.position, origin[2] + bench.height - _TOP / 2)
    length = (bench.height - _TOP) / 2
    for corner in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        leg = body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, contype=0, conaffinity=0, rgba=(0.2, 0.2, 0.22, 1))
        leg.pos = (*(np.multiply(corner, np.divide(bench.size, 2) - 2 * _LEG) + bench.position), origin[2] + length)
        leg.size = (_LEG, _LEG, length)
    return top

"""Adds a scene's furniture, objects, cameras, lights and walls to a MuJoCo model."""

import math
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Matrix, rotation_of, transform
from franka_sim._util.schema import Invalid, one_of
from franka_sim.robot.description.mjcf import read_mjcf
from franka_sim.robot.description.robots import Description
from franka_sim.robot.description.solids import DENSITY, read_solid
from franka_sim.robot.description.urdf import Link
from franka_sim.world.physics.collision_masks import FLOOR, FURNITURE, OBJECTS
from franka_sim.world.physics.model.scene import FRICTION, HARD, MujocoScene, placement, set_inertial
from franka_sim.world.physics.props import GREY, WALLS, Camera, Furniture, LooseObject, Props, Room

FROM_OPTICAL = transform(rpy=(math.pi, 0, 0))
"""MuJoCo's camera frame, which looks along -z with y up, in an optical frame."""
_LONGEST_OBJECT, _LONGEST_FURNITURE = 3.0, 20.0  # m, of a mesh
_ROLLING = 0.001  # m; without it a ball never comes to rest
# MuJoCo's reader does not say whether a file gave a friction. So its default of 1 is marked in the last bit.
_MARKED = math.nextafter(1.0, 2.0)
_WALL = 0.2  # m thick
ROOM_BODIES = {WALLS: "room/walls", FLOOR: "room/floor"}
"""The bodies of a room, by the name that contacts and segmentations give them."""


def body_name(prop: str) -> str:
    """The name of a prop's body in the model, which cannot clash with a link's."""
    return f"prop/{prop}"


def add_props(scene: MujocoScene, props: Props) -> None:
    spec = scene.spec
    if props.floor_friction:
        spec.geom(FLOOR).friction[0] = props.floor_friction
        scene.with_friction.append(spec.geom(FLOOR))
    for name, prop in (*props.furniture.items(), *props.objects.items()):
        loose = isinstance(prop, LooseObject)
        # A mocap body is fixed, yet can be moved at a reset.
        pose = placement(transform(prop.position, prop.rpy))
        body = spec.worldbody.add_body(name=body_name(name), mocap=not loose, **pose)
        if loose:
            body.add_freejoint(name=body.name)
        mask = scene.group_masks[OBJECTS if loose else FURNITURE]
        key = f"{'objects' if loose else 'furniture'}.{name}"
        if prop.mjcf:
            _attach(scene, body, f"{key}.mjcf", prop, mask)
        elif prop.mesh:
            _add_mesh(scene, body, f"{key}.mesh", prop, mask)
        else:
            _add_primitive(body, prop, mask)
        if prop.friction:
            scene.with_friction += body.geoms
    for name, camera in props.cameras.items():
        body, frame = spec.worldbody, np.eye(4)
        if (link := camera_link(scene.description, camera)) is not None:
            one_of(f"cameras.{name}.link", link, [*scene.description.arms, *scene.placed])
            body, frame = scene.placed[link]
        body.add_camera(name=name, fovy=math.degrees(camera.field_of_view), **placement(frame @ _aimed(camera)))
    for name, light in props.lights.items():
        direction = np.subtract(light.look_at, light.position)
        spec.worldbody.add_light(name=name, pos=light.position, dir=direction, diffuse=[light.intensity] * 3)
    if props.room and props.room.solid:
        _add_walls(scene, props.room)


def room_origin(spec: mujoco.MjSpec, room: Room) -> Matrix:
    """The middle of the room's floor, in the world."""
    return np.array([*room.position, spec.geom(FLOOR).pos[2] - (room.bench.height if room.bench else 0)])


def _add_walls(scene: MujocoScene, room: Room) -> None:
    """Adds the boxes that collide, which are not drawn."""
    half = np.divide(room.size, 2)
    middle = room_origin(scene.spec, room) + half * (0, 0, 1)
    body = scene.spec.worldbody.add_body(name=ROOM_BODIES[WALLS])
    contype, conaffinity = scene.group_masks[FURNITURE]
    for outwards in np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1)][: 4 + room.ceiling]):
        geom = body.add_geom(contype=contype, conaffinity=conaffinity, friction=FRICTION, group=3, **HARD)
        geom.type = mujoco.mjtGeom.mjGEOM_BOX
        geom.pos = middle + outwards * (half + _WALL / 2)
        geom.size = np.where(outwards, _WALL / 2, half)


def camera_link(description: Description, camera: Camera) -> str | None:
    """The link that carries a scene's camera, or None for one that is fixed in the world."""
    is_role = camera.link in description.arms and camera.link not in description.urdf.links
    return description.arms[str(camera.link)].link(8) if is_role else camera.link


def _aimed(camera: Camera) -> Matrix:
    if camera.look_at:
        return looking(np.array(camera.position), np.array(camera.look_at))
    pose = transform(camera.position, camera.rpy or (0, 0, 0))
    if camera.quaternion:
        pose[:3, :3] = rotation_of(camera.quaternion)
    return pose @ FROM_OPTICAL


def _add_mesh(scene: MujocoScene, body: mujoco.MjsBody, key: str, prop: Furniture, mask: tuple[int, int]) -> None:
    mass, longest = (prop.mass, _LONGEST_OBJECT) if isinstance(prop, LooseObject) else (None, _LONGEST_FURNITURE)
    try:
        solid = read_solid(Path(str(prop.mesh)), prop.scale or 1.0, mass, longest)
    except SetupError as error:
        raise Invalid(key, str(error)) from None
    given = prop.colour and (*prop.colour, 1)
    visuals = [
        replace(shape, colour=given, texture="") if given else replace(shape, colour=shape.colour or (*GREY, 1))
        for shape in solid.visuals
    ]
    collisions = [replace(shape, colour=visuals[0].colour) for shape in solid.collisions]
    friction = (prop.friction or FRICTION[0], FRICTION[1], _ROLLING)
    condim = 6 if isinstance(prop, LooseObject) else 3
    link = Link(body.name, solid.inertial, collisions, visuals)
    scene.add_shapes(body, np.eye(4), link, contype=mask[0], conaffinity=mask[1], friction=friction, condim=condim)
    set_inertial(body, solid.inertial)


def _add_primitive(body: mujoco.MjsBody, prop: Furniture, mask: tuple[int, int]) -> None:
    geom = body.add_geom(contype=mask[0], conaffinity=mask[1], rgba=(*(prop.colour or GREY), 1), **HARD)
    geom.density = DENSITY
    geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{str(prop.shape).upper()}")
    geom.size = np.divide(prop.size, 2) if prop.shape == "box" else (prop.size[0], prop.size[-1] / 2, 0)
    geom.friction = (prop.friction or FRICTION[0], FRICTION[1], _ROLLING)
    if isinstance(prop, LooseObject):
        geom.condim = 3 if prop.shape == "box" else 6
        if prop.mass:
            geom.mass = prop.mass


def _attach(scene: MujocoScene, body: mujoco.MjsBody, key: str, prop: Furniture, mask: tuple[int, int]) -> None:
    """Takes the file's bodies, and leaves out what belongs to the world around them: floor, lights and keyframes."""
    assert prop.mjcf
    try:
        child, _ = read_mjcf(Path(prop.mjcf), friction=_MARKED)
    except SetupError as error:
        raise SetupError(f"{key}: {error}") from None
    free = [joint for joint in child.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
    if len(free) > 1:
        raise SetupError(f"{key}: {prop.mjcf} has {len(free)} free joints; give each object a file of its own")
    for joint in free:
        joint.parent.pos = (0, 0, 0)  # where the file dropped it from
    planes = [geom for geom in child.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
    for element in (*child.keys, *free, *planes, *child.lights):
        child.delete(element)
    if not any(geom.contype or geom.conaffinity for geom in child.geoms):
        raise SetupError(f"{key}: {prop.mjcf} has no geom that collides")
    for geom in child.geoms:
        if geom.contype or geom.conaffinity:
            geom.contype, geom.conaffinity = mask
            geom.condim = max(geom.condim, 3)
            if prop.contact == "own":
                geom.priority = max(geom.priority, 0) + 1  # or MuJoCo would mix its settings with the other shape's
            else:
                geom.solref, geom.solimp = HARD["solref"], HARD["solimp"]
        is_default = geom.friction[0] == _MARKED
        if prop.friction or is_default:
            geom.friction[0] = prop.friction or 1.0
        if prop.friction or prop.contact == "own" or not is_default:
            scene.with_friction.append(geom)
        if prop.colour and geom.rgba[3]:  # an invisible one only marks a region
            geom.rgba, geom.material = (*prop.colour, 1), ""
    spec = scene.spec
    child.option = spec.option  # the scene's solver settings hold, and MuJoCo warns of any that differ
    child.njmax, child.nconmax, child.memory = spec.njmax, spec.nconmax, spec.memory  # and so do its sizes
    spec.attach(child, frame=body.add_frame(), prefix=f"{body.name}/")


def looking(eye: Matrix, target: Matrix) -> Matrix:
    """The 4x4 pose of an upright MuJoCo camera at `eye` that looks at `target`: along its -z, with y up."""
    back = (eye - target) / np.linalg.norm(eye - target)
    right = np.cross((0, 0, 1), back) if math.hypot(back[0], back[1]) > 1e-6 else np.array([0.0, -1.0, 0.0])
    right = right / np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3] = np.column_stack([right, np.cross(back, right), back, eye])
    return pose

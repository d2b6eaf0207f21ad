"""Adds a scene's furniture, objects, cameras and lights to a MuJoCo model."""

import math

import mujoco
import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Matrix, transform
from franka_sim._util.schema import one_of
from franka_sim.physics.collision_masks import FURNITURE, OBJECTS
from franka_sim.physics.mujoco.scene import FRICTION, HARD, MujocoScene, placement
from franka_sim.physics.props import Furniture, LooseObject, Props

_DENSITY = 700.0  # kg/m^3: wood
_ROLLING = 0.001  # m; without it a ball never comes to rest
_GREY = (0.7, 0.7, 0.7)


def body_name(prop: str) -> str:
    """Apart from the names of links."""
    return f"prop/{prop}"


def add_props(scene: MujocoScene, props: Props) -> None:
    spec = scene.spec
    for name, prop in (*props.furniture.items(), *props.objects.items()):
        loose = isinstance(prop, LooseObject)
        # A mocap body is fixed, yet can be moved at a reset.
        pose = placement(transform(prop.position, prop.rpy))
        body = spec.worldbody.add_body(name=body_name(name), mocap=not loose, **pose)
        if loose:
            body.add_freejoint(name=body.name)
        mask = scene.group_masks[OBJECTS if loose else FURNITURE]
        if prop.mjcf:
            _attach(spec, body, f"{'objects' if loose else 'furniture'}.{name}.mjcf", prop, mask)
        else:
            _add_primitive(body, prop, mask)
    for name, camera in props.cameras.items():
        body, frame = spec.worldbody, np.eye(4)
        if camera.link is not None:
            one_of(f"cameras.{name}.link", camera.link, scene.placed)
            body, frame = scene.placed[camera.link]
        pose = placement(frame @ looking(np.array(camera.position), np.array(camera.look_at)))
        body.add_camera(name=name, fovy=math.degrees(camera.fovy), **pose)
    for name, light in props.lights.items():
        direction = np.subtract(light.look_at, light.position)
        spec.worldbody.add_light(name=name, pos=light.position, dir=direction, diffuse=[light.intensity] * 3)


def _add_primitive(body: mujoco.MjsBody, prop: Furniture, mask: tuple[int, int]) -> None:
    geom = body.add_geom(contype=mask[0], conaffinity=mask[1], rgba=(*(prop.colour or _GREY), 1), **HARD)
    geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{str(prop.shape).upper()}")
    geom.size = np.divide(prop.size, 2) if prop.shape == "box" else (prop.size[0], prop.size[-1] / 2, 0)
    geom.friction, geom.density = (prop.friction or FRICTION[0], FRICTION[1], _ROLLING), _DENSITY
    if isinstance(prop, LooseObject):
        geom.condim = 3 if prop.shape == "box" else 6
        if prop.mass:
            geom.mass = prop.mass


def _attach(spec: mujoco.MjSpec, body: mujoco.MjsBody, key: str, prop: Furniture, mask: tuple[int, int]) -> None:
    """Takes the file's bodies, and leaves out what belongs to the world around them: floor, lights and keyframes."""
    try:
        child = mujoco.MjSpec.from_file(prop.mjcf)
        child.copy().compile()
    except ValueError as error:
        raise SetupError(f"{key}: MuJoCo cannot load {prop.mjcf}: {str(error).strip()}") from None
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
            geom.contype, geom.conaffinity, geom.condim = *mask, max(geom.condim, 3)
            if prop.contact == "own":
                geom.priority = max(geom.priority, 0) + 1  # or MuJoCo would mix its settings with the other shape's
            else:
                geom.solref, geom.solimp = HARD["solref"], HARD["solimp"]
        if prop.friction:
            geom.friction[0] = prop.friction
        if prop.colour:
            geom.rgba, geom.material = (*prop.colour, 1), ""
    child.option = spec.option  # the scene's solver settings hold, and MuJoCo warns of any that differ
    spec.attach(child, frame=body.add_frame(), prefix=f"{body.name}/")


def looking(eye: Matrix, target: Matrix) -> Matrix:
    """MuJoCo's cameras look along -z, with y up."""
    back = (eye - target) / np.linalg.norm(eye - target)
    right = np.cross((0, 0, 1), back) if math.hypot(back[0], back[1]) > 1e-6 else np.array([0.0, -1.0, 0.0])
    right = right / np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3] = np.column_stack([right, np.cross(back, right), back, eye])
    return pose

"""A scene's props, lights and cameras in a compiled model."""

import math
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from franka_sim._util.memory import remember
from franka_sim._util.rigid import Matrix, rotation_of
from franka_sim.robot.description.robots import Description
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.model.props import ROOM_BODIES, body_name
from franka_sim.world.physics.model.running_gear import HULL, TREAD
from franka_sim.world.physics.model.scene import CompiledScene, MujocoScene, placement
from franka_sim.world.physics.props import MOUNT, Props
from franka_sim.world.physics.terms import Frame, Ids, PropJoint

_OVERLAP = 0.001  # m
_RELAXATION = 0.01  # s: a soft surface's damping over its stiffness, unless it is given
_UNPAINTED = (-1.0, -1.0, -1.0)  # as recordings store it


class Stage:
    """Places, paints and reads the props, lights and cameras, by name. Poses (4x4) and velocities are in the world."""

    REMEMBERED = ("_painted", "_rgba", "_materials", "_lighting")

    def __init__(self, composed: MujocoScene, scene: CompiledScene, props: Props) -> None:
        self._scene = scene
        self._model = model = scene.model
        self._data = scene.data
        self._rgba, self._materials = model.geom_rgba, model.geom_matid
        self._bodies = {name: model.body(body_name(name)).id for name in (*props.furniture, *props.objects)}
        self._painted: dict[str, Sequence[float]] = {}
        self._lights = [model.light(name).id for name in props.lights]
        floating = [joint.child for joint in composed.description.urdf.joints.values() if joint.kind == "floating"]
        self.loose = {*props.objects, *floating}
        """The owners that an arm can carry: the scene's objects, and the description's floating links."""
        self.owners = self._name_geoms(composed.description, floating)
        """For each geom: its prop, its floating link, the role of its robot, the mount, the walls or the floor."""
        self._geoms = {name: np.array(self.owners) == name for name in self._bodies}
        self.joints = {name: joints for name in self._bodies if (joints := self._joints_of(name))}
        """By prop, the joints of its MJCF file that slide or turn."""
        self.has_friction = np.isin(np.arange(model.ngeom), [geom.id for geom in composed.with_friction])
        """For each geom, whether the scene or an MJCF file has set its coefficient of friction."""
        self.floor = model.geom(FLOOR).id
        self.is_fixed = model.body_dofnum[model.body_weldid[model.geom_bodyid]] == 0
        """For each geom, whether no joint can move it."""
        self.give, self.flow = np.zeros((2, model.ngeom))
        """For each geom, 1 / stiffness in m/N and 1 / damping in m/(N s). Both are 0 for a hard one."""
        for name, prop in (*props.furniture.items(), *props.objects.items()):
            if prop.stiffness:
                self._soften(self.geoms(name), prop.stiffness, prop.damping or _RELAXATION * prop.stiffness)
        if composed.description.base:
            self._soften(np.flatnonzero(model.geom_bodyid == model.body(BASE_LINK).id), **HULL)
        self.twists = np.zeros(6 * model.nbody)
        """For each body that is furniture on a path: its velocity at the world's origin, and its angular velocity."""
        physics = (model.body_mass, model.body_inertia, model.geom_friction[:, 0], self.has_friction)
        self._built = [each.copy() for each in physics]
        self._as_built = remember(self)

    @property
    def _lighting(self) -> list[Matrix]:
        return [self._model.light_pos, self._model.light_dir, self._model.light_diffuse]

    @_lighting.setter
    def _lighting(self, lighting: list[Matrix]) -> None:
        self._model.light_pos, self._model.light_dir, self._model.light_diffuse = lighting

    def rewind(self) -> None:
        """Puts the props at rest, and all looks as they were built."""
        self.rest(*self._bodies)
        self._as_built()

    def rest(self, *names: str) -> None:
        """Takes all speed from these props and their joints."""
        moving = np.isin(self._model.body_rootid[self._model.dof_bodyid], [self._bodies[name] for name in names])
        self._data.qvel[moving] = self._data.qacc_warmstart[moving] = 0

    def vary(self, masses: Mapping[str, float], frictions: Mapping[str, float]) -> None:
        """The model's part of `Plant.vary`."""
        model = self._model
        built, inertias, model.geom_friction[:, 0], self.has_friction[:] = self._built
        for name, body in self._bodies.items():
            own = model.body_rootid == body
            scale = masses[name] / built[own].sum() if name in masses else 1.0
            model.body_mass[own], model.body_inertia[own] = scale * built[own], scale * inertias[own]
        for name, friction in frictions.items():
            geoms = self.floor if name == FLOOR else self._geoms[name]
            model.geom_friction[geoms, 0] = friction
            self.has_friction[geoms] = True
        mujoco.mj_setConst(model, self._scene.probe)

    def joint_state(self, joint: PropJoint) -> tuple[float, float]:
        """The joint's position and velocity."""
        state = self._data.joint(joint.id)
        return state.qpos.item(), state.qvel.item()

    def live_position(self, joint: PropJoint) -> Matrix:
        """A live view of the joint's position, with one element."""
        return np.asarray(self._data.joint(joint.id).qpos)

    def move_joint(self, joint: PropJoint, position: float) -> None:
        self.live_position(joint)[0] = position

    def frame(self, name: str) -> Frame:
        body = self._model.body(self._bodies[name])
        if body.jntnum[0]:
            return Frame(*np.split(self._data.joint(body.jntadr[0]).qpos, [3]))
        return Frame(self._data.mocap_pos[body.mocapid[0]], self._data.mocap_quat[body.mocapid[0]])

    def pose(self, name: str) -> Matrix:
        return pose_of(*self.frame(name)[:2])

    def place(self, name: str, pose: Matrix) -> None:
        frame = self.frame(name)
        frame.position[:], frame.quaternion[:] = placement(pose).values()

    def live_motion(self, name: str) -> tuple[Matrix, Matrix, Matrix]:
        """Live views of an object's centre of mass, its velocity and its angular velocity, to within a step."""
        body = self._bodies[name]
        return self._data.subtree_com[body], self._data.cvel[body, 3:], self._data.cvel[body, :3]

    def motion(self, name: str) -> list[list[float]]:
        """Copies of the three vectors of `live_motion`."""
        return [vector.tolist() for vector in self.live_motion(name)]

    def paint(self, name: str, colour: Sequence[float]) -> None:
        self._rgba[self._geoms[name], :3] = self._painted[name] = tuple(colour)
        self._materials[self._geoms[name]] = -1

    def set_light(self, name: str, position: Sequence[float], look_at: Sequence[float], intensity: float) -> None:
        light = self._model.light(name)
        direction = np.subtract(look_at, position)
        light.pos, light.dir, light.diffuse = position, direction / max(np.linalg.norm(direction), 1e-9), intensity

    def appearance(self) -> list[float]:
        """All that can change for the eye, other than the positions of joints and objects. Recordings store it.

        For each furniture, its position and quaternion. For each prop, the colour that it was painted, or -1 three
        times. For each light, its position, direction and intensity.
        """
        parts = (
            self.furniture(),
            [self._painted.get(name, _UNPAINTED) for name in self._bodies],
            np.hstack(self._lighting)[self._lights, :7],
        )
        return [float(value) for part in parts for value in np.ravel(part)]

    def furniture(self) -> Matrix:
        """The start of `appearance`, which may change in any tick. The rest changes only at a reset."""
        return np.hstack([self._data.mocap_pos, self._data.mocap_quat]).ravel()

    def show(self, looks: Matrix) -> None:
        """Gives a model that is only drawn the colours and lights of another: its `appearance` after the furniture."""
        self._as_built()
        colours, lights = np.split(looks, [3 * len(self._bodies)])
        for name, colour in zip(self._bodies, colours.reshape(-1, 3).tolist(), strict=True):
            if tuple(colour) != _UNPAINTED:
                self.paint(name, colour)
        for array, values in zip(self._lighting, np.hsplit(lights.reshape(-1, 7), [3, 6]), strict=True):
            array[self._lights] = values

    def boxes(self, name: str) -> tuple[Ids, Matrix, Matrix, Matrix]:
        """The ids of a prop's solid geoms, and flat live views of all geoms, which `Plant.posing` brings up to date.

        A geom has 6 numbers for its box's centre and half sizes in m, 3 for its origin, and 9 for its rotation by rows.
        """
        model, probe = self._model, self._scene.probe
        ids = self._solids(name).astype(np.int64)
        return ids, model.geom_aabb.ravel(), probe.geom_xpos.ravel(), probe.geom_xmat.ravel()

    def touching(self, name: str) -> set[str]:
        """The owners that a prop touches, to within a step."""
        pairs = self._scene.contacts()
        return {self.owners[geom] for geom in pairs[self._geoms[name][pairs[:, ::-1]]].tolist()} - {name}

    def overlaps(self, cores: Sequence[int] = ()) -> list[tuple[str, str]]:
        """The pairs of owners that lie inside each other, of which at least one is a prop.

        The wheels' `cores` count with their treads.
        """
        probe = self._scene.posed()
        mujoco.mj_collision(self._model, probe)
        gaps = probe.contact.dist - TREAD * np.isin(probe.contact.geom, cores).any(axis=1)
        deep = probe.contact.geom[gaps < -_OVERLAP].tolist()
        pairs = {(self.owners[first], self.owners[second]) for first, second in deep}
        return sorted(pair for pair in pairs if pair[0] != pair[1] and self._bodies.keys() & pair)

    def geoms(self, name: str) -> Ids:
        return np.flatnonzero(self._geoms[name])

    def friction(self, name: str) -> float:
        return float(self._model.geom_friction[self._solids(name)[0], 0])

    def colour(self, name: str) -> list[float]:
        geom = self.geoms(name)[0]
        rgba = self._rgba[geom] if self._materials[geom] < 0 else self._model.mat_rgba[self._materials[geom]]
        return [round(float(part), 6) for part in rgba[:3]]

    def mass(self, name: str) -> float:
        return float(self._model.body_subtreemass[self._bodies[name]])

    def light(self, name: str) -> tuple[list[float], list[float], float]:
        """A light's position, direction and intensity."""
        light = self._model.light(name)
        return light.pos.tolist(), light.dir.tolist(), round(float(light.diffuse[0]), 6)

    def camera(self, name: str) -> tuple[Matrix, float]:
        """A camera's optical frame (z ahead, y down), and its vertical field of view in rad."""
        camera = self._model.camera(name)
        body = self._scene.posed().body(camera.bodyid[0])
        carrier = body.xmat.reshape(3, 3)
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = carrier @ rotation_of(camera.quat) * (1, -1, -1), body.xpos + carrier @ camera.pos
        return pose, math.radians(camera.fovy[0])

    def _soften(self, geoms: Ids, stiffness: float, damping: float) -> None:
        self.give[geoms] = 1 / stiffness
        self.flow[geoms] = 1 / damping

    def _solids(self, name: str) -> Ids:
        return np.flatnonzero(self._geoms[name] & ((self._model.geom_contype | self._model.geom_conaffinity) != 0))

    def _joints_of(self, prop: str) -> dict[str, PropJoint]:
        """A prop's slides and hinges. One without a name is called by its number among them."""
        model = self._model
        own = model.body_rootid[model.jnt_bodyid] == self._bodies[prop]
        simple = np.isin(model.jnt_type, [int(mujoco.mjtJoint.mjJNT_SLIDE), int(mujoco.mjtJoint.mjJNT_HINGE)])
        found: dict[str, PropJoint] = {}
        for joint in map(model.joint, np.flatnonzero(own & simple)):
            lower, upper = joint.range.tolist() if joint.limited[0] else (-math.inf, math.inf)
            name = joint.name.removeprefix(f"{body_name(prop)}/") or f"joint{len(found)}"
            found[name] = PropJoint(joint.id, joint.qpos0.item(), lower, upper)
        return found

    def _name_geoms(self, description: Description, floating: Sequence[str]) -> list[str]:
        model = self._model
        roots = {body: name for name, body in self._bodies.items()}
        roots |= {model.body(arm.link(1)).id: role for role, arm in description.arms.items()}
        roots |= {model.body(link).id: link for link in floating}
        roots |= {mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, body): name for name, body in ROOM_BODIES.items()}
        owners = [description.base.role if description.base else MOUNT]  # of each body; a parent precedes its children
        for body in range(1, model.nbody):
            owners.append(roots.get(body, owners[model.body_parentid[body]]))
        return [FLOOR if geom == model.geom(FLOOR).id else owners[body] for geom, body in enumerate(model.geom_bodyid)]


def pose_of(position: Matrix, quaternion: Matrix) -> Matrix:
    """The 4x4 matrix of a position and a quaternion (w, x, y, z)."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation_of(quaternion), position
    return pose

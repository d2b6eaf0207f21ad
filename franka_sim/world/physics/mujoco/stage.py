"""A scene's props in a running MuJoCo model."""

import math
from collections.abc import Callable, Sequence

import mujoco
import numpy as np

from franka_sim._util.rigid import Matrix, rotation_of
from franka_sim.robot.description.robots import Description
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.mujoco.props import body_name
from franka_sim.world.physics.mujoco.scene import placement
from franka_sim.world.physics.plant import Boxes, Frame, Ids, PropJoint
from franka_sim.world.physics.props import MOUNT, Props

_OVERLAP = 0.001  # m


class MujocoStage:
    """Places, paints and reads the props, lights and cameras of a compiled model. It implements `Stage`."""

    REMEMBERED = ("_painted", "_rgba", "_materials", "_light_positions", "_light_directions", "_light_colours")

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        probe: mujoco.MjData,
        description: Description,
        props: Props,
        contacts: Callable[[], Ids],
    ) -> None:
        """`probe` is for questions that need computing, so that asking never disturbs `data`."""
        self._model, self._data, self._probe, self._contacts = model, data, probe, contacts
        self._rgba, self._materials = model.geom_rgba, model.geom_matid
        self._light_positions, self._light_directions = model.light_pos, model.light_dir
        self._light_colours = model.light_diffuse
        self._bodies = {name: model.body(body_name(name)).id for name in (*props.furniture, *props.objects)}
        self._painted = dict.fromkeys(self._bodies, (-1.0, -1.0, -1.0))
        self._lights = [model.light(name).id for name in props.lights]
        self._objects = set(props.objects)
        self.owners = self._name_geoms(description)
        self._geoms = {name: np.array(self.owners) == name for name in self._bodies}
        self.joints = {name: joints for name in self._bodies if (joints := self._joints_of(name))}

    def joint_state(self, joint: PropJoint) -> tuple[float, float]:
        state = self._data.joint(joint.id)
        return state.qpos.item(), state.qvel.item()

    def move_joint(self, joint: PropJoint, position: float) -> None:
        self._data.joint(joint.id).qpos = position

    def place(self, name: str, pose: Matrix) -> None:
        body, placed = self._model.body(self._bodies[name]), placement(pose)
        if name in self._objects:
            self._data.joint(body.jntadr[0]).qpos = np.concatenate([placed["pos"], placed["quat"]])
        else:
            self._data.mocap_pos[body.mocapid[0]], self._data.mocap_quat[body.mocapid[0]] = placed.values()

    def paint(self, name: str, colour: Sequence[float]) -> None:
        self._rgba[self._geoms[name], :3], self._materials[self._geoms[name]] = colour, -1
        self._painted[name] = (colour[0], colour[1], colour[2])

    def appearance(self) -> list[float]:
        lights = [self._light_positions, self._light_directions, self._light_colours[:, :1]]
        parts = (
            np.hstack([self._data.mocap_pos, self._data.mocap_quat]),
            list(self._painted.values()),
            np.hstack(lights)[self._lights],
        )
        return [float(value) for part in parts for value in np.ravel(part)]

    def show(self, appearance: Matrix) -> None:
        """The opposite of `appearance`, for a model that is only drawn. It must be as built."""
        furniture, colours, lights = np.split(appearance, np.cumsum([7 * self._model.nmocap, 3 * len(self._painted)]))
        self._data.mocap_pos, self._data.mocap_quat = np.hsplit(furniture.reshape(-1, 7), [3])
        for name, colour in zip(self._bodies, colours.reshape(-1, 3).tolist(), strict=True):
            if colour[0] >= 0:
                self.paint(name, colour)
        for array, values in zip(
            (self._light_positions, self._light_directions, self._light_colours),
            np.hsplit(lights.reshape(-1, 7), [3, 6]),
            strict=True,
        ):
            array[self._lights] = values

    def set_light(self, name: str, position: Sequence[float], look_at: Sequence[float], intensity: float) -> None:
        light, direction = self._model.light(name), np.subtract(look_at, position)
        light.pos, light.dir, light.diffuse = position, direction / max(np.linalg.norm(direction), 1e-9), intensity

    def pose(self, name: str) -> Matrix:
        frame = self.frame(name)
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = rotation_of(frame.quaternion), frame.position
        return pose

    def frame(self, name: str) -> Frame:
        body = self._model.body(self._bodies[name])
        if name in self._objects:
            return Frame(*np.split(self._data.joint(body.jntadr[0]).qpos, [3]))
        return Frame(self._data.mocap_pos[body.mocapid[0]], self._data.mocap_quat[body.mocapid[0]])

    def motion(self, name: str) -> tuple[list[float], list[float], list[float]]:
        centre, velocity, turning = self.live_motion(name)
        return centre.tolist(), velocity.tolist(), turning.tolist()

    def live_motion(self, name: str) -> tuple[Matrix, Matrix, Matrix]:
        body = self._bodies[name]
        return self._data.subtree_com[body], self._data.cvel[body, 3:], self._data.cvel[body, :3]

    def live_position(self, joint: PropJoint) -> Matrix:
        return np.asarray(self._data.joint(joint.id).qpos)

    def boxes(self, name: str) -> Boxes:
        arrays = self._model.geom_aabb, self._probe.geom_xpos, self._probe.geom_xmat
        return Boxes(self._solids(name).astype(np.int64), *(each.ravel() for each in arrays))

    def touching(self, name: str) -> set[str]:
        pairs, own = self._contacts(), self._geoms[name]
        return {self.owners[geom] for geom in pairs[own[pairs[:, ::-1]]].tolist()} - {name}

    def overlaps(self) -> list[tuple[str, str]]:
        probe = copy_positions(self._model, self._data, self._probe)
        mujoco.mj_collision(self._model, probe)
        deep = probe.contact.geom[probe.contact.dist < -_OVERLAP].tolist()
        pairs = {(self.owners[first], self.owners[second]) for first, second in deep}
        return sorted(pair for pair in pairs if pair[0] != pair[1] and self._bodies.keys() & pair)

    def bounds(self, name: str) -> Matrix:
        model, probe, pose = self._model, copy_positions(self._model, self._data, self._probe), self.pose(name)
        geoms = self._solids(name)
        axes = pose[:3, :3].T @ probe.geom_xmat[geoms].reshape(-1, 3, 3)
        centres = (probe.geom_xpos[geoms] - pose[:3, 3]) @ pose[:3, :3] + np.einsum(
            "gij,gj->gi", axes, model.geom_aabb[geoms, :3]
        )
        halves = np.einsum("gij,gj->gi", np.abs(axes), model.geom_aabb[geoms, 3:])
        return np.array([(centres - halves).min(axis=0), (centres + halves).max(axis=0)])

    def friction(self, name: str) -> float:
        return float(self._model.geom_friction[self._solids(name)[0], 0])

    def geoms(self, name: str) -> Ids:
        return np.flatnonzero(self._geoms[name])

    def _solids(self, name: str) -> Ids:
        return np.flatnonzero(self._geoms[name] & ((self._model.geom_contype | self._model.geom_conaffinity) != 0))

    def colour(self, name: str) -> list[float]:
        geom = int(np.argmax(self._geoms[name]))
        material = self._materials[geom]
        return [
            round(float(part), 6) for part in (self._rgba[geom] if material < 0 else self._model.mat_rgba[material])[:3]
        ]

    def mass(self, name: str) -> float:
        return float(self._model.body_subtreemass[self._bodies[name]])

    def light(self, name: str) -> tuple[list[float], list[float], float]:
        light = self._model.light(name)
        return light.pos.tolist(), light.dir.tolist(), round(float(light.diffuse[0]), 6)

    def camera(self, name: str) -> tuple[Matrix, float]:
        camera, pose = self._model.camera(name), np.eye(4)
        body = copy_positions(self._model, self._data, self._probe).body(camera.bodyid[0])
        carrier = body.xmat.reshape(3, 3)
        pose[:3, :3], pose[:3, 3] = carrier @ rotation_of(camera.quat) * (1, -1, -1), body.xpos + carrier @ camera.pos
        return pose, math.radians(camera.fovy[0])

    def _joints_of(self, prop: str) -> dict[str, PropJoint]:
        """One without a name is called by its number in the file."""
        model, found = self._model, dict[str, PropJoint]()
        own = model.body_rootid[model.jnt_bodyid] == self._bodies[prop]
        simple = np.isin(model.jnt_type, [int(mujoco.mjtJoint.mjJNT_SLIDE), int(mujoco.mjtJoint.mjJNT_HINGE)])
        for joint in map(model.joint, np.flatnonzero(own & simple)):
            lower, upper = joint.range.tolist() if joint.limited[0] else (-math.inf, math.inf)
            name = joint.name.removeprefix(f"{body_name(prop)}/") or f"joint{len(found)}"
            found[name] = PropJoint(joint.id, joint.qpos0.item(), lower, upper)
        return found

    def _name_geoms(self, description: Description) -> list[str]:
        """For each geom: its prop, the role of its robot, or the floor."""
        model = self._model
        roots = {body: name for name, body in self._bodies.items()}
        roots |= {model.body(arm.link(1)).id: role for role, arm in description.arms.items()}
        for joint in description.urdf.joints.values():
            if joint.kind == "floating":
                roots[model.body(joint.child).id] = joint.child
        # The owner of each body. A parent comes before its children.
        owners = [description.base.role if description.base else MOUNT]
        for body in range(1, model.nbody):
            owners.append(roots.get(body, owners[model.body_parentid[body]]))
        return [FLOOR if geom == model.geom(FLOOR).id else owners[body] for geom, body in enumerate(model.geom_bodyid)]


def position_names(model: mujoco.MjModel) -> dict[str, int]:
    sizes = np.diff([*model.jnt_qposadr, model.nq]).tolist()
    return {model.joint(index).name or f"joint {index}": size for index, size in enumerate(sizes)}


def copy_positions(model: mujoco.MjModel, data: mujoco.MjData, probe: mujoco.MjData) -> mujoco.MjData:
    """Gives the probe the poses of now. A step leaves `data` with those from before it."""
    probe.qpos, probe.mocap_pos, probe.mocap_quat = data.qpos, data.mocap_pos, data.mocap_quat
    mujoco.mj_kinematics(model, probe)
    return probe

"""A copy of the world that is posed and drawn, and never stepped."""

import math
from collections.abc import Callable, Mapping, Sequence

import mujoco
import numpy as np

from franka_sim._util.memory import remember
from franka_sim._util.rigid import Matrix
from franka_sim.physics.collision_masks import FLOOR
from franka_sim.physics.mujoco.props import FROM_OPTICAL, add_props, camera_link
from franka_sim.physics.mujoco.scene import MujocoScene, placement
from franka_sim.physics.mujoco.stage import MujocoStage, position_names
from franka_sim.rig.drives import armatures
from franka_sim.scene.config import RigConfig
from franka_sim.scene.describe import describe
from franka_sim.sensors.mounts import built_in_cameras

NEAR, FAR = 0.02, 30.0
_NEARBY = 0.3  # m
DRAWN_GROUPS = (0, 1, 2)


class Scenery:
    """The rig's MuJoCo model with its visual meshes, its cameras, a sky and a light.

    `show` poses it, and the other methods then answer for that pose. Poses are 4x4 matrices in the world, in metres.
    """

    def __init__(
        self,
        config: RigConfig,
        joints: Mapping[str, int] | None = None,
        extend: Callable[[MujocoScene], None] | None = None,
    ) -> None:
        """`joints` gives the names and sizes of the positions that `show` will get, if another release wrote them.

        `extend` may add to the model before it is compiled.
        """
        self.config, self.description = config, describe(config)
        props = config.scene.props
        scene = MujocoScene(self.description, armatures(self.description), config.preset.floor, visuals=True)
        add_props(scene, props)
        self.camera_links = {name: camera_link(self.description, camera) for name, camera in props.cameras.items()}
        for name, mount in built_in_cameras(self.description, config.preset).items():
            if name not in props.cameras:
                body, frame = scene.placed[mount.link]
                body.add_camera(
                    name=name, fovy=math.degrees(mount.fovy), **placement(frame @ mount.pose @ FROM_OPTICAL)
                )
                self.camera_links[name] = mount.link
        if extend:
            extend(scene)
        _decorate(scene.spec, lit=bool(props.lights))
        self._frames, self.model = scene.frames, scene.compile()
        self.data = mujoco.MjData(self.model)
        probe = mujoco.MjData(self.model)
        self.stage = MujocoStage(self.model, self.data, probe, self.description, props, lambda: self.data.contact.geom)
        self._as_built, self._appearance = remember(self.stage), [math.nan]
        ours = _places(position_names(self.model))
        shared = [(ours[key], place) for key, place in (_places(joints) if joints else ours).items() if key in ours]
        self._to, self._from = np.array(shared).T

    def show(self, positions: Sequence[float] | Matrix, appearance: Sequence[float] | Matrix) -> bool:
        """Takes the model's qpos, and its furniture, colours and lights. Returns whether those three have changed."""
        if changed := list(appearance) != self._appearance:
            self._appearance = list(appearance)
            self._as_built()
            self.stage.show(np.array(appearance, float))
        self.data.qpos[self._to] = np.asarray(positions)[self._from]
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)
        return changed

    def pose(self, link: str) -> Matrix:
        name, offset = self._frames[link]
        body, pose = self.data.body(name), np.eye(4)
        pose[:3, :3], pose[:3, 3] = body.xmat.reshape(3, 3), body.xpos
        return pose @ offset

    def contact_points(self) -> Matrix:
        mujoco.mj_collision(self.model, self.data)
        return np.array(self.data.contact.pos).reshape(-1, 3)

    def clearances(self) -> dict[str, tuple[float, str, Matrix]]:
        """For each arm that is near something else: the gap, what it is to, and the two nearest points."""
        model, data, owners, found = self.model, self.data, np.array(self.stage.owners), {}
        for role in self.description.arms:
            own, others = np.flatnonzero(owners == role), np.flatnonzero(owners != role)
            meets = model.geom_contype[own, None] & model.geom_conaffinity[others]
            apart = np.linalg.norm(data.geom_xpos[own, None] - data.geom_xpos[others], axis=2)
            bounds = apart - model.geom_rbound[own, None] - model.geom_rbound[others]
            bounds[:, owners[others] == FLOOR] = 0  # a plane has no centre
            nearest = _NEARBY
            for first, second in zip(*np.nonzero((meets != 0) & (bounds < nearest)), strict=True):
                if bounds[first, second] < nearest:
                    points = np.empty(6)
                    if (
                        gap := mujoco.mj_geomDistance(model, data, own[first], others[second], nearest, points)
                    ) < nearest:
                        nearest, found[role] = gap, (gap, str(owners[others[second]]), points.reshape(2, 3))
        return found

    def overview(self) -> tuple[Matrix, float]:
        """A point to look at, and a distance from which all can be seen."""
        points = self.data.geom_xpos[self.model.geom_type != int(mujoco.mjtGeom.mjGEOM_PLANE)]
        low, high = points.min(axis=0), points.max(axis=0)
        return (low + high) / 2, 0.7 + 1.05 * float(np.linalg.norm(high - low))


def _places(joints: Mapping[str, int]) -> dict[tuple[str, int], int]:
    return {key: place for place, key in enumerate((name, at) for name, size in joints.items() for at in range(size))}


def _decorate(spec: mujoco.MjSpec, lit: bool) -> None:
    """Adds the sky and the light. Shadows and multisampling are off: without a GPU they take twenty times as long."""
    spec.stat.extent = 1.0
    visual = spec.visual
    visual.map.znear, visual.map.zfar = NEAR, FAR
    visual.quality.offsamples, visual.quality.numslices, visual.quality.numstacks, visual.quality.numquads = 0, 20, 8, 1
    visual.headlight.ambient, visual.headlight.diffuse, visual.headlight.specular = [0.25] * 3, [0.25] * 3, [0] * 3
    kind, gradient = mujoco.mjtTexture.mjTEXTURE_SKYBOX, mujoco.mjtBuiltin.mjBUILTIN_GRADIENT
    spec.add_texture(
        name="sky", type=kind, builtin=gradient, rgb1=(0.6, 0.7, 0.85), rgb2=(1, 1, 1), width=16, height=96
    )
    floor = spec.geom(FLOOR)
    floor.rgba, floor.size = (0.45, 0.48, 0.52, 1), (FAR, FAR, 2 * FAR)
    if not lit:
        spec.worldbody.add_light(pos=(1.5, 1, 4), dir=(-0.35, -0.25, -1), diffuse=(0.55, 0.55, 0.55))
    for light in spec.lights:
        light.type, light.castshadow, light.specular = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, False, (0.1, 0.1, 0.1)

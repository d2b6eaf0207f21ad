"""A copy of the world that is posed and drawn, and never stepped."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from franka_sim._util.rigid import Matrix
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.model.props import FROM_OPTICAL, ROOM_BODIES, add_props, camera_link
from franka_sim.world.physics.model.scene import CompiledScene, MujocoScene, placement
from franka_sim.world.physics.model.stage import Stage, pose_of
from franka_sim.world.scene.armatures import armatures
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.looks import Looks, count_draws, read_looks
from franka_sim.world.scene.schema import Scene
from franka_sim.world.sensors.mounts import built_in_cameras
from franka_sim.world.sensors.room import LAMP
from franka_sim.world.sensors.wardrobe import Wardrobe

NEAR, FAR = 0.02, 30.0  # m: the depths between which cameras see
EVEN_LIGHT = 0.54
"""The share of white that does not come from the scene's own lights, outside a room."""
_HEADLIGHT = 0.14
# Shares of white. A room is brighter, so white that faces all its lights at once clips, as a highlight does.
_ROOM_AMBIENT, _ROOM_HEADLIGHT, _ROOM_LAMP, _SHINE = 0.36, 0.12, 0.2, 0.12
_SHADED = 2.5  # m around a light's axis in which it casts shadows
_NEARBY = 0.3  # m: the widest gap that `clearances` reports
DRAWN_GROUPS = (0, 1, 2)


class Shot(NamedTuple):
    """What draws an image's errors: its robot time in s, and the sensors' seed, which is None if they are ideal."""

    time: float = 0.0
    seed: int | None = None


class Scenery(CompiledScene):
    """The rig's MuJoCo model with its visual meshes, its cameras, a sky and a light.

    `show` poses it, and the other methods then answer for that pose. Poses are 4x4 matrices in the world, in metres.
    """

    def __init__(
        self,
        config: RigConfig,
        joints: Mapping[str, int] | None = None,
        extend: Callable[[MujocoScene], None] | None = None,
        textured: bool = False,
    ) -> None:
        """`joints` gives the names and sizes of the positions that `show` will get, if another release wrote them.

        `extend` may add to the model before it is compiled. Only cameras and viewers need it to be `textured`.
        """
        self.config = config
        self.description = describe(config)
        props = config.scene.props
        scene = MujocoScene(self.description, armatures(self.description), config.preset.floor, visuals=True)
        add_props(scene, props)
        self.camera_links = {name: camera_link(self.description, camera) for name, camera in props.cameras.items()}
        for name, mount in built_in_cameras(self.description, config.preset).items():
            if name not in props.cameras:
                body, frame = scene.placed[mount.link]
                pose = placement(frame @ mount.pose @ FROM_OPTICAL)
                body.add_camera(name=name, fovy=math.degrees(mount.fovy), **pose)
                self.camera_links[name] = mount.link
        if extend:
            extend(scene)
        self._wardrobe = Wardrobe(scene.spec, config.scene, textured)
        _decorate(scene.spec, config.scene)
        self._draws = count_draws(config.scene)
        self.looks = read_looks(config.scene, [-1.0] * self._draws)
        super().__init__(scene)
        self.stage = Stage(scene, self, props)
        rooms = [body.id for body in map(scene.spec.body, ROOM_BODIES.values()) if body]
        self.in_room = np.isin(self.model.geom_bodyid, rooms)
        """For each geom, whether it is a part of the room."""
        self._looks: list[float] | None = None
        self._cameras = self.model.cam_pos.copy(), self.model.cam_quat.copy()
        ours = _places(self.position_names())
        shared = [(ours[key], place) for key, place in (_places(joints) if joints else ours).items() if key in ours]
        self._to, self._from = np.array(shared).T
        self.shot = Shot()
        self.shown: tuple[Matrix, Matrix] | None = None
        """The last positions and appearance that `show` got."""

    def show(
        self, positions: Sequence[float] | Matrix, appearance: Sequence[float] | Matrix, shot: Shot | None = None
    ) -> bool:
        """Takes the model's qpos, and its furniture, colours and lights. Returns whether the last two have changed."""
        self.shot = shot or Shot()
        self.shown = np.array(positions), np.array(appearance, float)
        furniture, looks = np.split(self.shown[1], [7 * self.model.nmocap])
        self.data.mocap_pos, self.data.mocap_quat = np.hsplit(furniture.reshape(-1, 7), [3])
        if changed := bool(looks.tolist() != self._looks):
            self._looks = looks.tolist()
            own, draws = np.split(looks, [len(looks) - self._draws])
            self.stage.show(own)
            self._dress(read_looks(self.config.scene, draws))
        self.data.qpos[self._to] = np.asarray(positions)[self._from]
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)
        return changed

    def _dress(self, looks: Looks) -> None:
        model = self.model
        self.looks = looks
        self._wardrobe.dress(model, self.stage, looks)
        for name in looks.camera_offsets.keys() & self.camera_links:
            camera = model.camera(name)
            built = pose_of(*(each[camera.id] for each in self._cameras))
            moved = built @ FROM_OPTICAL @ looks.camera_offsets[name] @ FROM_OPTICAL
            camera.pos, camera.quat = placement(moved).values()

    def pose(self, link: str) -> Matrix:
        return self._pose_in(self.data, link)

    def contact_points(self) -> Matrix:
        mujoco.mj_collision(self.model, self.data)
        return np.array(self.data.contact.pos).reshape(-1, 3)

    def clearances(self) -> dict[str, tuple[float, str, Matrix]]:
        """For each arm that is near something else: the gap, what it is to, and the two nearest points."""
        model, data = self.model, self.data
        owners = np.array(self.stage.owners)
        found = {}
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
                    gap = mujoco.mj_geomDistance(model, data, own[first], others[second], nearest, points)
                    if gap < nearest:
                        nearest = gap
                        found[role] = (gap, str(owners[others[second]]), points.reshape(2, 3))
        return found

    def overview(self) -> tuple[Matrix, float]:
        """A point to look at, and a distance from which all can be seen."""
        points = self.data.geom_xpos[(self.model.geom_type != int(mujoco.mjtGeom.mjGEOM_PLANE)) & ~self.in_room]
        low, high = points.min(axis=0), points.max(axis=0)
        return (low + high) / 2, 0.7 + 1.05 * float(np.linalg.norm(high - low))


def _places(joints: Mapping[str, int]) -> dict[tuple[str, int], int]:
    return {key: place for place, key in enumerate((name, at) for name, size in joints.items() for at in range(size))}


def _decorate(spec: mujoco.MjSpec, scene: Scene) -> None:
    """Adds the sky and the light. Only a high quality or a background has shadows, which are slow without a GPU."""
    spec.stat.extent = 1.0
    visual = spec.visual
    visual.map.znear, visual.map.zfar = NEAR, FAR
    visual.map.shadowclip = _SHADED
    visual.quality.shadowsize = 4096 if scene.camera_quality == "high" else 2048 * bool(scene.backgrounds)
    visual.quality.offsamples = 0
    visual.quality.numslices, visual.quality.numstacks, visual.quality.numquads = 64, 24, 1
    visual.headlight.diffuse[:] = _ROOM_HEADLIGHT if scene.room else _HEADLIGHT
    visual.headlight.ambient[:] = _ROOM_AMBIENT if scene.room else EVEN_LIGHT - _HEADLIGHT
    visual.headlight.specular[:] = 0
    kind, gradient = mujoco.mjtTexture.mjTEXTURE_SKYBOX, mujoco.mjtBuiltin.mjBUILTIN_GRADIENT
    spec.add_texture(
        name="sky", type=kind, builtin=gradient, rgb1=(0.6, 0.7, 0.85), rgb2=(0.92, 0.93, 0.95), width=16, height=96
    )
    spec.geom(FLOOR).size = (FAR, FAR, 2 * FAR)
    if not scene.lights:
        spec.worldbody.add_light(pos=(1.5, 1, 4), dir=(-0.35, -0.25, -1), diffuse=(0.7, 0.7, 0.7))
    for light in spec.lights:
        if light.name == LAMP:
            light.diffuse, light.specular = [_ROOM_LAMP] * 3, [_SHINE] * 3
            continue
        light.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        light.castshadow = True
        light.specular = (0, 0, 0)

"""An environment's observation: what the robots' clients would read, the chosen sensors, and true poses on request."""

import threading
from typing import Any, cast

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from franka_sim._util.rigid import quaternion
from franka_sim._util.schema import Invalid, one_of
from franka_sim.apps.learning.keys import Keyed, KeyedSpace
from franka_sim.apps.learning.settings import Settings
from franka_sim.server.ipc.messages.view import Capture, Instant
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.sensors import lidar
from franka_sim.world.sensors.cameras import CameraRenderer
from franka_sim.world.sensors.mounts import LIDARS
from franka_sim.world.sensors.scenery import Scenery, Shot

Observation = dict[str, NDArray[Any]]
_FIELDS = ("q", "dq", "tau_J", "O_F_ext_hat_K")
_LARGEST = 1e6  # the bound on every observed number, since Gymnasium wants a finite one


class Studio(threading.local):
    """A scenery with its renderer, for all rigs of one scene. Each thread gets its own, because OpenGL asks for that.

    They are built when they are first wanted. Another thread's are freed when that thread ends.
    """

    def __init__(self, config: RigConfig) -> None:
        self._config = config
        self._renderer: CameraRenderer | None = None

    def posed(self, seen: Instant | Capture, seed: int | None) -> CameraRenderer:
        """`seed` draws the cameras' errors."""
        self._renderer = self._renderer or CameraRenderer(Scenery(self._config, textured=True))
        self._renderer.scenery.show(seen.positions, seen.appearance, Shot(seen.time, seed))
        return self._renderer

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()


class Observer:
    """Makes each observation: a dict of float32 vectors in SI units, and of images of the shape (height, width)."""

    def __init__(self, rig: SimulatedRig, settings: Settings, studio: Studio | None = None) -> None:
        self._rig = rig
        self._settings = settings
        self.studio = studio or Studio(rig.config)
        self._images: dict[str, tuple[str, str]] = {}
        """For each image's key, the renderer's method that draws it, and the camera's name."""
        shapes: dict[str, spaces.Space[Any]] = {
            key: spaces.Box(-_LARGEST, _LARGEST, value.shape) for key, value in self._numbers().items()
        }
        self.columns: dict[str, list[str]] = {}
        """For each key of `base_sensors`, the names of its elements."""
        if (settings.lidars or settings.imu) and not rig.description.base:
            raise Invalid("lidars" if settings.lidars else "imu", "only the mobile rig has lidars and an IMU")
        if settings.imu:
            self.columns["imu"] = ["qw", "qx", "qy", "qz", "wx", "wy", "wz", "ax", "ay", "az"]
            shapes["imu"] = spaces.Box(-_LARGEST, _LARGEST, (len(self.columns["imu"]),))
        for name in settings.lidars:
            one_of("lidars", name, LIDARS)
            self.columns[f"lidar.{name}"] = [f"beam_{index}" for index in range(len(lidar.BEAMS))]
            shapes[f"lidar.{name}"] = spaces.Box(0, lidar.FARTHEST, lidar.BEAMS.shape)
        flat = (settings.height, settings.width)
        for name in settings.cameras:
            one_of("cameras", name, self.scenery.camera_links)
            self._images[f"camera.{name}"] = ("colour", name)
            shapes[f"camera.{name}"] = spaces.Box(0, 255, (*flat, 3), np.uint8)
            for kind in (kind for kind in ("depth", "segmentation") if getattr(settings, kind)):
                self._images[f"{kind}.{name}"] = (kind, name)
                shapes[f"{kind}.{name}"] = spaces.Box(0, 2**16 - 1, flat, np.uint16)
        self.space = cast(spaces.Space[Observation], KeyedSpace(shapes))

    @property
    def scenery(self) -> Scenery:
        """The model that cameras draw, posed as the rig is now."""
        return self.renderer.scenery

    @property
    def renderer(self) -> CameraRenderer:
        return self.studio.posed(self._rig.readout.instant(), self._rig.senses.seed)

    def observe(self) -> Observation:
        found = self._numbers() | self.base_sensors()
        if not self._images:
            return Keyed.of(found)
        renderer = self.studio.posed(self._rig.senses.for_cameras(), self._rig.senses.seed)
        size = (self._settings.width, self._settings.height)
        return Keyed.of(
            found | {key: getattr(renderer, kind)(name, *size) for key, (kind, name) in self._images.items()}
        )

    def base_sensors(self) -> Observation:
        """The chosen readings of the base's sensors. A beam reads 0 if it ends too near, and 40 m if never."""
        found = {}
        if self._settings.imu:
            imu = self._rig.senses.imu()
            found["imu"] = np.array(
                imu["quaternion"] + imu["angular_velocity"] + imu["linear_acceleration"], np.float32
            )
        if self._settings.lidars:
            capture = self._rig.senses.for_lidars()
            scenery = self.studio.posed(capture, capture.seed).scenery
            for name in self._settings.lidars:
                ranges = lidar.measure(scenery, name, capture.time, capture.seed)
                found[f"lidar.{name}"] = np.clip(ranges, 0, lidar.FARTHEST).astype(np.float32)
        return found

    def close(self) -> None:
        self.studio.close()

    def _numbers(self) -> Observation:
        rig = self._rig
        readout = rig.readout
        found: dict[str, Any] = {}
        for role in rig.description.arms:
            state = rig.shown(role)
            for field in _FIELDS:
                found[f"{role}.{field}"] = getattr(state, field)
            found[f"{role}.ee_pose"] = readout.sensed_end_effector(role)
            if tool := rig.tools.get(role):
                found[f"{role}.gripper"] = (tool.telemetry()[0], tool.is_grasped)
        if (base := rig.description.base) and (lift := readout.lift()):
            found |= {"base.odometry": readout.odometry(base.role), "lift": [lift.measured]}
        if self._settings.object_poses:
            for name in (*rig.config.scene.objects, *rig.config.scene.furniture):
                pose = readout.prop_pose(name)
                found[f"pose.{name}"] = [*pose[:3, 3], *quaternion(pose)]
            for prop, joints in readout.prop_joints().items():
                found |= {f"joint.{prop}.{name}": state for name, state in joints.items()}
        return {key: np.array(value, np.float32) for key, value in found.items()}

"""An environment's observation: what the robots' clients would read, the chosen cameras, and true poses on request."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from franka_sim._util.rigid import quaternion
from franka_sim._util.schema import one_of
from franka_sim.apps.learning.settings import Settings
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.sensors.cameras import CameraRenderer
from franka_sim.world.sensors.scenery import Scenery

Observation = dict[str, NDArray[Any]]
_FIELDS = ("q", "dq", "tau_J", "O_F_ext_hat_K")
_LARGEST = 1e6  # of any number; Gymnasium wants finite bounds


class Observer:
    def __init__(self, rig: SimulatedRig, settings: Settings) -> None:
        self._rig, self._settings, self._size = rig, settings, (settings.width, settings.height)
        self._scenery: Scenery | None = None
        self._shown: tuple[int, int] | None = None
        self._images: dict[str, tuple[Callable[..., NDArray[Any]], str]] = {}
        """By key: what draws it, and the camera."""
        shapes: dict[str, spaces.Space[Any]] = {
            key: spaces.Box(-_LARGEST, _LARGEST, value.shape) for key, value in self._numbers().items()
        }
        flat = (settings.height, settings.width)
        for name in settings.cameras:
            one_of("cameras", name, self.scenery.camera_links)
            self._images[f"camera.{name}"] = (self.renderer.colour, name)
            shapes[f"camera.{name}"] = spaces.Box(0, 255, (*flat, 3), np.uint8)
            for kind in (kind for kind in ("depth", "segmentation") if getattr(settings, kind)):
                self._images[f"{kind}.{name}"] = (getattr(self.renderer, kind), name)
                shapes[f"{kind}.{name}"] = spaces.Box(0, 2**16 - 1, flat, np.uint16)
        self.space = cast(spaces.Space[Observation], spaces.Dict(shapes))

    @property
    def scenery(self) -> Scenery:
        """Built when it is first wanted, and posed as the rig is now."""
        rig = self._rig
        if self._scenery is None:
            self._scenery = Scenery(rig.config, textured=True)
            self._renderer = CameraRenderer(self._scenery)
        if self._shown != (now := (rig.layouts, rig.elapsed)):
            self._shown = now
            self._scenery.show(rig.plant.positions, rig.appearance())
        return self._scenery

    @property
    def renderer(self) -> CameraRenderer:
        assert self.scenery
        return self._renderer

    def observe(self) -> Observation:
        observation = self._numbers()
        if self._images:
            assert self.scenery
            observation |= {key: draw(name, *self._size) for key, (draw, name) in self._images.items()}
        return observation

    def close(self) -> None:
        if self._scenery:
            self._renderer.close()

    def _numbers(self) -> Observation:
        rig, readout, found = self._rig, self._rig.readout, dict[str, Any]()
        for role in rig.description.arms:
            state = rig.shown(role)
            found |= {f"{role}.{field}": state[field] for field in _FIELDS}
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

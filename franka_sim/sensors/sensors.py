"""The worker behind the routes of cameras, lidars and the IMU. Each method takes a pose and the request's fields."""

import io
import math
from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np
from PIL import Image

from franka_sim._util.rigid import Matrix, pose_json, quaternion
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api import answers
from franka_sim.ipc.channel import Refused
from franka_sim.physics.description.robots import BASE_LINK
from franka_sim.physics.plant import GRAVITY
from franka_sim.scene.export import import_rig
from franka_sim.sensors.cameras import CameraRenderer
from franka_sim.sensors.mounts import IMU, LIDARS
from franka_sim.sensors.scenery import DRAWN_GROUPS, Scenery

_BEAMS = np.linspace(math.radians(-135), math.radians(135), 500)
_NEAREST, _FARTHEST = 0.05, 10.0
_JPEG_QUALITY = 85


class Sensors:
    def __init__(self, rig: Any) -> None:
        self.scenery = Scenery(import_rig(rig))
        self.renderer = CameraRenderer(self.scenery)
        self._last_frame: tuple[Any, bytes] = (None, b"")

    def cameras(self, pose: Any, size: Any) -> answers.Cameras:
        scenery, listed = self._at(pose), {}
        for name, link in scenery.camera_links.items():
            frame, fovy = scenery.stage.camera(name)
            intrinsics = self.renderer.intrinsics(name, **size)
            listed[name] = answers.CameraInfo(**pose_json(frame), fovy=fovy, link=link, intrinsics=intrinsics)
        return answers.Cameras(cameras=listed)

    def intrinsics(self, _: Any, fields: Any) -> answers.Intrinsics:
        _find(fields["name"], self.scenery.camera_links)
        return self.renderer.intrinsics(**fields)

    def frame(self, pose: Any, fields: Any) -> bytes:
        _find(fields["name"], self.scenery.camera_links)
        if (pose, fields) != self._last_frame[0]:  # a stream goes on while time stands
            self._at(pose)
            view, file = (fields["name"], fields["width"], fields["height"]), io.BytesIO()
            if fields.get("depth"):
                Image.fromarray(self.renderer.depth(*view)).save(file, "PNG", compress_level=1)
            else:
                Image.fromarray(self.renderer.colour(*view)).save(file, "JPEG", quality=_JPEG_QUALITY)
            self._last_frame = ((pose, fields), file.getvalue())
        return self._last_frame[1]

    def lidars(self, pose: Any, _: Any) -> answers.Lidars:
        mounts = LIDARS if self.scenery.description.base else {}
        return answers.Lidars(lidars={name: pose_json(self._base(pose) @ mount) for name, mount in mounts.items()})

    def lidar(self, pose: Any, fields: Any) -> answers.Scan:
        """JSON has no infinity, so each range outside the lidar's limits is null."""
        scan = self.scan(pose, fields["name"])
        scan["ranges"] = [each if each and math.isfinite(each) else None for each in scan["ranges"]]
        return scan

    def scan(self, pose: Any, name: str) -> answers.Scan:
        """With the ranges of REP 117: -Inf for a beam that ends too near, and +Inf for one that meets nothing."""
        base, model = self._base(pose), self.scenery.model
        _find(name, LIDARS)
        frame, count = base @ LIDARS[name], len(_BEAMS)
        directions = np.column_stack([np.cos(_BEAMS), np.sin(_BEAMS)]) @ frame[:3, :2].T
        ranges, groups = np.empty(count), np.isin(np.arange(6), DRAWN_GROUPS).astype(np.uint8)
        mujoco.mj_multiRay(
            *(
                model,
                self.scenery.data,
                frame[:3, 3].copy(),
                directions.ravel(),
                groups,
                True,
                model.body(BASE_LINK).id,
            ),
            *(np.empty(count, np.int32), ranges, None, count, _FARTHEST),
        )
        ranges[(ranges < 0) | (ranges > _FARTHEST)] = np.inf
        ranges[ranges < _NEAREST] = -np.inf
        return answers.Scan(
            time=pose["time"],
            angle_min=float(_BEAMS[0]),
            angle_increment=float(_BEAMS[1] - _BEAMS[0]),
            range_min=_NEAREST,
            range_max=_FARTHEST,
            ranges=[*ranges.tolist()],
        )

    def imu(self, pose: Any, _: Any) -> answers.Imu:
        base = self._base(pose)
        frame, (_, _, turning, ax, ay, twisting) = base @ IMU, pose["base"]
        x, y, _ = frame[:3, 3] - base[:3, 3]
        felt = (ax - twisting * y - turning**2 * x, ay + twisting * x - turning**2 * y, GRAVITY)
        return answers.Imu(
            time=pose["time"],
            quaternion=quaternion(frame),
            angular_velocity=(frame[2, :3] * turning).tolist(),
            linear_acceleration=(felt @ frame[:3, :3]).tolist(),
        )

    def _at(self, pose: Any) -> Scenery:
        self.scenery.show(pose["positions"], pose["looks"])
        return self.scenery

    def _base(self, pose: Any) -> Matrix:
        if not self.scenery.description.base:
            raise Refused(404, "NoBase", "only the mobile rig has lidars and an IMU")
        return self._at(pose).pose(BASE_LINK)


def _find(name: str, valid: Iterable[str]) -> None:
    try:
        one_of("name", name, valid)
    except Invalid as invalid:
        raise Refused(404, "NotFound", str(invalid), "name") from None

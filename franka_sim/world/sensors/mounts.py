"""Where the rig's own sensors sit. docs/sensors.md says which figures are Franka's."""

from dataclasses import dataclass
from math import pi, radians

from franka_sim._util.rigid import Matrix, transform
from franka_sim.robot.description.robots import Description
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.world.scene.presets import Preset

_OPTICAL = transform(rpy=(-pi / 2, 0, -pi / 2))  # from a mounting point, which looks along x with z up
_HEAD = transform((0.0498, -0.02, 0.2345), (0, 0.7156, 0))
_HEAD_ON_MOUNT = transform((0, 0, 0.167))
# Ahead of the hand, tilted towards the fingertips, which show at the bottom of the image.
_WRIST = transform(rpy=(0, 0, -pi / 4)) @ transform((0.065, 0, 0.025), (0, -0.42, 0)) @ transform(rpy=(0, 0, pi / 2))
BASE_CAMERAS = {
    "base_front": transform((0.380705, 0, 0.2345), (pi, 0, 0)),
    "base_rear": transform((-0.380705, 0, 0.2345), (pi, 0, pi)),
    "base_left": transform((0, 0.272712, 0.1145), (pi, 0, pi / 2)),
    "base_right": transform((0, -0.272712, 0.1145), (pi, 0, -pi / 2)),
}
IMU = transform((0.26, 0, 0.1478), (pi, 0, 0))
LIDAR_MOUNTS = {
    "front": transform((0.3275, 0.2175, 0.19065), (0, pi, 3 * pi / 4)),
    "rear": transform((-0.3275, -0.2175, 0.19065), (0, pi, 7 * pi / 4)),
}
# Turned by -90 degrees, as in franka_ros2's nanoscan3_macro.xacro, so that x points out of the chassis's corner.
LIDARS = {name: mount @ transform(rpy=(0, 0, -pi / 2)) for name, mount in LIDAR_MOUNTS.items()}
SCAN_PERIOD = 30
"""Ticks from one scan of the lidars to the next."""


@dataclass(frozen=True)
class CameraMount:
    """A camera on a link, with its vertical field of view in rad."""

    link: str
    pose: Matrix
    """The 4x4 pose of the optical frame in the link: z ahead and y down."""
    fovy: float


def built_in_cameras(description: Description, preset: Preset) -> dict[str, CameraMount]:
    """The rig's own cameras: one at each wrist, one in the head if the rig has one, and four around a mobile base."""
    cameras = {
        preset.wrist_camera(role): CameraMount(arm.link(8), transform(rpy=(0, 0, arm.tool_turn)) @ _WRIST, radians(70))
        for role, arm in description.arms.items()
    }
    if "head_link" in description.urdf.links:
        cameras["head"] = CameraMount("head_link", _HEAD @ _OPTICAL, radians(70))
    elif preset.camera == "head" and not description.base:  # a fixed Duo, whose description has no head
        cameras["head"] = CameraMount(description.urdf.root(), _HEAD_ON_MOUNT @ _HEAD @ _OPTICAL, radians(70))
    for name, pose in BASE_CAMERAS.items() if description.base else ():
        cameras[name] = CameraMount(BASE_LINK, pose @ _OPTICAL, radians(65))
    return cameras

"""Builds the ROS messages that we publish. Each is stamped with `ticks`, in milliseconds of robot time."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.rigid import Matrix, quaternion
from franka_sim.api.answers import Imu, Intrinsics, Scan
from franka_sim.apps.ros.dds import RosMessage, message
from franka_sim.world.sensors.mounts import SCAN_PERIOD


def time_of(ticks: int) -> tuple[int, int]:
    """Seconds and nanoseconds. Tick 0 is 1 ns, because ROS takes a time of zero for none."""
    return ticks // 1000, ticks % 1000 * 1_000_000 if ticks else 1


def _stamped(kind: str, ticks: int, frame: str, **fields: object) -> RosMessage:
    return message(kind, header=(time_of(ticks), frame), **fields)


def _placement(pose: Matrix) -> tuple[list[float], list[float]]:
    """A Pose or a Transform: x, y, z, and a quaternion in ROS's order x, y, z, w."""
    w, x, y, z = quaternion(pose)
    return pose[:3, 3].tolist(), [x, y, z, w]


def joint_state(ticks: int, joints: Mapping[str, Sequence[float]]) -> RosMessage:
    """Each joint comes with its position, velocity and effort."""
    q, dq, tau = np.array(list(joints.values())).T.copy()
    return _stamped("sensor_msgs/JointState", ticks, "", name=list(joints), position=q, velocity=dq, effort=tau)


def transforms(ticks: int, frames: list[tuple[str, str, Matrix]]) -> RosMessage:
    """Each frame is a parent, a child, and the child's pose in the parent."""
    stamped = [
        _stamped("geometry_msgs/TransformStamped", ticks, parent, child_frame_id=child, transform=_placement(pose))
        for parent, child, pose in frames
    ]
    return message("tf2_msgs/TFMessage", transforms=stamped)


def odometry(ticks: int, parent: str, child: str, pose: Matrix, motion: Sequence[float]) -> RosMessage:
    """`motion` is the linear and then the angular velocity, in the child's frame."""
    twist = (tuple(motion[:3]), tuple(motion[3:]))
    return _stamped("nav_msgs/Odometry", ticks, parent, child_frame_id=child, pose=[_placement(pose)], twist=[twist])


def imu(ticks: int, frame: str, reading: Imu) -> RosMessage:
    w, x, y, z = reading["quaternion"]
    motion = {"angular_velocity": reading["angular_velocity"], "linear_acceleration": reading["linear_acceleration"]}
    return _stamped("sensor_msgs/Imu", ticks, frame, orientation=(x, y, z, w), **motion)


def laser_scan(ticks: int, frame: str, scan: Scan) -> RosMessage:
    ranges = np.array(scan["ranges"], np.float32)
    return _stamped(
        "sensor_msgs/LaserScan",
        ticks,
        frame,
        angle_min=scan["angle_min"],
        angle_max=scan["angle_min"] + (len(ranges) - 1) * scan["angle_increment"],
        angle_increment=scan["angle_increment"],
        scan_time=SCAN_PERIOD / 1000,
        range_min=scan["range_min"],
        range_max=scan["range_max"],
        ranges=ranges,
    )


def image(ticks: int, frame: str, pixels: NDArray[np.uint8] | NDArray[np.uint16]) -> RosMessage:
    height, width = pixels.shape[:2]
    data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
    layout = {"encoding": "rgb8" if pixels.ndim == 3 else "16UC1", "step": len(data) // height}
    return _stamped("sensor_msgs/Image", ticks, frame, height=height, width=width, data=data, **layout)


def camera_info(ticks: int, frame: str, lens: Intrinsics) -> RosMessage:
    k = np.array([[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]])
    matrices = {"d": np.zeros(5), "k": k.ravel(), "r": np.eye(3).ravel(), "p": (k @ np.eye(3, 4)).ravel()}
    size = {"height": lens["height"], "width": lens["width"]}
    return _stamped("sensor_msgs/CameraInfo", ticks, frame, distortion_model="plumb_bob", **size, **matrices)

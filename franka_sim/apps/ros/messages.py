"""Builds the ROS messages that we publish. Each is stamped with `ticks`, in milliseconds of robot time."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.rigid import Matrix, quaternion
from franka_sim.api.answers import Imu, Intrinsics, Scan
from franka_sim.apps.ros.dds import RosMessage, message


def time_of(ticks: int) -> RosMessage:
    """Tick 0 is 1 ns, because ROS takes a time of zero for none."""
    return message("builtin_interfaces/Time", sec=ticks // 1000, nanosec=ticks % 1000 * 1_000_000 if ticks else 1)


def header(ticks: int, frame: str = "") -> RosMessage:
    return message("std_msgs/Header", stamp=time_of(ticks), frame_id=frame)


def _xyz(kind: str, values: Iterable[float]) -> RosMessage:
    return message(f"geometry_msgs/{kind}", **dict(zip("xyz", map(float, values), strict=True)))


def _rotation(wxyz: list[float]) -> RosMessage:
    return message("geometry_msgs/Quaternion", **dict(zip("wxyz", wxyz, strict=True)))


def joint_state(ticks: int, joints: Mapping[str, Sequence[float]]) -> RosMessage:
    """Each joint comes with its position, velocity and effort."""
    position, velocity, effort = np.array(list(joints.values())).T.copy()
    return message(
        "sensor_msgs/JointState",
        header=header(ticks),
        name=list(joints),
        position=position,
        velocity=velocity,
        effort=effort,
    )


def transforms(ticks: int, frames: list[tuple[str, str, Matrix]]) -> RosMessage:
    """Each frame is a parent, a child, and the child's pose in the parent."""
    stamped = [
        message(
            "geometry_msgs/TransformStamped",
            header=header(ticks, parent),
            child_frame_id=child,
            transform=message(
                "geometry_msgs/Transform",
                translation=_xyz("Vector3", pose[:3, 3]),
                rotation=_rotation(quaternion(pose)),
            ),
        )
        for parent, child, pose in frames
    ]
    return message("tf2_msgs/TFMessage", transforms=stamped)


def odometry(ticks: int, parent: str, child: str, pose: Matrix, motion: Sequence[float]) -> RosMessage:
    """`motion` is vx, vy and wz in the child's frame."""
    placed = message("geometry_msgs/Pose", position=_xyz("Point", pose[:3, 3]), orientation=_rotation(quaternion(pose)))
    linear, angular = (motion[0], motion[1], 0), (0, 0, motion[2])
    twist = message("geometry_msgs/Twist", linear=_xyz("Vector3", linear), angular=_xyz("Vector3", angular))
    return message(
        "nav_msgs/Odometry",
        header=header(ticks, parent),
        child_frame_id=child,
        pose=message("geometry_msgs/PoseWithCovariance", pose=placed, covariance=np.zeros(36)),
        twist=message("geometry_msgs/TwistWithCovariance", twist=twist, covariance=np.zeros(36)),
    )


def imu(ticks: int, frame: str, reading: Imu) -> RosMessage:
    exact = {f"{name}_covariance": np.zeros(9) for name in ("orientation", "angular_velocity", "linear_acceleration")}
    return message(
        "sensor_msgs/Imu",
        header=header(ticks, frame),
        orientation=_rotation(reading["quaternion"]),
        angular_velocity=_xyz("Vector3", reading["angular_velocity"]),
        linear_acceleration=_xyz("Vector3", reading["linear_acceleration"]),
        **exact,
    )


def laser_scan(ticks: int, frame: str, scan: Scan, period: float) -> RosMessage:
    ranges = np.array(scan["ranges"], np.float32)
    return message(
        "sensor_msgs/LaserScan",
        header=header(ticks, frame),
        angle_min=scan["angle_min"],
        angle_max=scan["angle_min"] + (len(ranges) - 1) * scan["angle_increment"],
        angle_increment=scan["angle_increment"],
        time_increment=0.0,
        scan_time=period,
        range_min=scan["range_min"],
        range_max=scan["range_max"],
        ranges=ranges,
        intensities=np.zeros(0, np.float32),
    )


def image(ticks: int, frame: str, pixels: NDArray[np.uint8] | NDArray[np.uint16]) -> RosMessage:
    height, width = pixels.shape[:2]
    data, encoding = np.ascontiguousarray(pixels).view(np.uint8).ravel(), "rgb8" if pixels.ndim == 3 else "16UC1"
    return message(
        "sensor_msgs/Image",
        header=header(ticks, frame),
        height=height,
        width=width,
        encoding=encoding,
        is_bigendian=0,
        step=len(data) // height,
        data=data,
    )


def camera_info(ticks: int, frame: str, lens: Intrinsics) -> RosMessage:
    k = np.array([[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]])
    return message(
        "sensor_msgs/CameraInfo",
        header=header(ticks, frame),
        height=lens["height"],
        width=lens["width"],
        distortion_model="plumb_bob",
        **{"d": np.zeros(5), "k": k.ravel(), "r": np.eye(3).ravel(), "p": np.hstack([k, np.zeros((3, 1))]).ravel()},
        binning_x=0,
        binning_y=0,
        roi=message("sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False),
    )

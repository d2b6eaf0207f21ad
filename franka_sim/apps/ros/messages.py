"""Builds the ROS messages that we publish. Each is stamped with `ticks`, in milliseconds of robot time."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.rigid import Matrix, quaternion
from franka_sim.api.answers import Imu, Intrinsics, Scan
from franka_sim.apps.ros.dds import RosMessage, message
from franka_sim.server.ipc.messages.desk import BatteryStatus
from franka_sim.world.sensors import imu as errors
from franka_sim.world.sensors.mounts import SCAN_PERIOD

_CHARGING, _DISCHARGING, _FULL = 1, 2, 4  # BatteryState's power_supply_status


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


def joint_position(ticks: int, name: str, position: float) -> RosMessage:
    return _stamped("sensor_msgs/JointState", ticks, "", name=[name], position=np.array([position]))


def transforms(ticks: int, frames: list[tuple[str, str, Matrix]]) -> RosMessage:
    """Each frame is a parent, a child, and the child's pose in the parent."""
    stamped = [
        _stamped("geometry_msgs/TransformStamped", ticks, parent, child_frame_id=child, transform=_placement(pose))
        for parent, child, pose in frames
    ]
    return message("tf2_msgs/TFMessage", transforms=stamped)


def odometry(ticks: int, parent: str, child: str, pose: Matrix, motion: Sequence[float], variance: float) -> RosMessage:
    """`motion` is the linear and then the angular velocity, in the child's frame. All twelve have that variance."""
    covariance = variance * np.eye(6).ravel()
    fields = {"pose": (_placement(pose), covariance), "twist": ((tuple(motion[:3]), tuple(motion[3:])), covariance)}
    return _stamped("nav_msgs/Odometry", ticks, parent, child_frame_id=child, **fields)


def twist(ticks: int, frame: str, vx: float, vy: float, wz: float) -> RosMessage:
    return _stamped("geometry_msgs/TwistStamped", ticks, frame, twist=((vx, vy, 0.0), (0.0, 0.0, wz)))


def battery_state(ticks: int, battery: BatteryStatus) -> RosMessage:
    """As franka_ros2's battery node fills it in from the base's API, which has whole percent and nothing electrical."""
    level = round(battery.level)
    return _stamped(
        "sensor_msgs/BatteryState",
        ticks,
        "",
        percentage=level / 100,
        present=True,
        power_supply_status=_CHARGING if battery.charging else _FULL if level == 100 else _DISCHARGING,
        location="wireless" if battery.charging else "",
        temperature=battery.temperature,
        **dict.fromkeys(("voltage", "current", "charge", "capacity", "design_capacity"), math.nan),
    )


def imu(ticks: int, frame: str, reading: Imu) -> RosMessage:
    """The variances are those of noise and bias together. The heading's grows, because it sums the gyro's bias."""
    w, x, y, z = reading["quaternion"]
    drift = errors.GYRO_BIAS * reading["time"]
    variances = {
        "orientation": errors.TILT_ERROR**2 + np.array([0, 0, drift**2]),
        "angular_velocity": np.full(3, errors.GYRO_NOISE**2 + errors.GYRO_BIAS**2),
        "linear_acceleration": np.full(3, errors.ACCELEROMETER_NOISE**2 + errors.ACCELEROMETER_BIAS**2),
    }
    covariances = {f"{name}_covariance": np.diag(each).ravel() for name, each in variances.items()}
    motion = {"angular_velocity": reading["angular_velocity"], "linear_acceleration": reading["linear_acceleration"]}
    return _stamped("sensor_msgs/Imu", ticks, frame, orientation=(x, y, z, w), **motion, **covariances)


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
    d = np.array(lens["distortion"])
    model = "plumb_bob" if len(d) == 5 else "rational_polynomial"
    matrices = {"d": d, "k": k.ravel(), "r": np.eye(3).ravel(), "p": (k @ np.eye(3, 4)).ravel()}
    size = {"height": lens["height"], "width": lens["width"]}
    return _stamped("sensor_msgs/CameraInfo", ticks, frame, distortion_model=model, **size, **matrices)

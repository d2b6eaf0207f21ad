"""The fields that we read of incoming ROS messages. Their classes are made at run time, from the definitions."""

from collections.abc import Sequence
from typing import Protocol


class SampleInfo(Protocol):
    """What DDS tells of a sample's publisher."""

    publication_handle: int


class Sample(Protocol):
    """Any message that has been received."""

    sample_info: SampleInfo


class Time(Protocol):
    """builtin_interfaces/Time."""

    sec: int
    nanosec: int


class Header(Protocol):
    """std_msgs/Header."""

    stamp: Time
    frame_id: str


class JointState(Sample, Protocol):
    """sensor_msgs/JointState, in rad or m."""

    header: Header
    name: Sequence[str]
    position: Sequence[float]


class Float32(Sample, Protocol):
    """std_msgs/Float32."""

    data: float


class Vector3(Protocol):
    """geometry_msgs/Vector3."""

    x: float
    y: float
    z: float


class Twist(Sample, Protocol):
    """geometry_msgs/Twist, in m/s and rad/s."""

    linear: Vector3
    angular: Vector3


class TwistStamped(Sample, Protocol):
    """geometry_msgs/TwistStamped."""

    header: Header
    twist: Twist


class TransformStamped(Protocol):
    """geometry_msgs/TransformStamped."""

    child_frame_id: str


class TFMessage(Sample, Protocol):
    """tf2_msgs/TFMessage."""

    transforms: Sequence[TransformStamped]

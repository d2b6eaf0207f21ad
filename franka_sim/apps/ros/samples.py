"""The fields that we read of incoming ROS messages. Their classes are made at run time, from the definitions."""

from collections.abc import Sequence
from typing import Protocol


class SampleInfo(Protocol):
    publication_handle: int


class Sample(Protocol):
    sample_info: SampleInfo


class Time(Protocol):
    sec: int
    nanosec: int


class Header(Protocol):
    stamp: Time


class JointState(Sample, Protocol):
    header: Header
    name: Sequence[str]
    position: Sequence[float]


class Vector3(Protocol):
    x: float
    y: float
    z: float


class Twist(Sample, Protocol):
    linear: Vector3
    angular: Vector3


class TwistStamped(Sample, Protocol):
    header: Header
    twist: Twist


class TransformStamped(Protocol):
    child_frame_id: str


class TFMessage(Sample, Protocol):
    transforms: Sequence[TransformStamped]

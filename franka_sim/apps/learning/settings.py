"""The keyword arguments of an environment."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Interval

from franka_sim._util.schema import Strict
from franka_sim.api.control import Control, Gains
from franka_sim.api.variations import Ranges
from franka_sim.world.scene.config import DEFAULT_RIG
from franka_sim.world.scene.schema import CameraDelay, Quality, SensorKind

_Positive = Annotated[float, Interval(gt=0, le=1e4)]


@dataclass(frozen=True)
class Settings(Strict):
    """An environment's options, which `FrankaEnv` describes. Times are in s, and images' sizes in pixels."""

    scene: str = DEFAULT_RIG
    control: Control = "joint_position"
    gains: Gains | None = None
    hz: Annotated[int, Interval(ge=1, le=1000)] = 20
    latency: Annotated[float, Interval(ge=0, le=1)] = 0.0
    time_limit: Annotated[float, Interval(gt=0, le=3600)] = 60.0
    cameras: tuple[str, ...] = ()
    width: Annotated[int, Interval(ge=16, le=1920)] = 320
    height: Annotated[int, Interval(ge=16, le=1080)] = 240
    depth: bool = False
    segmentation: bool = False
    camera_quality: Quality | None = None
    camera_delay: CameraDelay | None = None
    camera_jitter: CameraDelay | None = None
    lidars: tuple[str, ...] = ()
    imu: bool = False
    object_poses: bool = False
    sensors: SensorKind | None = None
    dynamics: str | dict[str, str] = field(default_factory=dict)
    vary: Ranges = field(default_factory=dict)
    torque_threshold: _Positive | None = None
    force_threshold: _Positive | None = None
    record: str | None = None
    dataset_dir: str = "datasets"
    render_mode: Literal["rgb_array"] | None = None

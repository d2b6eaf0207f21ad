"""What a scene puts around the robots, in terms that suit any engine. Lengths are in m, and angles in rad."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Interval

from franka_sim._util.schema import Share, Strict, Triple
from franka_sim.robot.description.files import Mass, Scale

MOUNT = "mount"
"""The name that contacts give to whatever carries fixed arms. No prop may have it."""
Pixels = Annotated[float, Interval(ge=0, le=100_000)]
Colour = tuple[Share, Share, Share]
Intensity = Annotated[float, Interval(ge=0, le=2)]
Friction = Annotated[float, Interval(ge=0.01, le=5)]
Texture = Literal["wood", "tiles", "fabric", "metal", "speckle"]
SIZES = {
    "box": ("x", "y", "z"),
    "cylinder": ("radius", "length"),
    "capsule": ("radius", "length"),
    "sphere": ("radius",),
}
"""What `size` holds for each shape."""


@dataclass(frozen=True)
class Furniture(Strict):
    """A primitive, a mesh or an MJCF file that stays where it is put."""

    position: Triple
    rpy: Triple = (0.0, 0.0, 0.0)
    shape: Literal["box", "cylinder", "capsule", "sphere"] | None = None
    size: tuple[Annotated[float, Interval(ge=0.0005, le=100)], ...] = ()
    mjcf: str | None = None
    colour: Colour | None = None
    friction: Friction | None = None
    stiffness: Annotated[float, Interval(ge=10, le=1e6)] | None = None
    """A soft surface's stiffness, in N/m."""
    damping: Annotated[float, Interval(ge=0.001, le=1e5)] | None = None
    """A soft surface's damping, in N s/m."""
    contact: Literal["hard", "own"] = "hard"
    """`own` keeps the contact settings of its MJCF file."""
    mesh: str | None = None
    scale: Scale | None = None
    """The metres in each unit of its mesh."""
    texture: Texture | None = None
    """A pattern for the cameras, in its colour."""


@dataclass(frozen=True)
class LooseObject(Furniture):
    """A prop that moves freely, with its mass in kg."""

    mass: Mass | None = None


@dataclass(frozen=True)
class Camera(Strict):
    """A camera, aimed by `look_at`, or the `rpy` or `quaternion` (w first) of its optical frame: z ahead, y down."""

    position: Triple
    look_at: Triple | None = None
    link: str | None = None
    """The link that carries it, and in whose frame its pose is. An arm's role stands for its flange."""
    fovy: Annotated[float, Interval(ge=0.01, le=3)] | None = None
    rpy: Triple | None = None
    quaternion: tuple[float, float, float, float] | None = None
    size: tuple[Annotated[int, Interval(ge=16, le=4096)], Annotated[int, Interval(ge=16, le=4096)]] | None = None
    """Its own width and height, at which the four figures of its calibration hold."""
    fx: Annotated[float, Interval(ge=1, le=100_000)] | None = None
    fy: Annotated[float, Interval(ge=1, le=100_000)] | None = None
    cx: Pixels | None = None
    cy: Pixels | None = None
    frame: str | None = None
    """The name of its optical frame in ROS."""
    image_topic: str | None = None
    depth_topic: str | None = None
    info_topic: str | None = None

    @property
    def field_of_view(self) -> float:
        """The vertical field of view, in rad."""
        return 2 * math.atan(self.size[1] / 2 / self.fy) if self.size and self.fy else self.fovy or 0.8


@dataclass(frozen=True)
class Light(Strict):
    """A directional light for the cameras."""

    position: Triple
    look_at: Triple = (0.0, 0.0, 0.0)
    intensity: Intensity = 0.7


@dataclass(frozen=True)
class Props:
    """All that a scene adds to the robots, by name."""

    furniture: Mapping[str, Furniture] = field(default_factory=dict)
    objects: Mapping[str, LooseObject] = field(default_factory=dict)
    cameras: Mapping[str, Camera] = field(default_factory=dict)
    lights: Mapping[str, Light] = field(default_factory=dict)
    floor_friction: float | None = None

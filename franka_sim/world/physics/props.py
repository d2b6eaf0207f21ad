"""What a scene puts around the robots, in terms that suit any engine. Lengths are in m, and angles in rad."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Interval

from franka_sim._util.schema import Coordinate, Share, Strict, Triple
from franka_sim.robot.description.files import Mass, Scale

MOUNT = "mount"
"""The name that contacts give to whatever carries fixed arms. No prop may have it."""
Pixels = Annotated[float, Interval(ge=0, le=100_000)]
Colour = tuple[Share, Share, Share]
Intensity = Annotated[float, Interval(ge=0, le=2)]
Friction = Annotated[float, Interval(ge=0.01, le=5)]
Stops = Annotated[float, Interval(ge=-5, le=5)]
Extent = Annotated[float, Interval(ge=0.005, le=100)]
_Depth = Annotated[float, Interval(ge=0, le=30)]
_RoomSide = Annotated[float, Interval(ge=1, le=20)]
WALLS, BENCH = "walls", "bench"
"""The names of a room's parts. No prop in a room may have them."""
TEXTURES = ("wood", "tiles", "fabric", "metal", "speckle")
"""The built-in patterns. A texture is one of these, NO_TEXTURE, or the path of a photograph."""
NO_TEXTURE = "none"
GREY = (0.7, 0.7, 0.7)
"""The colour of a prop that is given none."""
SIZES = {
    "box": ("x", "y", "z"),
    "cylinder": ("radius", "length"),
    "capsule": ("radius", "length"),
    "sphere": ("radius",),
}
"""What `size` holds for each shape."""


def is_photo(texture: str | None) -> bool:
    return texture not in (None, NO_TEXTURE, *TEXTURES)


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
    """A soft surface's stiffness in N/m: the total against one robot or object, on however many points they touch."""
    damping: Annotated[float, Interval(ge=0.001, le=1e5)] | None = None
    """A soft surface's damping, in N s/m."""
    contact: Literal["hard", "own"] = "hard"
    """`own` keeps the contact settings of its MJCF file."""
    mesh: str | None = None
    scale: Scale | None = None
    """The metres in each unit of its mesh."""
    texture: str | None = None
    """A pattern in its colour, or a photograph."""
    texture_size: tuple[Extent, Extent] | None = None
    """The width and height that the photograph covers before it repeats. Without it, it covers each face once."""


@dataclass(frozen=True)
class LooseObject(Furniture):
    """A prop that moves freely, with its mass in kg."""

    mass: Mass | None = None


@dataclass(frozen=True)
class Bench(Strict):
    """A work bench that is only drawn. Its top is the floor that things touch, and the room's floor is lower."""

    size: tuple[Extent, Extent] = (1.5, 1.6)
    position: tuple[Coordinate, Coordinate] = (0.4, 0.0)
    height: Annotated[float, Interval(ge=0.1, le=2)] = 0.75
    colour: Colour = (0.42, 0.44, 0.46)
    texture: str | None = "metal"
    texture_size: tuple[Extent, Extent] | None = None


@dataclass(frozen=True)
class Room(Strict):
    """Four walls along the world's axes, a ceiling and a lamp. `position` is its middle, and the look is the walls'."""

    size: tuple[_RoomSide, _RoomSide, _RoomSide] = (5.0, 4.0, 2.7)
    position: tuple[Coordinate, Coordinate] = (0.0, 0.0)
    colour: Colour = (0.9, 0.89, 0.85)
    texture: str | None = None
    texture_size: tuple[Extent, Extent] | None = None
    pictures: dict[Literal["front", "back", "left", "right"], str] = field(default_factory=dict)
    """A photograph that fills each of these walls. The front is towards +x, and the left towards +y."""
    ceiling: bool = True
    solid: bool = True
    """Whether things collide with the walls and the ceiling."""
    bench: Bench | None = None


@dataclass(frozen=True, kw_only=True)
class Effects(Strict):
    """What a camera does to its images. A key that is None takes the scene's value, or else the default."""

    exposure: Stops | None = None
    """Each stop doubles the light."""
    noise: Annotated[float, Interval(ge=0, le=0.2)] | None = None
    """The standard deviation of a mid-grey pixel, as a share of white."""
    blur: Annotated[float, Interval(ge=0, le=10)] | None = None
    """A Gaussian's standard deviation, in pixels."""
    vignette: Share | None = None
    """The share of their brightness that the corners lose."""
    depth_range: tuple[_Depth, _Depth] | None = None
    grazing: Annotated[float, Interval(ge=0, le=1)] | None = None
    """The angle between a ray and a surface under which there is no depth."""
    baseline: Annotated[float, Interval(ge=0, le=0.5)] | None = None
    """How far to the right a stereo sensor's second eye is. With 0 it casts no shadows."""
    depth_noise: Annotated[float, Interval(ge=0, le=2)] | None = None
    """The standard deviation of the disparity, in pixels of an image that is 640 wide."""


@dataclass(frozen=True)
class Camera(Effects):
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
    """By default it is `camera_info`, beside the image. A topic without a leading slash is in the namespace."""
    distortion: tuple[Annotated[float, Interval(ge=-1000, le=1000)], ...] = ()
    """OpenCV's coefficients: k1, k2, p1, p2, and then k3, or k3 to k6."""
    background: str | None = None
    """A photograph that it shows in place of the floor, the room and the sky."""
    background_shows: tuple[str, ...] = ()
    """The furniture that is in that photograph, and so only catches shadows."""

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
    room: Room | None = None

"""What a scene puts around the robots, in terms that suit any engine. Lengths are in m, and angles in rad."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Interval

from franka_sim._util.schema import Share, Strict, Triple

MOUNT = "mount"
"""In contacts, the name of what carries fixed arms. No prop may have it."""
Colour = tuple[Share, Share, Share]
Intensity = Annotated[float, Interval(ge=0, le=2)]
SIZES = {
    "box": ("x", "y", "z"),
    "cylinder": ("radius", "length"),
    "capsule": ("radius", "length"),
    "sphere": ("radius",),
}
"""What `size` holds for each shape."""


@dataclass(frozen=True)
class Furniture(Strict):
    """A primitive or an MJCF file that stays where it is put."""

    position: Triple
    rpy: Triple = (0.0, 0.0, 0.0)
    shape: Literal["box", "cylinder", "capsule", "sphere"] | None = None
    size: tuple[Annotated[float, Interval(ge=0.0005, le=100)], ...] = ()
    mjcf: str | None = None
    colour: Colour | None = None
    friction: Annotated[float, Interval(ge=0.01, le=5)] | None = None
    stiffness: Annotated[float, Interval(ge=10, le=1e6)] | None = None
    """In N/m, for a soft surface."""
    damping: Annotated[float, Interval(ge=0.001, le=1e5)] | None = None
    """In N s/m."""
    contact: Literal["hard", "own"] = "hard"
    """`own` keeps the contact settings of its MJCF file."""


@dataclass(frozen=True)
class LooseObject(Furniture):
    mass: Annotated[float, Interval(ge=0.001, le=1000)] | None = None


@dataclass(frozen=True)
class Camera(Strict):
    position: Triple
    look_at: Triple
    link: str | None = None
    """The link that carries it, and in whose frame the two points are."""
    fovy: Annotated[float, Interval(ge=0.01, le=3)] = 0.8


@dataclass(frozen=True)
class Light(Strict):
    position: Triple
    look_at: Triple = (0.0, 0.0, 0.0)
    intensity: Intensity = 0.7


@dataclass(frozen=True)
class Props:
    furniture: Mapping[str, Furniture] = field(default_factory=dict)
    objects: Mapping[str, LooseObject] = field(default_factory=dict)
    cameras: Mapping[str, Camera] = field(default_factory=dict)
    lights: Mapping[str, Light] = field(default_factory=dict)

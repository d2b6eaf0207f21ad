"""What a scene file may hold. docs/scenes.md describes it for users."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Interval

from franka_sim._util.schema import Coordinate, Invalid, Strict, Triple
from franka_sim.api.requests import Payload
from franka_sim.api.variations import NAMES, Span
from franka_sim.robot.description.files import OwnTool
from franka_sim.robot.firmware.mobile.limits import BaseLimits, BaseResponse, LiftLimits
from franka_sim.robot.tools.kind import HandSettings, RobotiqSettings
from franka_sim.world.physics.props import (
    BENCH,
    TEXTURES,
    WALLS,
    Bench,
    Camera,
    Colour,
    Effects,
    Extent,
    Friction,
    Furniture,
    Intensity,
    Light,
    LooseObject,
    Props,
    Room,
    Stops,
)

VERSION = 1
HOME = "home"
"""The keyframe that every scene has."""
Range = tuple[Coordinate, Coordinate]
SensorKind = Literal["ideal", "real"]
Quality = Literal["fast", "high"]
RobotType = Literal["fr3", "fr3v2", "fr3v2_1", "panda"]
CameraDelay = Annotated[float, Interval(ge=0, le=1)]
EVERY = "*"
"""The entry of `randomize` in which the loader gathers the variations that name no robot or prop."""
_STILL = (0.0, 0.0)


@dataclass(frozen=True)
class Randomization(Strict):
    """Ranges to draw from. Those of x, y, z, roll, pitch and yaw are added to the pose in the file."""

    x: Range = _STILL
    y: Range = _STILL
    z: Range = _STILL
    yaw: Range = _STILL
    colour: bool = False
    intensity: tuple[Intensity, Intensity] | None = None
    joints: dict[str, Range] = field(default_factory=dict)
    """Ranges for the joints of a prop's MJCF file. A draw is added to the keyframe's position, within limits."""
    roll: Range = _STILL
    pitch: Range = _STILL
    texture: bool | tuple[str, ...] = False
    """The patterns and photographs to draw among. True stands for all the patterns."""
    exposure: tuple[Stops, Stops] = _STILL
    """It is added to a camera's."""
    background: tuple[str, ...] = ()
    """The photographs to draw a camera's background among."""
    # The variations, whose limits the loader checks.
    mass: Span | None = None
    friction: Span | None = None
    payload: Span | None = None
    joint_friction: Span | None = None
    joint_inertia: Span | None = None
    sensor_offset: Span | None = None
    packet_loss: Span | None = None
    packet_burst: Span | None = None
    jitter: Span | None = None
    hand_delay: Span | None = None

    @property
    def textures(self) -> tuple[str, ...]:
        return TEXTURES * self.texture if isinstance(self.texture, bool) else self.texture

    @property
    def variations(self) -> dict[str, Span]:
        return {name: span for name in NAMES if (span := getattr(self, name))}


@dataclass(frozen=True)
class Floor(Strict):
    """The floor's look, and its coefficient of friction, which acts as a prop's does and on a base's tyres too."""

    colour: Colour = (0.68, 0.7, 0.73)
    texture: str = "tiles"
    friction: Friction | None = None
    texture_size: tuple[Extent, Extent] | None = None


@dataclass(frozen=True)
class Pose(Strict):
    """A pose in the world, in m and rad."""

    position: Triple
    rpy: Triple = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Keyframe(Strict):
    """A named posture to reset to: joint angles (rad) and hand widths (m) by role, the base's x, y, yaw, and props."""

    arms: dict[str, tuple[float, float, float, float, float, float, float]] = field(default_factory=dict)
    hands: dict[str, float] = field(default_factory=dict)
    lift: float | None = None
    base: Triple | None = None
    objects: dict[str, Pose] = field(default_factory=dict)
    joints: dict[str, dict[str, Coordinate]] = field(default_factory=dict)
    """The positions of props' joints, by prop and joint."""


@dataclass(frozen=True)
class CellArm(Strict):
    """One arm of a cell: its type, the pose of its base in the world, its tool and its address."""

    robot: RobotType | None = None
    position: Triple | None = None
    rpy: Triple | None = None
    tool: str | None = None
    host: str | None = None
    prefix: str | None = None
    """The prefix of its links' and joints' names in the scene's description."""


@dataclass(frozen=True)
class Sensors(Strict):
    """The robots' sensors, and what is added to the states that clients get: noise by field, and latency in s."""

    noise: dict[str, Annotated[float, Interval(ge=0, le=100)]] = field(default_factory=dict)
    latency: Annotated[float, Interval(ge=0, le=1)] = 0.0
    kind: SensorKind = "real"
    camera_delay: CameraDelay = 0.0
    """The mean age of an image when it arrives, in s."""
    camera_jitter: CameraDelay = 0.0
    """How far that age wanders to either side, in s."""

    def __post_init__(self) -> None:
        for name, seconds in (("camera_delay", self.camera_delay), ("camera_jitter", self.camera_jitter)):
            if abs(seconds * 1000 - round(seconds * 1000)) > 1e-6:
                raise Invalid(name, "it must be whole milliseconds, in seconds, such as 0.1")
        if self.camera_jitter > self.camera_delay:
            raise Invalid("camera_jitter", "it must not exceed camera_delay, or images would come from the future")
        if self.camera_delay and self.kind == "ideal":
            raise Invalid("camera_delay", "ideal sensors have none; leave it out, or choose real sensors")


@dataclass(frozen=True)
class Limits(Strict):
    """The limits of the mobile base and of the lift."""

    base: BaseLimits = field(default_factory=BaseLimits)
    lift: LiftLimits = field(default_factory=LiftLimits)


@dataclass(frozen=True)
class Thresholds(Strict):
    """Every arm's contact and collision thresholds, until a program sets its own. None keeps the robot's."""

    torque: Annotated[float, Interval(gt=0, le=1000)] | None = None
    """Nm, for all joints."""
    force: Annotated[float, Interval(gt=0, le=1000)] | None = None
    """N or Nm, for all axes."""


@dataclass(frozen=True)
class Scene(Strict):
    """A scene file. The loader checks `rig` against the presets, and `tool` against the kinds of tool."""

    version: int
    rig: str
    tool: str | dict[str, str] | None = None
    """The tool of every arm, or a tool for each role."""
    start: str = HOME
    furniture: dict[str, Furniture] = field(default_factory=dict)
    objects: dict[str, LooseObject] = field(default_factory=dict)
    cameras: dict[str, Camera] = field(default_factory=dict)
    lights: dict[str, Light] = field(default_factory=dict)
    keyframes: dict[str, Keyframe] = field(default_factory=dict)
    randomize: dict[str, Randomization] = field(default_factory=dict)
    sensors: Sensors = Sensors()
    dynamics: dict[str, str] = field(default_factory=dict)
    """A dynamics file for each of these roles."""
    limits: Limits = Limits()
    task: dict[str, object] | None = None
    """The `[task]` table as plain data. `tasks.task.check_task` checks its keys and values."""
    arms: dict[str, CellArm] = field(default_factory=dict)
    """The arms of a cell, by role."""
    tools: dict[str, OwnTool] = field(default_factory=dict)
    """The user's own tools, which `tool` can name."""
    description: str | None = None
    """A URDF or xacro file of the whole rig."""
    mesh_roots: tuple[str, ...] = ()
    xacro: dict[str, str] = field(default_factory=dict)
    """The xacro arguments of the description."""
    floor: Floor = Floor()
    camera_quality: Quality = "fast"
    """`high` adds shadows and anti-aliasing."""
    hand: HandSettings = field(default_factory=HandSettings)
    """The settings of every Franka Hand."""
    base: BaseResponse = field(default_factory=BaseResponse)
    """How the mobile base answers its commands."""
    payload: dict[str, Payload] = field(default_factory=dict)
    """What these arms carry beyond their tools, and are not configured for."""
    safety: dict[str, object] | None = None
    """The `[safety]` table as plain data. `safety.table.read_safety` checks its keys and values."""
    room: Room | None = None
    camera_effects: Effects = field(default_factory=Effects)
    """The effects of every camera that does not give its own."""
    robotiq: RobotiqSettings = field(default_factory=RobotiqSettings)
    """The settings of every 2F-85."""
    thresholds: Thresholds = Thresholds()

    @property
    def props(self) -> Props:
        return Props(self.furniture, self.objects, self.cameras, self.lights, self.floor.friction, self.room)

    @property
    def surfaces(self) -> dict[str, Furniture | Floor | Room | Bench]:
        """All that has a colour and a texture, by name."""
        found: dict[str, Furniture | Floor | Room | Bench] = {**self.furniture, **self.objects, "floor": self.floor}
        if self.room:
            found[WALLS] = self.room
        if self.room and self.room.bench:
            found[BENCH] = self.room.bench
        return found

    def textures(self, name: str) -> list[str]:
        """The textures that any seed can give that surface."""
        drawn = self.randomize[name].textures if name in self.randomize else ()
        return [*filter(None, [self.surfaces[name].texture]), *drawn]

    @property
    def backgrounds(self) -> set[str]:
        """The cameras that any seed can give a background."""
        return {name for table in (self.cameras, self.randomize) for name, each in table.items() if each.background}

    @property
    def variations(self) -> dict[str, Span]:
        """The ranges in `randomize` that are variations, by key."""
        return {
            f"{subject}.{name}".removeprefix(f"{EVERY}."): span
            for subject, ranges in self.randomize.items()
            for name, span in ranges.variations.items()
        }

    @property
    def all_keyframes(self) -> dict[str, Keyframe]:
        return {HOME: Keyframe(), **self.keyframes}

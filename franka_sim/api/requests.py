"""What the control API takes: its routes, and their bodies. Units are SI, and durations are robot time."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, Literal, TypeVar

from annotated_types import Interval, Len

from franka_sim._util.schema import FASTEST_OBSTACLE, MOST_WAYPOINTS, Seed, Share, Strict, Triple
from franka_sim.api import answers
from franka_sim.api.control import Gains, SoftControl
from franka_sim.api.variations import Ranges

USUAL_SIZE = (640, 480)
PORT = 8337
MOST_ACTIONS = 160
MOST_TICKS = 3_600_000  # in one call: an hour
_Request = TypeVar("_Request")
_Answer = TypeVar("_Answer")
_Force = Annotated[float, Interval(ge=-1000, le=1000)]
_Torque = Annotated[float, Interval(ge=-200, le=200)]
_Offset = Annotated[float, Interval(ge=-1, le=1)]
_Part = Annotated[float, Interval(ge=-1.01, le=1.01)]
_Inertia = Annotated[float, Interval(ge=0, le=1)]
_Duration = Annotated[float, Interval(ge=0.001, le=3600)]


@dataclass(frozen=True)
class Empty(Strict):
    """A request without a body."""


@dataclass(frozen=True)
class Since(Strict):
    """A request for the events after an id."""

    since: Seed = 0


@dataclass(frozen=True)
class Step(Strict):
    """A number of 1 ms ticks to run."""

    ticks: Annotated[int, Interval(ge=1, le=MOST_TICKS)] = 1


@dataclass(frozen=True)
class Advance(Strict):
    """One step of a policy: what to wait for, set-points to apply, and the 1 ms ticks to run."""

    ticks: Annotated[int, Interval(ge=0, le=MOST_TICKS)]
    roles: list[str] = field(default_factory=list)
    """The step first waits until each of these robots is in a motion."""
    commands: Annotated[int, Interval(ge=0, le=1000)] = 0
    """The step first waits for this many commands to grippers and the lift, counted from the last advance."""
    grippers: dict[str, float] = field(default_factory=dict)
    """Set-points by role, for a program without a gripper's client: a width, of which 0 grasps, or a vacuum."""
    lift: float | None = None
    """A set-point for the lift's height, for a program without the spine's client."""


@dataclass(frozen=True)
class TimeLimit(Strict):
    """The 1 ms ticks from now after which robot time stops. None lifts the limit."""

    ticks: Annotated[int, Interval(ge=1, le=10**12)] | None = None


@dataclass(frozen=True)
class Rate(Strict):
    """Robot seconds per wall second."""

    rate: Annotated[float, Interval(ge=0.01, le=100)]


@dataclass(frozen=True)
class StartTogether(Strict):
    """Robots whose next Moves are granted together, once each has asked. An empty list calls that off."""

    roles: list[str]


@dataclass(frozen=True)
class Reset(Strict):
    """How a reset lays the scene out."""

    seed: Seed | None = None
    """The default is the last seed or, with `randomize: true`, the one after it."""
    randomize: bool | None = None
    """False puts everything where the scene file has it."""
    home_arms: bool = True
    """False leaves the arms, the fingers, the lift and the base where they are."""
    keyframe: str | None = None
    """The keyframe to start in. The default is the scene's `start`."""
    objects_only: bool = False
    """True lays out only the props. Motions, teleoperation and robot time go on."""
    vary: Ranges = field(default_factory=dict)
    """A value or a [low, high] for each variation, as {"payload": [0, 2]}, or "real". It lasts until the next reset."""


@dataclass(frozen=True)
class Snapshot(Strict):
    """The name of a snapshot."""

    name: Annotated[str, Len(1, 64)] = "default"


@dataclass(frozen=True)
class Placing(Strict):
    """A pose in the world. With neither `rpy` nor `quaternion` (w first), the orientation stays as it is."""

    position: Triple
    rpy: Triple | None = None
    quaternion: tuple[_Part, _Part, _Part, _Part] | None = None


@dataclass(frozen=True)
class Waypoint(Placing):
    """The pose at the end of a straight leg. With neither `rpy` nor `quaternion`, the leg does not turn."""

    duration: _Duration | None = None
    """The leg's time in s, in place of the path's speed."""


@dataclass(frozen=True)
class Path(Strict):
    """A path for furniture, from where it stands."""

    waypoints: Annotated[list[Waypoint], Len(1, MOST_WAYPOINTS)]
    speed: Annotated[float, Interval(ge=0.001, le=FASTEST_OBSTACLE)] = 0.5
    """In m/s: of its origin or, if that is faster, of its rim as it turns."""
    loop: bool = False
    """True leads it back to its start at that speed, and round again until it is stopped."""
    max_force: Annotated[float, Interval(ge=1, le=10_000)] = 200
    """In N. A greater force against it holds it up."""


@dataclass(frozen=True)
class Push(Strict):
    """A force (N) and a torque (Nm) on the end effector, in the robot's base frame, for a duration (s)."""

    duration: _Duration
    force: tuple[_Force, _Force, _Force] = (0.0, 0.0, 0.0)
    torque: tuple[_Torque, _Torque, _Torque] = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Payload(Strict):
    """A load on the flange, in kg, m and kg m^2. A mass of zero takes it off."""

    mass: Annotated[float, Interval(ge=0, le=20)]
    centre: tuple[_Offset, _Offset, _Offset] = (0.0, 0.0, 0.1)
    """The centre of mass in the flange frame, as setLoad's F_x_Cload."""
    inertia: tuple[_Inertia, _Inertia, _Inertia] = (0.0, 0.0, 0.0)
    """The moments about the centre of mass, along the flange's axes."""


@dataclass(frozen=True)
class Button(Strict):
    """The state of a button."""

    pressed: bool


@dataclass(frozen=True)
class SafeInput(Strict):
    """The state of one of an arm's safe inputs, such as a door's switch."""

    name: answers.SafeInput
    open: bool


@dataclass(frozen=True)
class Power(Strict):
    """Whether a tool has power."""

    on: bool


@dataclass(frozen=True)
class Reflex(Strict):
    """The reflex to raise, by its name in franka::Errors."""

    error: str


@dataclass(frozen=True)
class BadNetwork(Strict):
    """Loss and delay to inject into a robot's UDP packets."""

    drop: Share = 0.0
    """The share of commands that are lost."""
    drop_states: Share = 0.0
    delay: Annotated[float, Interval(ge=0, le=10)] = 0.0
    """How late a delayed command is, in s. It must be a whole number of milliseconds."""
    delay_share: Share = 1.0
    duration: _Duration | None = None
    """In s. By default the faults last until the next such request or reset."""
    seed: Seed = 0


@dataclass(frozen=True)
class LinkState(Strict):
    """Whether a robot's network cable is plugged in."""

    connected: bool


class _Usual(int):
    """A default that can be told from the same number in a request."""

    @classmethod
    def __get_pydantic_core_schema__(cls, _: type, schema_of: Callable[[type], object]) -> object:
        return schema_of(int)


@dataclass(frozen=True)
class Size(Strict):
    """An image's size in pixels."""

    width: Annotated[int, Interval(ge=16, le=1920)] = _Usual(USUAL_SIZE[0])
    """A camera with a size of its own has that as the default, and keeps its shape if only one side is given."""
    height: Annotated[int, Interval(ge=16, le=1080)] = _Usual(USUAL_SIZE[1])

    @property
    def asked(self) -> tuple[int | None, int | None]:
        """The width and the height, each only if it was given."""
        width, height = (None if isinstance(side, _Usual) else side for side in (self.width, self.height))
        return width, height


@dataclass(frozen=True)
class Frame(Size):
    """A request for one image."""

    depth: bool = False
    """A 16-bit PNG of millimetres along the optical axis, with 0 for nothing, in place of the JPEG."""
    segmentation: bool = False
    """A 16-bit PNG whose values are indices into the `segments` of GET /cameras."""


@dataclass(frozen=True)
class Stream(Size):
    """A request for a stream of images, at `fps` frames a second."""

    fps: Annotated[float, Interval(ge=0.1, le=60)] = 30


@dataclass(frozen=True, kw_only=True)
class RecordStart(Size):
    """A dataset episode to open, with the size of its videos."""

    repo_id: Annotated[str, Len(1, 200)]
    """NAME or OWNER/NAME: the dataset's folder, under --dataset-dir."""
    task: Annotated[str, Len(1, 1000)] | None = None
    """The task in words. The default is the description of the scene's task."""
    cameras: list[str] | None = None
    """The default is the scene's own cameras, the wrists' and the head's."""
    fps: Annotated[int, Interval(ge=1, le=200)] = 30
    end_effector: bool = False
    """Adds each arm's pose, as `observation.end_effector`."""
    depth: bool = False
    """Adds a video of each camera's depth."""
    action_names: Annotated[list[Annotated[str, Len(1, 64)]], Len(1, MOST_ACTIONS)] | None = None
    """Makes `action` the caller's own, from POST /record/action."""


@dataclass(frozen=True)
class RecordAction(Strict):
    """The caller's action, with one value for each of `action_names`."""

    values: Annotated[list[Annotated[float, Interval(ge=-1e30, le=1e30)]], Len(1, MOST_ACTIONS)]


@dataclass(frozen=True)
class RecordStop(Strict):
    """Whether to save the open episode, or discard it."""

    save: bool = True


@dataclass(frozen=True)
class Home(Strict):
    """The keyframe to move to. The default is the scene's `start`."""

    keyframe: str | None = None


@dataclass(frozen=True)
class Leader(Strict):
    """The source of the poses that teleoperated robots follow."""

    source: Literal["arm", "mirror", "gizmo", "replay", "vr"]
    arm_name: str | None = None
    dataset_path: str | None = None
    episode: Seed = 0
    record: RecordStart | None = None
    """The settings of the episodes that the VR controllers' buttons record."""


@dataclass(frozen=True)
class TeleopStart(Strict):
    """A leader, the role that follows it (or all), and the rate of targets in Hz."""

    leader: Leader
    follower: str = "all"
    hz: Annotated[float, Interval(ge=10, le=200)] = 60
    control: Literal["joint_position", SoftControl] = "joint_position"
    """With any but the default, DROID's controller follows the leader."""
    gains: Gains | None = None


@dataclass(frozen=True)
class Route(Generic[_Request, _Answer]):
    """One route of the control API. mypy checks its handler and its client's method against its two types."""

    method: str
    path: str
    request: type[_Request]
    answer: type[_Answer]
    summary: str
    media: tuple[str, ...] = ()
    """The media types of an answer that is not JSON."""

    @functools.cached_property
    def name(self) -> str:
        """The name of its constant below, in lower case. The Python client's method has that name too."""
        return next(name for name, route in ROUTES.items() if route is self)


_ROBOT = "/sim/robots/{role}"
_PROP = "/sim/props/{name}"
STATE = Route("GET", "/sim/state", Empty, answers.State, "Ground truth and modes")
EVENTS = Route("GET", "/sim/events", Since, answers.Events, "Motions, faults, explained reflexes and incidents")
CONTACTS = Route("GET", "/sim/contacts", Empty, answers.Contacts, "What touches what, and each pair's peak force")
MARGINS = Route("GET", "/sim/margins", Empty, answers.Margins, "How close each robot has come to its limits")
DEADLINE = Route("GET", "/sim/deadline", Empty, answers.Deadlines, "How long each client takes to answer a state")
HEALTH = Route("GET", "/sim/health", Empty, answers.Health, "The rate, tick times and late packets")
PAUSE = Route("POST", "/sim/pause", Empty, answers.Done, "Stops robot time; clients stay connected")
RESUME = Route("POST", "/sim/resume", Empty, answers.Done, "Lets robot time run again")
STEP = Route("POST", "/sim/step", Step, answers.Done, "Runs ticks while paused or in lockstep, then answers")
ADVANCE = Route("POST", "/sim/advance", Advance, answers.Done, "Pauses, and runs one step of a policy")
TIME_LIMIT = Route("POST", "/sim/time-limit", TimeLimit, answers.Done, "Stops robot time at a tick")
SET_RATE = Route("POST", "/sim/rate", Rate, answers.Done, "Sets the robot seconds per wall second")
START_TOGETHER = Route(
    "POST", "/sim/start-together", StartTogether, answers.Done, "Starts the next motions on one tick, in lockstep"
)
SCENE = Route("GET", "/sim/scene", Empty, answers.Scene, "The scene, read back from the simulator")
RESET = Route("POST", "/sim/scene/reset", Reset, answers.Scene, "Preempts all motions and lays the scene out anew")
TASK_STATUS = Route("GET", "/sim/task/status", Empty, answers.TaskStatus, "Whether the task is solved")
SNAPSHOTS = Route("GET", "/sim/snapshots", Empty, answers.Snapshots, "The saved snapshots")
SAVE_SNAPSHOT = Route("POST", "/sim/snapshots/save", Snapshot, answers.Snapshots, "Keeps this instant in memory")
RESTORE_SNAPSHOT = Route("POST", "/sim/snapshots/restore", Snapshot, answers.Scene, "Goes back to that instant")
DELETE_SNAPSHOT = Route("POST", "/sim/snapshots/delete", Snapshot, answers.Snapshots, "Forgets a snapshot")
PLACE = Route("POST", f"{_PROP}/place", Placing, answers.Done, "Puts an object or furniture at rest at a pose")
MOVE_OBSTACLE = Route("POST", f"{_PROP}/move", Path, answers.Done, "Sends furniture along a path, in robot time")
STOP_OBSTACLE = Route("POST", f"{_PROP}/stop", Empty, answers.Done, "Ends its path where it is")
PUSH = Route("POST", f"{_ROBOT}/push", Push, answers.Done, "Pushes the end effector, in the robot's base frame")
PAYLOAD = Route("POST", f"{_ROBOT}/payload", Payload, answers.Done, "Hangs a load on the flange, unannounced")
USER_STOP = Route("POST", f"{_ROBOT}/user-stop", Button, answers.Done, "Presses or releases the user stop")
EMERGENCY_STOP = Route(
    "POST", f"{_ROBOT}/emergency-stop", Button, answers.Done, "Presses or releases the emergency stop"
)
SAFE_INPUT = Route("POST", f"{_ROBOT}/safe-input", SafeInput, answers.Done, "Opens or closes a safe input")
TOOL_POWER = Route("POST", f"{_ROBOT}/tool-power", Power, answers.Done, "Cuts or restores the gripper's power")
RECOVER_SAFETY = Route(
    "POST", f"{_ROBOT}/recover-safety", Empty, answers.Done, "Recovers from a safety stop as an operator does"
)
GUIDE = Route("POST", f"{_ROBOT}/guide", Button, answers.Done, "Presses or releases the guiding buttons")
REFLEX = Route("POST", f"{_ROBOT}/reflex", Reflex, answers.Done, "Raises a named reflex")
PACKETS = Route("POST", f"{_ROBOT}/packets", BadNetwork, answers.Done, "Drops or delays a motion's packets")
LINK = Route("POST", f"{_ROBOT}/link", LinkState, answers.Done, "Cuts or restores the link to a robot and its gripper")
SPINE_FAULT = Route("POST", "/sim/spine/fault", Empty, answers.Done, "Puts the spine's drive into Fault")
HOME = Route("POST", f"{_ROBOT}/home", Home, answers.Done, "Starts a smooth move to a keyframe's pose")
TELEOP_START = Route("POST", "/teleop/sim/start", TeleopStart, answers.TeleopStatus, "Makes robots follow")
TELEOP_STOP = Route("POST", "/teleop/sim/stop", Empty, answers.TeleopStatus, "Stops them, and frees them")
TELEOP_STATUS = Route("GET", "/teleop/sim/status", Empty, answers.TeleopStatus, "Who follows what")
CAMERAS = Route("GET", "/cameras", Size, answers.Cameras, "Every camera, with its pose and intrinsics")
FRAME = Route("GET", "/cameras/{name}/frame", Frame, bytes, "One image, or its depth", ("image/jpeg", "image/png"))
STREAM = Route("GET", "/cameras/{name}/stream", Stream, bytes, "MJPEG", ("multipart/x-mixed-replace",))
VIDEO = Route("GET", "/cameras/{name}/video", Size, bytes, "The run since the reset", ("video/mp4",))
INTRINSICS = Route("GET", "/cameras/{name}/intrinsics", Size, answers.Intrinsics, "For an image of that size")
LIDARS = Route("GET", "/lidars", Empty, answers.Lidars, "The base's lidars")
LIDAR = Route("GET", "/lidars/{name}", Empty, answers.Scan, "The newest scan")
IMU = Route("GET", "/imu", Empty, answers.Imu, "The base's IMU")
RECORD_START = Route("POST", "/record/start", RecordStart, answers.RecordStatus, "Opens a LeRobot episode")
RECORD_STOP = Route("POST", "/record/stop", RecordStop, answers.RecordStatus, "Saves or discards the episode")
RECORD_ACTION = Route("POST", "/record/action", RecordAction, answers.Done, "Gives the episode the caller's action")
RECORD_STATUS = Route("GET", "/record/status", Empty, answers.RecordStatus, "The open or the last episode")

ROUTES: dict[str, Route[Any, Any]] = {name.lower(): each for name, each in vars().items() if isinstance(each, Route)}
"""Every route, by name."""

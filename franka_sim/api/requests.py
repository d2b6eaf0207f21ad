"""What the control API takes: its routes, and their bodies. Units are SI, and durations are robot time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, Literal, TypeVar

from annotated_types import Interval, Len

from franka_sim._util.schema import Seed, Share, Strict
from franka_sim.api import answers

USUAL_SIZE = (640, 480)
PORT = 8337
MOST_ACTIONS = 160
_Request = TypeVar("_Request")
_Answer = TypeVar("_Answer")
_Force = Annotated[float, Interval(ge=-1000, le=1000)]
_Torque = Annotated[float, Interval(ge=-200, le=200)]
_Offset = Annotated[float, Interval(ge=-1, le=1)]
_Inertia = Annotated[float, Interval(ge=0, le=1)]
_Duration = Annotated[float, Interval(ge=0.001, le=3600)]


@dataclass(frozen=True)
class Empty(Strict):
    pass


@dataclass(frozen=True)
class Since(Strict):
    since: Seed = 0
    """Only the events after this id."""


@dataclass(frozen=True)
class Step(Strict):
    ticks: Annotated[int, Interval(ge=1, le=3_600_000)] = 1


@dataclass(frozen=True)
class Advance(Strict):
    ticks: Annotated[int, Interval(ge=0, le=3_600_000)]
    roles: list[str] = field(default_factory=list)
    """It first waits until each of these robots is in a motion."""
    commands: Annotated[int, Interval(ge=0, le=1000)] = 0
    """And until so many commands to grippers and the lift have come since the last advance."""
    grippers: dict[str, float] = field(default_factory=dict)
    """Set-points by role, for a program without a gripper's client: a width, of which 0 grasps, or a vacuum."""
    lift: float | None = None
    """Likewise, a height."""


@dataclass(frozen=True)
class TimeLimit(Strict):
    ticks: Annotated[int, Interval(ge=1, le=10**12)] | None = None
    """From now. None lifts the limit."""


@dataclass(frozen=True)
class Rate(Strict):
    rate: Annotated[float, Interval(ge=0.01, le=100)]


@dataclass(frozen=True)
class StartTogether(Strict):
    roles: list[str]
    """No Move of theirs is granted until each has asked for one. An empty list calls that off."""


@dataclass(frozen=True)
class Reset(Strict):
    seed: Seed | None = None
    """By default the last one or, with `randomize: true`, the one after it."""
    randomize: bool | None = None
    """False puts everything where the scene file has it."""
    home_arms: bool = True
    """False leaves the arms, the fingers, the lift and the base where they are."""
    keyframe: str | None = None
    """By default the scene's `start`."""
    objects_only: bool = False
    """True lays out only the props. Motions, teleoperation and robot time go on."""


@dataclass(frozen=True)
class Snapshot(Strict):
    name: Annotated[str, Len(1, 64)] = "default"


@dataclass(frozen=True)
class Push(Strict):
    duration: _Duration
    force: tuple[_Force, _Force, _Force] = (0.0, 0.0, 0.0)
    torque: tuple[_Torque, _Torque, _Torque] = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Payload(Strict):
    mass: Annotated[float, Interval(ge=0, le=20)]
    """Zero takes it off."""
    centre: tuple[_Offset, _Offset, _Offset] = (0.0, 0.0, 0.1)
    """In the flange frame, as setLoad's F_x_Cload."""
    inertia: tuple[_Inertia, _Inertia, _Inertia] = (0.0, 0.0, 0.0)
    """About that centre, along the flange's axes."""


@dataclass(frozen=True)
class Button(Strict):
    pressed: bool


@dataclass(frozen=True)
class Reflex(Strict):
    error: str
    """As franka::Errors names it."""


@dataclass(frozen=True)
class BadNetwork(Strict):
    drop: Share = 0.0
    """The share of commands that are lost."""
    drop_states: Share = 0.0
    delay: Annotated[float, Interval(ge=0, le=10)] = 0.0
    """How late a delayed command is, in whole milliseconds."""
    delay_share: Share = 1.0
    duration: _Duration | None = None
    """By default, until the next such request or reset."""
    seed: Seed = 0


@dataclass(frozen=True)
class LinkState(Strict):
    connected: bool


class _Usual(int):
    """A default that can be told from the same number in a request."""

    @classmethod
    def __get_pydantic_core_schema__(cls, _: type, schema_of: Callable[[type], object]) -> object:
        return schema_of(int)


@dataclass(frozen=True)
class Size(Strict):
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
    depth: bool = False
    """A 16-bit PNG of millimetres along the optical axis, with 0 for nothing, in place of the JPEG."""
    segmentation: bool = False
    """A 16-bit PNG of places in the `segments` of GET /cameras."""


@dataclass(frozen=True)
class Stream(Size):
    fps: Annotated[float, Interval(ge=0.1, le=60)] = 30


@dataclass(frozen=True, kw_only=True)
class RecordStart(Size):
    repo_id: Annotated[str, Len(1, 200)]
    """NAME or OWNER/NAME: the dataset's folder, under --dataset-dir."""
    task: Annotated[str, Len(1, 1000)] | None = None
    """By default the scene's."""
    cameras: list[str] | None = None
    """By default the scene's own, the wrists' and the head's."""
    fps: Annotated[int, Interval(ge=1, le=200)] = 30
    end_effector: bool = False
    """Adds each arm's pose, as `observation.end_effector`."""
    depth: bool = False
    """Adds a video of each camera's depth."""
    action_names: Annotated[list[Annotated[str, Len(1, 64)]], Len(1, MOST_ACTIONS)] | None = None
    """Makes `action` the caller's own, from POST /record/action."""


@dataclass(frozen=True)
class RecordAction(Strict):
    values: Annotated[list[Annotated[float, Interval(ge=-1e30, le=1e30)]], Len(1, MOST_ACTIONS)]


@dataclass(frozen=True)
class RecordStop(Strict):
    save: bool = True


@dataclass(frozen=True)
class Home(Strict):
    keyframe: str | None = None


@dataclass(frozen=True)
class Leader(Strict):
    source: Literal["arm", "mirror", "gizmo", "replay", "vr"]
    arm_name: str | None = None
    dataset_path: str | None = None
    episode: Seed = 0
    record: RecordStart | None = None
    """For the episodes that the VR controllers' buttons record."""


@dataclass(frozen=True)
class TeleopStart(Strict):
    leader: Leader
    follower: str = "all"
    hz: Annotated[float, Interval(ge=10, le=200)] = 60


@dataclass(frozen=True)
class Route(Generic[_Request, _Answer]):
    """One route. mypy checks its handler and its client's method against the two types."""

    name: str
    """That of the Python client's method."""
    method: str
    path: str
    request: type[_Request]
    answer: type[_Answer]
    summary: str
    media: tuple[str, ...] = ()
    """The media types of an answer that is not JSON."""

    def __post_init__(self) -> None:
        ROUTES[self.name] = self


ROUTES: dict[str, Route[Any, Any]] = {}
"""Every route below, by name."""

_ROBOT = "/sim/robots/{role}"
STATE = Route("state", "GET", "/sim/state", Empty, answers.State, "Ground truth and modes")
EVENTS = Route(
    "events", "GET", "/sim/events", Since, answers.Events, "Motions, reflexes with their explanations, faults"
)
CONTACTS = Route(
    "contacts", "GET", "/sim/contacts", Empty, answers.Contacts, "What touches what, and each pair's peak force"
)
MARGINS = Route("margins", "GET", "/sim/margins", Empty, answers.Margins, "How close each robot has come to its limits")
HEALTH = Route("health", "GET", "/sim/health", Empty, answers.Health, "The rate, tick times and late packets")
PAUSE = Route("pause", "POST", "/sim/pause", Empty, answers.Done, "Stops robot time; clients stay connected")
RESUME = Route("resume", "POST", "/sim/resume", Empty, answers.Done, "Lets robot time run again")
STEP = Route("step", "POST", "/sim/step", Step, answers.Done, "Runs ticks while paused or in lockstep, then answers")
ADVANCE = Route("advance", "POST", "/sim/advance", Advance, answers.Done, "Pauses, and runs one step of a policy")
TIME_LIMIT = Route("time_limit", "POST", "/sim/time-limit", TimeLimit, answers.Done, "Stops robot time at a tick")
SET_RATE = Route("set_rate", "POST", "/sim/rate", Rate, answers.Done, "Sets the robot seconds per wall second")
START_TOGETHER = Route(
    "start_together",
    "POST",
    "/sim/start-together",
    StartTogether,
    answers.Done,
    "Starts the next motions on one tick, in lockstep",
)
SCENE = Route("scene", "GET", "/sim/scene", Empty, answers.Scene, "The scene, read back from the simulator")
RESET = Route(
    "reset", "POST", "/sim/scene/reset", Reset, answers.Scene, "Preempts all motions and lays the scene out anew"
)
TASK_STATUS = Route("task_status", "GET", "/sim/task/status", Empty, answers.TaskStatus, "Whether the task is solved")
SNAPSHOTS = Route("snapshots", "GET", "/sim/snapshots", Empty, answers.Snapshots, "The saved snapshots")
SAVE_SNAPSHOT = Route(
    "save_snapshot", "POST", "/sim/snapshots/save", Snapshot, answers.Snapshots, "Keeps this instant in memory"
)
RESTORE_SNAPSHOT = Route(
    "restore_snapshot", "POST", "/sim/snapshots/restore", Snapshot, answers.Scene, "Goes back to that instant"
)
DELETE_SNAPSHOT = Route(
    "delete_snapshot", "POST", "/sim/snapshots/delete", Snapshot, answers.Snapshots, "Forgets a snapshot"
)
PUSH = Route("push", "POST", f"{_ROBOT}/push", Push, answers.Done, "Pushes the end effector, in the robot's base frame")
PAYLOAD = Route(
    "payload", "POST", f"{_ROBOT}/payload", Payload, answers.Done, "Hangs a load on the flange, unannounced"
)
USER_STOP = Route("user_stop", "POST", f"{_ROBOT}/user-stop", Button, answers.Done, "Presses or releases the user stop")
GUIDE = Route("guide", "POST", f"{_ROBOT}/guide", Button, answers.Done, "Presses or releases the guiding buttons")
REFLEX = Route("reflex", "POST", f"{_ROBOT}/reflex", Reflex, answers.Done, "Raises a named reflex")
PACKETS = Route("packets", "POST", f"{_ROBOT}/packets", BadNetwork, answers.Done, "Drops or delays a motion's packets")
LINK = Route(
    "link", "POST", f"{_ROBOT}/link", LinkState, answers.Done, "Cuts or restores the link to a robot and its gripper"
)
SPINE_FAULT = Route("spine_fault", "POST", "/sim/spine/fault", Empty, answers.Done, "Puts the spine's drive into Fault")
HOME = Route("home", "POST", f"{_ROBOT}/home", Home, answers.Done, "Starts a smooth move to a keyframe's pose")
TELEOP_START = Route(
    "teleop_start", "POST", "/teleop/sim/start", TeleopStart, answers.TeleopStatus, "Makes robots follow"
)
TELEOP_STOP = Route(
    "teleop_stop", "POST", "/teleop/sim/stop", Empty, answers.TeleopStatus, "Stops them, and frees them"
)
TELEOP_STATUS = Route("teleop_status", "GET", "/teleop/sim/status", Empty, answers.TeleopStatus, "Who follows what")
CAMERAS = Route("cameras", "GET", "/cameras", Size, answers.Cameras, "Every camera, with its pose and intrinsics")
FRAME = Route(
    "frame", "GET", "/cameras/{name}/frame", Frame, bytes, "One image, or its depth", ("image/jpeg", "image/png")
)
STREAM = Route("stream", "GET", "/cameras/{name}/stream", Stream, bytes, "MJPEG", ("multipart/x-mixed-replace",))
VIDEO = Route("video", "GET", "/cameras/{name}/video", Size, bytes, "The run since the reset", ("video/mp4",))
INTRINSICS = Route(
    "intrinsics", "GET", "/cameras/{name}/intrinsics", Size, answers.Intrinsics, "For an image of that size"
)
LIDARS = Route("lidars", "GET", "/lidars", Empty, answers.Lidars, "The base's lidars")
LIDAR = Route("lidar", "GET", "/lidars/{name}", Empty, answers.Scan, "One scan")
IMU = Route("imu", "GET", "/imu", Empty, answers.Imu, "The base's IMU")
RECORD_START = Route(
    "record_start", "POST", "/record/start", RecordStart, answers.RecordStatus, "Opens a LeRobot episode"
)
RECORD_STOP = Route(
    "record_stop", "POST", "/record/stop", RecordStop, answers.RecordStatus, "Saves or discards the episode"
)
RECORD_ACTION = Route(
    "record_action", "POST", "/record/action", RecordAction, answers.Done, "Gives the episode the caller's action"
)
RECORD_STATUS = Route(
    "record_status", "GET", "/record/status", Empty, answers.RecordStatus, "The open or the last episode"
)

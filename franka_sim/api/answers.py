"""What the control API answers. Units are SI, times are robot time, and a quaternion is w, x, y, z."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

EventKind = Literal[
    "motion_started",
    "motion_ended",
    "command",
    "rejected",
    "reflex",
    "incident",
    "limit_warning",
    "recovered",
    "fault",
    "prop",
    "reset",
    "success",
]


SAFETY_STOP = "safety_stop"
"""What a reflex event has in `errors`, and in its message's first line, if it is a safety stop and sets no bit."""
SafeInput = Literal["x32", "x33"]
SAFE_INPUTS: tuple[SafeInput, ...] = ("x32", "x33")
StopType = Literal["SafetyRuleViolation", "SafeInputUnacknowledged", "SafetyError"]


class SafetyStop(TypedDict):
    """A safety stop that awaits its recovery. `obstacle` says why it cannot be confirmed now, or is empty."""

    type: StopType
    cause: str
    obstacle: str
    needs_guiding: bool
    started: bool


class Safety(TypedDict):
    """The state of a robot's safety controller."""

    emergency_stop: bool
    open_inputs: list[str]
    stop: SafetyStop | None


class Pose(TypedDict):
    """A position in m, and an orientation as a quaternion and as roll, pitch and yaw in rad."""

    position: list[float]
    quaternion: list[float]
    rpy: list[float]


class JointState(TypedDict):
    """A robot's joint, in rad, rad/s and Nm, or in m, m/s and N."""

    position: float
    velocity: float
    torque: float


class RobotState(TypedDict):
    """A robot's true state, without the scene's noise and latency. Its poses are in the world."""

    mode: str
    motion: str | None
    errors: list[str]
    explanation: str
    safety: Safety
    connected: bool
    owner: str | None
    q: list[float]
    dq: list[float]
    tau_J: list[float]
    base: Pose
    end_effector: Pose | None
    hand_width: float | None
    grasped: bool | None


class SpineState(TypedDict):
    """The state of the lift's drive, and its height in m."""

    state: str
    position: float


class ObjectState(Pose):
    """A loose object. `centre` is its centre of mass, and `touching` holds props, roles, "mount" and "floor"."""

    centre: list[float]
    velocity: list[float]
    angular_velocity: list[float]
    touching: list[str]


class PropJointState(TypedDict):
    """A joint of furniture or of an object, in rad and rad/s, or in m and m/s."""

    position: float
    velocity: float


class ObstacleState(Pose):
    """Furniture on a path. `waypoint` is the index of the next one, or their number on the way back to the start."""

    velocity: list[float]
    angular_velocity: list[float]
    waypoint: int
    laps: int
    held_up: bool


class State(TypedDict):
    """The true state of the whole rig. `prop_joints` has the joints of furniture and objects, by prop. `obstacles` has
    the furniture that is on a path."""

    time: float
    robots: dict[str, RobotState]
    spine: SpineState | None
    joints: dict[str, JointState]
    objects: dict[str, ObjectState]
    obstacles: dict[str, ObstacleState]
    prop_joints: dict[str, dict[str, PropJointState]]


class Contact(TypedDict):
    """One point of contact. `bodies` are links, props or "floor", and `owners` has a link's role, or "mount", in its
    place. `point` and `force` are in the world, and the force acts on the second body."""

    bodies: list[str]
    owners: list[str]
    point: list[float]
    force: list[float]


class ContactPeak(TypedDict):
    """The largest force between two bodies, summed over their points, and when it was."""

    bodies: list[str]
    owners: list[str]
    force: float
    time: float


class Contacts(TypedDict):
    """The present contacts. `peaks` has every pair that has touched since the reset, the largest force first."""

    time: float
    contacts: list[Contact]
    peaks: list[ContactPeak]


class Breach(TypedDict):
    """The limit behind a reflex. Where the state shows the quantity, it is those `elements` of `field` (the norm, if
    there are several), or their rate of change if `differentiated`."""

    quantity: str
    unit: str
    value: float
    limit: float
    joint: int | None
    field: str | None
    elements: list[int]
    differentiated: bool


class Event(TypedDict):
    """One entry of the rig's journal, such as a motion's start or a reflex. An incident's name is in `errors`."""

    id: int
    time: float
    kind: EventKind
    role: str | None
    message: str
    errors: list[str]
    breach: Breach | None
    varied: NotRequired[dict[str, float]]
    """Of a reset: the variations' values from then on, if there are any."""


class Events(TypedDict):
    """A part of the journal. `missed` counts the events that were asked for and are no longer kept."""

    events: list[Event]
    last_id: int
    missed: int


class Margin(TypedDict):
    """How close a robot has come to one limit. `share` is the value over the limit, so that a reflex begins at 1."""

    rule: str
    share: float
    quantity: str
    joint: int | None
    value: float
    limit: float
    unit: str
    time: float


Margins = dict[str, list[Margin]]
"""Each robot's margins by role, the closest to its limit first."""


class Deadline(TypedDict):
    """A client's own time to answer a state, without its waits for a core, in its slowest motion since the reset.

    `value` is the `median`, or the 90th or 99th percentile where that is far longer, and `share` is it over `limit`.
    `late` counts those over 1 ms, `working` is the CPU time's part from 0 to 1, and `time` is the motion's end. Where
    they are null, `not_measured` says why. The figures depend on the host, so they differ from run to run."""

    share: float | None
    value: float | None
    limit: float
    unit: str
    median: float | None
    answers: int
    late: int | None
    working: float | None
    time: float | None
    not_measured: str | None


Deadlines = dict[str, Deadline]
"""Each robot's deadline margin, by role."""


class Packets(TypedDict):
    """A robot's packets since the server started. A late one missed the hardware's deadline, even if waited for."""

    cycles: int
    late: int
    lost: int


class TickTimes(TypedDict):
    """The time that a tick takes, in microseconds, over the last 1000 ticks."""

    mean: float
    p99: float
    max: float


class Recording(TypedDict):
    """The flight recorder. `dropped` counts the samples and events that it was too slow for. An `error` stops it."""

    path: str
    ticks: int
    dropped: int
    error: str | None


class MirrorStatus(TypedDict):
    """The mirror. `rate` is its source's, in Hz. `lag` is the interpolation's delay plus a stamped sample's age."""

    source: str
    mode: str
    stale: bool
    rate: float
    lag: float
    unknown: list[str]


class TeleopStatus(TypedDict):
    """Teleoperation. `followers` has each follower's mode by role, and `hz` is the measured rate of targets."""

    running: bool
    source: str | None
    followers: dict[str, str]
    state: str
    hz: float
    error: str | None


Condition = Literal["running", "silent", "ended"]


class ClockLag(TypedDict):
    """The clock's lag in wall seconds: what it has still to catch up, and what it has given up since the start."""

    behind_s: float
    given_up_s: float


class Health(TypedDict):
    """How the server runs. `rate` is measured over the last second, and `target_rate` is null in lockstep.
    `serial_ports` has the path of each Robotiq, by role."""

    time: float
    lockstep: bool
    paused: bool
    rate: float
    target_rate: float | None
    clock: ClockLag
    tick_us: TickTimes
    waiting_for: list[str]
    time_left: float | None
    """Robot seconds until the time limit, if there is one."""
    packets: dict[str, Packets]
    recording: Recording | None
    mirror: MirrorStatus | None
    services: dict[str, Condition]
    serial_ports: dict[str, str]


class Prop(Pose):
    """Furniture or a loose object. `shape` is "mesh" or "mjcf" for a file, and furniture has no mass."""

    shape: str
    size: list[float]
    colour: list[float]
    mass: float | None
    friction: float


class Light(TypedDict):
    """A light, with its position and direction in the world."""

    position: list[float]
    direction: list[float]
    intensity: float


class Camera(Pose):
    """A camera's optical frame in the world, with z ahead and y down, and its vertical field of view in rad."""

    fovy: float


class Scene(TypedDict):
    """The present layout of the scene, with each prop, light and camera by name."""

    name: str
    rig: str
    physics: str
    seed: int
    randomized: bool
    varied: dict[str, float]
    """The variations' drawn values: those that the reset asked for, and those of the scene's `randomize`."""
    keyframe: str
    keyframes: list[str]
    task: str | None
    furniture: dict[str, Prop]
    objects: dict[str, Prop]
    lights: dict[str, Light]
    cameras: dict[str, Camera]


class Thresholds(TypedDict):
    """A task's default margin (m) and speeds (m/s, rad/s), and the time (s) for which its goals must hold."""

    margin: float
    speed: float
    angular_speed: float
    hold_s: float


class Placement(TypedDict):
    """Whether an object rests on its zone, and why not. `handed_over` is null if the task asks for no handover."""

    zone: str
    placed: bool
    held_s: float
    touches_zone: bool
    inside: bool
    at_rest: bool
    released: bool
    handed_over: bool | None
    centre: list[float]
    speed: float
    angular_speed: float


class StageStatus(TypedDict):
    """One stage of a task, and the robot time in s at which it was reached."""

    name: str
    reached: bool
    time: float | None


class TaskStatus(TypedDict):
    """A task's progress. `score` is the share of the credit earned, and `failure` the constraint that was broken.
    `objects` and `conditions` are of the present stage. The latter says why a goal is not met, by key and subject."""

    description: str
    success: bool
    held_s: float
    objects: dict[str, Placement]
    thresholds: Thresholds
    score: float
    failure: str | None
    placed_props: list[str]
    """The props that its goals name and that the control API has placed since the reset."""
    stages: list[StageStatus]
    conditions: dict[str, dict[str, str]]


class Snapshots(TypedDict):
    """The robot time in s of each saved snapshot, by name."""

    snapshots: dict[str, float]


class Intrinsics(TypedDict):
    """A camera as OpenCV models it, in pixels, where the first pixel's centre is at 0."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: list[float]
    """k1, k2, p1, p2 and k3, and then k4 to k6 if the camera has those."""


class CameraInfo(Camera):
    """A camera, with the link that carries it and its intrinsics."""

    link: str | None
    intrinsics: Intrinsics


class Cameras(TypedDict):
    """Every camera by name, and the names behind a segmentation's values."""

    cameras: dict[str, CameraInfo]
    segments: list[str]
    """What each value of a segmentation stands for. The first is empty, for nothing."""


class Lidars(TypedDict):
    """The pose of each lidar in the world, by name."""

    lidars: dict[str, Pose]


class Scan(TypedDict):
    """One lidar scan, as a LaserScan: angles turn about its z axis from its x axis. A beam without a hit is null.

    A lidar scans every 30 ms of robot time, and `time` is the instant that the scan shows.
    """

    time: float
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    ranges: list[float | None]


class Imu(TypedDict):
    """The base's IMU, in its own frame, which is upside down. The acceleration includes that against gravity.

    The angular velocity and the acceleration are means over the 10 ms up to `time`.
    """

    time: float
    quaternion: list[float]
    angular_velocity: list[float]
    linear_acceleration: list[float]


EpisodeEnd = Literal["limit", "reset"]


class RecordStatus(TypedDict):
    """The open dataset episode, or else the last. `backlog` counts the frames that are taken and not yet drawn.
    `ended_by` says why it ended before /record/stop, and `unsaved` that this route can still save or discard it.
    While that route saves it, `saving` is true, and `recording` is false."""

    recording: bool
    saving: bool
    repo_id: str | None
    task: str | None
    root: str | None
    episode_index: int | None
    frames: int
    backlog: int
    saved: bool
    success: bool | None
    error: str | None
    ended_by: EpisodeEnd | None
    unsaved: bool


class Done(TypedDict):
    """The answer to a request that has no result: the robot time in s."""

    time: float

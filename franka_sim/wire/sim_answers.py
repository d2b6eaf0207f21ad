"""What the control API answers. Units are SI, times are robot time, and a quaternion is w, x, y, z."""

from typing import Literal

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

EventKind = Literal[
    "motion_started", "motion_ended", "rejected", "reflex", "limit_warning", "recovered", "fault", "reset", "success"
]


class Pose(TypedDict):
    position: list[float]
    quaternion: list[float]
    rpy: list[float]


class JointState(TypedDict):
    position: float
    velocity: float
    torque: float


class RobotState(TypedDict):
    """The truth, without the scene's noise and latency. `base` and `end_effector` are poses in the world."""

    mode: str
    motion: str | None
    errors: list[str]
    explanation: str
    connected: bool
    q: list[float]
    dq: list[float]
    tau_J: list[float]
    base: Pose
    end_effector: Pose | None
    hand_width: float | None
    grasped: bool | None


class SpineState(TypedDict):
    state: str
    position: float


class ObjectState(Pose):
    """`centre` is the centre of mass, and `touching` holds props, roles, "mount" and "floor"."""

    centre: list[float]
    velocity: list[float]
    angular_velocity: list[float]
    touching: list[str]


class State(TypedDict):
    time: float
    robots: dict[str, RobotState]
    spine: SpineState | None
    joints: dict[str, JointState]
    objects: dict[str, ObjectState]


class Event(TypedDict):
    id: int
    time: float
    kind: EventKind
    role: str | None
    message: str
    errors: list[str]


class Events(TypedDict):
    """`missed` counts those that were asked for and are no longer kept."""

    events: list[Event]
    last_id: int
    missed: int


class Packets(TypedDict):
    """Totals since the server started. A late answer missed the hardware's deadline, even if it was waited for."""

    cycles: int
    late: int
    lost: int


class TickTimes(TypedDict):
    """Microseconds, over the last 1000 ticks."""

    mean: float
    p99: float
    max: float


class Health(TypedDict):
    """`rate` is measured over the last second, and `target_rate` is null in lockstep."""

    time: float
    lockstep: bool
    paused: bool
    rate: float
    target_rate: float | None
    tick_us: TickTimes
    waiting_for: list[str]
    packets: dict[str, Packets]


class Prop(Pose):
    """`shape` is "mjcf" for a file, and furniture has no mass."""

    shape: str
    size: list[float]
    colour: list[float]
    mass: float | None


class Light(TypedDict):
    position: list[float]
    direction: list[float]
    intensity: float


class Camera(Pose):
    """The optical frame in the world: z ahead and y down."""

    fovy: float


class Scene(TypedDict):
    name: str
    rig: str
    seed: int
    randomized: bool
    keyframe: str
    keyframes: list[str]
    task: str | None
    furniture: dict[str, Prop]
    objects: dict[str, Prop]
    lights: dict[str, Light]
    cameras: dict[str, Camera]


class Thresholds(TypedDict):
    margin: float
    speed: float
    angular_speed: float
    hold_s: float


class Placement(TypedDict):
    """`handed_over` is null where the task asks for no handover."""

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


class TaskStatus(TypedDict):
    description: str
    success: bool
    held_s: float
    objects: dict[str, Placement]
    thresholds: Thresholds


class Snapshots(TypedDict):
    """The robot time of each, by name."""

    snapshots: dict[str, float]


class Done(TypedDict):
    time: float

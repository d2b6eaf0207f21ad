"""What ROS, teleoperation and the mirror ask of the real-time process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from franka_sim.api.answers import MirrorStatus
from franka_sim.server.ipc.dispatcher import Message
from franka_sim.server.ipc.messages.view import Instant

DRIVE_KEYS = {
    "ahead": ("w", (1, 0, 0, 0)),
    "back": ("s", (-1, 0, 0, 0)),
    "left": ("a", (0, 1, 0, 0)),
    "right": ("d", (0, -1, 0, 0)),
    "turn left": ("q", (0, 0, 1, 0)),
    "turn right": ("e", (0, 0, -1, 0)),
    "lift up": ("r", (0, 0, 0, 1)),
    "lift down": ("f", (0, 0, 0, -1)),
}
"""Each one's key, and its shares of the speeds ahead, to the left, about z, and of the lift."""


@dataclass(frozen=True)
class RobotObservation:
    mode: str
    """The name of its RobotMode."""
    owner: str
    """Empty unless something other than FCI moves it."""
    mirrored: bool
    q: list[float]
    q_d: list[float]


@dataclass
class Gizmo:
    """What the browser viewer's handles and keys ask for."""

    roles: list[str]
    poses: dict[str, list[list[float]]] = field(default_factory=dict)
    """By role, the end effector's 4x4 pose in the arm's base frame."""
    held: list[str] = field(default_factory=list)
    """Of DRIVE_KEYS."""


@dataclass(frozen=True)
class Observation(Instant):
    """The rig at one tick, as a controller needs it."""

    elapsed: int
    """Ticks since the server started."""
    robots: dict[str, RobotObservation]
    joints: dict[str, tuple[float, float, float]]
    """Position, velocity and effort of every driven joint."""
    tools: dict[str, float]
    """Each tool's set-point, by its arm's role."""
    gizmo: Gizmo | None
    odometry: tuple[float, float, float] | None = None
    """The x, y and yaw at which the base believes that it is, from its wheels."""


@dataclass(frozen=True)
class Observe(Message[Observation]):
    pass


@dataclass(frozen=True)
class Targets:
    robots: Mapping[str, Sequence[float] | None] = field(default_factory=dict)
    """By role: an arm's joint positions, the base's vx, vy and wz, or None for a stop."""
    tools: Mapping[str, float] = field(default_factory=dict)
    lift: float | None = None
    """The height in m."""


@dataclass(frozen=True)
class Aim(Message[None]):
    """Gives set-points, and takes the robots for that owner if they are free."""

    owner: str
    targets: Targets


@dataclass(frozen=True)
class StartTeleop(Message[None]):
    roles: list[str]
    leader: str | None
    """The role of an arm that is guided by hand."""
    gizmo: bool


@dataclass(frozen=True)
class AimTeleop(Message[None]):
    """As Aim. It is refused once a reset or a restored snapshot has ended teleoperation."""

    targets: Targets
    lease: int = 0
    """The ticks that it may run in lockstep."""


@dataclass(frozen=True)
class StopTeleop(Message[None]):
    pass


@dataclass(frozen=True)
class IsTeleopRunning(Message[bool]):
    pass


@dataclass(frozen=True)
class GetGizmoRoles(Message[list[str]]):
    """The robots that follow the viewer's handles and keys, and can move now."""


@dataclass(frozen=True)
class GizmoPose(Message[None]):
    """A handle's 4x4 pose, in its arm's base frame."""

    role: str
    pose: list[list[float]]
    begins: bool
    """Whether a drag begins with it."""


@dataclass(frozen=True)
class GizmoKeys(Message[None]):
    held: list[str]
    """They count for a moment, unless they are sent again."""
    grip: str
    """The role of an arm whose gripper is to close or open, or empty."""


@dataclass(frozen=True)
class StartMirror(Message[None]):
    kinematic: bool


@dataclass(frozen=True)
class Follow(Message[None]):
    """The mirror's joint positions, to be reached in that many ticks."""

    positions: dict[str, float]
    ticks: int
    status: MirrorStatus

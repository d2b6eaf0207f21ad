"""What ROS, teleoperation and the mirror ask of the real-time process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from franka_sim.api.answers import MirrorStatus
from franka_sim.ipc.dispatcher import Message
from franka_sim.ipc.messages.view import Instant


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
    presses: int = 0
    """Of any key, so far."""
    key: str | None = None
    """The last one."""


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
    """The robots that follow the viewer's handles and keys."""


@dataclass(frozen=True)
class GizmoInput(Message[None]):
    poses: dict[str, list[list[float]]]
    key: str | None


@dataclass(frozen=True)
class StartMirror(Message[None]):
    kinematic: bool


@dataclass(frozen=True)
class Follow(Message[None]):
    """The mirror's joint positions, to be reached in that many ticks."""

    positions: dict[str, float]
    ticks: int
    status: MirrorStatus

"""What ROS, teleoperation and the mirror ask of the real-time process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from franka_sim.api.answers import MirrorStatus
from franka_sim.api.control import Gains
from franka_sim.server.ipc.dispatcher import Message
from franka_sim.server.ipc.messages.desk import BatteryStatus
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
"""By name: the viewer's key, and its shares of the full speeds ahead, to the left, about z, and of the lift."""
_FULL = BatteryStatus(100.0, charging=False)


@dataclass(frozen=True)
class RobotObservation:
    """One robot at one tick: the name of its RobotMode, and its measured and desired joint positions in rad."""

    mode: str
    owner: str
    """What moves it in place of an FCI client, or empty."""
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
    """The names of the DRIVE_KEYS that are held."""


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
    commanded_twist: tuple[float, float, float] | None = None
    """The vx, vy and wz that the base is commanded, after any ramp."""
    battery: BatteryStatus = _FULL
    """The base's battery, which drains only under Desk."""


class Observe(Message[Observation]):
    """Asks for the rig's present observation."""


@dataclass(frozen=True)
class Targets:
    """Set-points for a rig's robots, grippers and lift. What is left out keeps its own."""

    robots: Mapping[str, Sequence[float] | None] = field(default_factory=dict)
    """By role: an arm's joint positions, the base's vx, vy and wz, or None for a stop."""
    tools: Mapping[str, float] = field(default_factory=dict)
    lift: float | None = None
    """The lift's height in m."""


class Aim(Message[None]):
    """Gives set-points, and takes the robots for that owner if they are free."""

    owner: str
    targets: Targets


class StartTeleop(Message[None]):
    """Takes these robots for teleoperation. `leader` is the role of an arm that is guided by hand, if any is."""

    roles: list[str]
    leader: str | None
    gizmo: bool
    gains: Gains | None = None
    """With these, DROID's controller follows the arms' targets."""


class AimTeleop(Message[None]):
    """Gives teleoperation's set-points. It is refused once a reset or a restored snapshot has ended that."""

    targets: Targets
    lease: int = 0
    """How many ticks may run on these set-points in lockstep."""


class StopTeleop(Message[None]):
    """Ends teleoperation, and frees its robots."""


class IsTeleopRunning(Message[bool]):
    """Asks whether teleoperation goes on, since a reset or a restored snapshot ends it."""


class GetGizmoRoles(Message[list[str]]):
    """Asks for the robots that follow the viewer's handles and keys, and can move now."""


class GizmoPose(Message[None]):
    """Moves one of the viewer's handles to a 4x4 pose in its arm's base frame."""

    role: str
    pose: list[list[float]]
    begins: bool
    """Whether a drag begins with it."""


class GizmoKeys(Message[None]):
    """The viewer's DRIVE_KEYS that are held. They count for a moment, unless they are sent again."""

    held: list[str]
    grip: str
    """The role of an arm whose gripper is to close or open, or empty."""


class StartMirror(Message[None]):
    """Makes the rig follow a mirror: if `kinematic`, by writing its positions, or else by servoing to them."""

    kinematic: bool


class Follow(Message[None]):
    """The mirror's joint positions, to be reached in that many ticks."""

    positions: dict[str, float]
    ticks: int
    status: MirrorStatus


class SourceStates(Message[None]):
    """The next states of the robot that this role mirrors, as the bytes of STATE records, for the recording."""

    role: str
    states: bytes

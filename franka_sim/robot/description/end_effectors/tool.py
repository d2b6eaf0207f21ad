"""A gripper as a description has it, in terms that hold for every kind. Each kind in `robot.tools` makes one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from franka_sim._util.rigid import Matrix
    from franka_sim.robot.description.urdf import Gear, Joint, Urdf

NO_TOOL = "none"
"""The name with which a scene or --tool asks for a bare flange."""


class SetPoint(NamedTuple):
    """A control of a tool. It takes numbers from `low` to `high`; times `scale`, they are the tool's value."""

    low: float
    high: float
    scale: float = 1.0


@dataclass(frozen=True)
class ToolDescription:
    """One arm's gripper: its controls, its joints and what the physics must add for it.

    A tool has one *value*, which it is told to reach and which it measures: a hand's width in m, a pump's vacuum in
    mbar.
    """

    kind: str
    """The gripper's key in the table of kinds."""
    column: str
    """The name of its value in datasets, such as left.gripper."""
    open: float
    closed: float
    """The values with which a leader lets go and grips."""
    set_points: Mapping[str, SetPoint]
    """Its controls, by their full names."""
    body: str
    """The link on which all its parts hang."""
    frame: "Matrix"
    """The 4x4 pose of its usual TCP in `body`, which counts if the description names no TCP."""
    joints: "Sequence[Joint]" = ()
    """The joints that its firmware drives. They move as one, and the first is open at its upper limit."""
    scales: Mapping[str, float] = field(default_factory=dict)
    """Its value for each m or rad of each driven joint."""
    armatures: Mapping[str, float] = field(default_factory=dict)
    """The inertia of the drive at each driven joint, in kg or kg m^2."""
    gears: "Sequence[Gear]" = ()
    """The constraints between the driven joints. Any other joint follows them if it has a <mimic>."""
    pads: Sequence[str] = ()
    """The links that have the friction of rubber."""
    cup: str | None = None
    """The link that is a suction cup, if it has one. It sucks along its z axis."""
    is_franka_hand: bool = False
    """Whether the robot is set up for Franka's hand: Desk names it, and self-collision checks its capsules."""

    @property
    def travel(self) -> float:
        """Its value with the joints open."""
        return self.value(self.joints[0].name, self.joints[0].limits["upper"]) if self.joints else 0.0

    def value(self, joint: str, position: float) -> float:
        return self.scales[joint] * position

    def positions(self, value: float) -> dict[str, float]:
        """Where its joints stand at that value."""
        return {joint.name: value / self.scales[joint.name] for joint in self.joints}


class ToolSource(Protocol):
    """What a description needs of a kind of tool."""

    @property
    def macro(self) -> str:
        """The xacro macro of the built-in one."""

    def find(self, urdf: "Urdf", role: str, flange: str) -> ToolDescription | None: ...

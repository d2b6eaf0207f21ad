"""A gripper as a description has it, in terms that hold for every kind. Each kind in franka_sim.tools makes one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from franka_sim.physics.description.urdf import Joint


class SetPoint(NamedTuple):
    """A control of a tool. It takes numbers from `low` to `high`; times `scale`, they are the tool's value."""

    low: float
    high: float
    scale: float = 1.0


class Gear(NamedTuple):
    """A constraint between two joints: the position of `joint` is `ratio` times that of `other`."""

    joint: str
    other: str
    ratio: float = 1.0


@dataclass(frozen=True)
class ToolDescription:
    """One arm's gripper: its controls, its joints and what the physics must add for it.

    A tool has one *value*, which it is told to reach and which it measures: a hand's width in m, a pump's vacuum in
    mbar.
    """

    kind: str
    """Its key in the table of kinds."""
    column: str
    """The name of its value in datasets, such as left.gripper."""
    open: float
    closed: float
    """The values with which a leader lets go and grips."""
    set_points: Mapping[str, SetPoint]
    """Its controls, by their full names."""
    joints: "Sequence[Joint]" = ()
    """Those that its firmware drives. They move as one, and are open at their upper limits."""
    scale: float = 1.0
    """Its value for each m or rad of one of those joints."""
    armatures: Mapping[str, float] = field(default_factory=dict)
    """The inertia of the drive at each joint that moves, in kg or kg m^2. A linkage's passive joints are here too."""
    gears: Sequence[Gear] = ()
    pads: Sequence[str] = ()
    """The links that have the friction of rubber."""
    cup: str | None = None
    """The link that is a suction cup, if it has one. It sucks along its z axis."""
    is_franka_hand: bool = False
    """Whether the robot is set up for Franka's hand: Desk names it, and self-collision checks its capsules."""

    @property
    def travel(self) -> float:
        """Its value with the joints at their upper limits."""
        return self.scale * sum(joint.limits["upper"] for joint in self.joints) / max(1, len(self.joints))

    def positions(self, value: float) -> dict[str, float]:
        """Where its joints stand at that value."""
        return {joint.name: value / self.scale for joint in self.joints}

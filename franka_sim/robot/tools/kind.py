"""What a kind of gripper declares: the options that it takes, its description and firmware, and its channels.

A channel is a way in which clients reach it. The server gives each a port at the arm's address.

The command line reads these declarations before NumPy is loaded. So a kind imports its firmware and its protocol
inside the methods that need them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Literal, Protocol, TypeAlias

from annotated_types import Interval

from franka_sim._util.schema import Strict
from franka_sim.robot.description.end_effectors.tool import ToolDescription

if TYPE_CHECKING:
    from construct import Struct

    from franka_sim.robot.description.urdf import Urdf
    from franka_sim.robot.fci import framing
    from franka_sim.robot.firmware.tool import Tool
    from franka_sim.robot.joints import ToolMechanics

REPORTED_DELAY = 0.58
"""A Franka Hand's delay in s: the 1.39 s reported for its full stroke, less 0.81 s of travel."""


@dataclass(frozen=True)
class HandSettings(Strict):
    """A scene's `hand` table. Hands differ, so each default is the reported behaviour under which a pass is safe."""

    delay: Annotated[float, Interval(ge=0, le=10)] = REPORTED_DELAY
    """Seconds from a command to the fingers' start. The least time to an answer scales with it."""
    stall: Annotated[float, Interval(ge=0, le=1000)] = 100.0
    """Seconds for which a blocked move keeps pushing before it answers."""
    holds_after_stall: bool = False
    """Whether a blocked move goes on pushing after its answer."""
    interruptible: bool = False
    """Whether a stop or a newer command ends the running one at once."""
    repeated_grasp: Literal["opens", "holds"] = "opens"
    """What a grasp does while the hand holds something."""
    homed: bool = True
    """False is a new hand, whose `max_width` is 0 until its homing."""


@dataclass(frozen=True)
class RobotiqSettings(Strict):
    """A scene's `robotiq` table."""

    turn: Annotated[float, Interval(ge=-3.1416, le=3.1416)] | None = None
    """The angle in rad by which the built-in gripper, its TCP and the built-in wrist camera are turned about the
    flange's z axis. At 0 it opens the same way as a Franka Hand."""
    activated: bool = False
    """Whether it is activated at the start and after each reset, as a lab's gripper is between runs."""


@dataclass(frozen=True)
class ToolOptions:
    """The settings that each kind's firmware gets. `object_width` is that of an imaginary object to grip, in m."""

    object_width: float | None
    hand: HandSettings
    robotiq: RobotiqSettings


@dataclass(frozen=True)
class FciChannel:
    """libfranka's framing on a TCP port, with states over UDP. The firmware is an `FciTool`."""

    port: int
    protocol: "framing.Protocol"
    state: "Struct"
    """The layout of a state datagram."""
    value_field: str
    """The field of a state datagram that holds the tool's value."""


class Conversation(Protocol):
    """The gripper's side of one connection."""

    def feed(self, data: bytes, owner: str) -> bytes:
        """Takes bytes, cut anywhere, and returns the answer. While the arm has an `owner`, commands must not act.

        It runs between ticks, so it must be quick and must not raise.
        """


@dataclass(frozen=True)
class StreamChannel:
    """A protocol of the kind's own on a TCP port, in which the gripper only answers."""

    port: int
    converse: Callable[["Tool", Callable[[str], object]], Conversation]
    """Called for each connection, with the firmware and a function that notes a command in the rig's events."""
    serial: bool = False
    """Whether it is also spoken on a pseudo-terminal."""


Channel: TypeAlias = FciChannel | StreamChannel


class ToolKind(ABC):
    """A kind of gripper: how to ask for it, find it in a description, control it and reach it."""

    name: str
    """Its name in --tool, and in a scene's `tool`."""
    title: str
    """Its name in a sentence."""
    macro: str
    """The macro of scenes/tool.urdf.xacro that puts the built-in one on a flange."""
    xacro: Mapping[str, str] = MappingProxyType({})
    """The arguments with which Franka's xacro files add their own to each arm, if they have one."""
    takes_object_width = False
    """Whether --gripper-object-width acts on it."""

    @abstractmethod
    def find(self, urdf: "Urdf", role: str, flange: str) -> ToolDescription | None:
        """The tool that hangs on the link `flange`, if it is of this kind. SetupError if it is malformed."""

    @abstractmethod
    def firmware(self, role: str, tool: ToolDescription, plant: "ToolMechanics", options: ToolOptions) -> "Tool":
        """The controller of that arm's tool, on the plant's joints."""

    def channels(self) -> Sequence[Channel]:
        """The ways in which clients reach it. Without any, only controls and leaders drive it."""
        return ()

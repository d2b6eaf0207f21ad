"""What a kind of gripper declares.

The command line reads these declarations before NumPy is loaded. So a kind imports its firmware and its protocol
inside the methods that need them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from franka_sim.robot.description.tool import ToolDescription
from franka_sim.robot.tools.channels import Channel
from franka_sim.robot.tools.options import ToolOptions

if TYPE_CHECKING:
    from franka_sim.robot.description.urdf import Urdf
    from franka_sim.robot.firmware.tool import Tool
    from franka_sim.robot.joints import ToolMechanics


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

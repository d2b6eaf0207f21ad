"""What a kind of gripper declares.

The command line reads these declarations before NumPy is loaded. So a kind imports its firmware and its protocol
inside the methods that need them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from franka_sim.physics.description.tool import ToolDescription
from franka_sim.tools.channels import Channel

if TYPE_CHECKING:
    from franka_sim.firmware.tool import Tool
    from franka_sim.physics.description.urdf import Urdf
    from franka_sim.physics.plant import Plant


class ToolKind(ABC):
    """A kind of gripper: how to ask for it, find it in a description, control it and reach it."""

    name: str
    """A scene's `tool`."""
    title: str
    """Its name in a sentence."""
    flag: str
    help: str
    """The server's flag that puts it on each arm, and that flag's help."""
    xacro: Mapping[str, str]
    """The arguments with which a xacro file, ours or Franka's, adds it to each arm."""
    takes_object_width = False
    """Whether --gripper-object-width acts on it."""

    @abstractmethod
    def find(self, urdf: "Urdf", role: str, prefix: str) -> ToolDescription | None:
        """The tool of the arm whose names start with `prefix`, if it is of this kind. SetupError if it is malformed."""

    @abstractmethod
    def needs(self, prefix: str) -> str:
        """What a description without it lacks, to end the sentence "--flag needs ..."."""

    @abstractmethod
    def firmware(self, role: str, tool: ToolDescription, plant: "Plant", object_width: float | None) -> "Tool":
        """`object_width` is that of an imaginary object between the fingers, in m."""

    def channels(self) -> Sequence[Channel]:
        """Without any, only controls and leaders drive it."""
        return ()

"""The table of the kinds of gripper. A scene's `tool`, --tool and the search of a description derive from it."""

from franka_sim.physics.description.tool import ToolDescription
from franka_sim.tools.channels import FciChannel
from franka_sim.tools.hand import HandKind
from franka_sim.tools.kind import ToolKind
from franka_sim.tools.robotiq import RobotiqKind
from franka_sim.tools.vacuum import VacuumKind

KINDS: dict[str, ToolKind] = {kind.name: kind for kind in (HandKind(), VacuumKind(), RobotiqKind())}


def fci_channel(tool: ToolDescription) -> FciChannel | None:
    """The channel on which libfranka reaches that tool, if there is one."""
    return next((channel for channel in KINDS[tool.kind].channels() if isinstance(channel, FciChannel)), None)

"""The table of the kinds of gripper. A scene's `tool`, --tool and the search of a description derive from it."""

from franka_sim.robot.description.end_effectors.tool import ToolDescription
from franka_sim.robot.tools.hand import HandKind
from franka_sim.robot.tools.kind import FciChannel, ToolKind
from franka_sim.robot.tools.robotiq import RobotiqKind
from franka_sim.robot.tools.vacuum import VacuumKind

KINDS: dict[str, ToolKind] = {kind.name: kind for kind in (HandKind(), VacuumKind(), RobotiqKind())}


def fci_channel(tool: ToolDescription) -> FciChannel | None:
    """The channel on which libfranka reaches that tool, if there is one."""
    return next((channel for channel in KINDS[tool.kind].channels() if isinstance(channel, FciChannel)), None)

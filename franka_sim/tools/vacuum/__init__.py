"""The vacuum gripper (the Cobot Pump): one suction cup. Its value is the vacuum in the cup, in mbar."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from franka_sim.physics.description.tool import SetPoint, ToolDescription
from franka_sim.tools.channels import Channel, FciChannel
from franka_sim.tools.kind import ToolKind

if TYPE_CHECKING:
    from franka_sim.firmware.tool import Tool
    from franka_sim.physics.description.urdf import Urdf
    from franka_sim.physics.plant import Plant

DEEPEST = 1000.0  # mbar, which libfranka's vacuum_object example asks for
_HOLDING = 600.0  # mbar with which a leader picks something up
_LINK = "cobot_pump"


class VacuumKind(ToolKind):
    name, title = "vacuum", "vacuum gripper"
    flag, help = "--vacuum", "put a vacuum gripper on each arm, in place of a hand"
    xacro = MappingProxyType({"hand": "true", "ee_id": _LINK, "rpy_ee": "0 0 0", "tcp_xyz": "0 0 0.105"})

    def find(self, urdf: "Urdf", role: str, prefix: str) -> ToolDescription | None:
        cup = next((name for name, _ in urdf.subtree(f"{prefix}link8") if name.endswith(_LINK)), None)
        if cup is None:
            return None
        name = f"{role}.vacuum"
        return ToolDescription(
            self.name, name, open=0.0, closed=_HOLDING, set_points={name: SetPoint(0, DEEPEST)}, pads=[cup], cup=cup
        )

    def needs(self, prefix: str) -> str:
        return f"link {prefix}{_LINK}"

    def firmware(self, role: str, tool: ToolDescription, plant: "Plant", object_width: float | None) -> "Tool":
        from franka_sim.tools.vacuum.firmware import VacuumGripper

        return VacuumGripper(role, plant.suction(role))

    def channels(self) -> Sequence[Channel]:
        from franka_sim.fci.vacuum import PORT, VACUUM, VACUUM_STATE

        return [FciChannel(PORT, VACUUM, VACUUM_STATE, "vacuum")]

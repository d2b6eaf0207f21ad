"""The vacuum gripper (the Cobot Pump): one suction cup. Its value is the vacuum in the cup, in mbar."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from franka_sim.robot.description.end_effectors.tool import SetPoint, ToolDescription
from franka_sim.robot.tools.kind import Channel, FciChannel, ToolKind, ToolOptions

if TYPE_CHECKING:
    from franka_sim.robot.description.urdf import Urdf
    from franka_sim.robot.firmware.tool import Tool
    from franka_sim.robot.joints import ToolMechanics

_DEEPEST = 1000.0  # mbar, which libfranka's vacuum_object example asks for
_HOLDING = 600.0  # mbar with which a leader picks something up
_LINK = "cobot_pump"
_LENGTH = 0.105  # m from the flange to the cup's rim


class VacuumKind(ToolKind):
    """The vacuum gripper, which a description has if a link's name ends in cobot_pump."""

    name = "vacuum"
    title = "vacuum gripper"
    macro = _LINK
    xacro = MappingProxyType({"hand": "true", "ee_id": _LINK, "rpy_ee": "0 0 0", "tcp_xyz": f"0 0 {_LENGTH}"})

    def find(self, urdf: "Urdf", role: str, flange: str) -> ToolDescription | None:
        from franka_sim._util.rigid import transform

        cup = next((name for name, _ in urdf.subtree(flange) if name.endswith(_LINK)), None)
        if cup is None:
            return None
        name = f"{role}.vacuum"
        frame = transform((0, 0, _LENGTH))
        return ToolDescription(
            self.name, name, 0.0, _HOLDING, {name: SetPoint(0, _DEEPEST)}, body=cup, frame=frame, pads=[cup], cup=cup
        )

    def firmware(self, role: str, tool: ToolDescription, plant: "ToolMechanics", options: ToolOptions) -> "Tool":
        from franka_sim.robot.tools.vacuum.firmware import VacuumGripper

        return VacuumGripper(role, plant.suction(role), _DEEPEST)

    def channels(self) -> Sequence[Channel]:
        from franka_sim.robot.fci.vacuum import PORT, VACUUM, VACUUM_STATE

        return [FciChannel(PORT, VACUUM, VACUUM_STATE, "vacuum")]

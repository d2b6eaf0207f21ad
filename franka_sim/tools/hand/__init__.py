"""The Franka Hand: two prismatic fingers, geared together. Its value is the width between them, in m."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from franka_sim.physics.description.tool import Gear, SetPoint, ToolDescription
from franka_sim.tools.channels import Channel, FciChannel
from franka_sim.tools.kind import ToolKind

if TYPE_CHECKING:
    from franka_sim.firmware.tool import Tool
    from franka_sim.physics.description.urdf import Urdf
    from franka_sim.physics.plant import Plant

_OPEN = 0.08  # m
_ARMATURE = 1.0  # kg at each finger: our guess at a geared motor


class HandKind(ToolKind):
    name, title = "hand", "Franka Hand"
    flag, help = "--hands", "put a Franka Hand on each arm of a duo"
    xacro = MappingProxyType({"hand": "true", "ee_id": "franka_hand"})
    takes_object_width = True

    def find(self, urdf: "Urdf", role: str, prefix: str) -> ToolDescription | None:
        names = [f"{prefix}finger_joint{n}" for n in (1, 2)]
        if not any(name in urdf.joints for name in names):
            return None
        urdf.require(dict.fromkeys(names, "prismatic"))
        fingers = [urdf.joints[name] for name in names]
        for finger in fingers:
            finger.require_limits(("lower", "upper"))
        return ToolDescription(
            self.name,
            column=f"{role}.gripper",
            open=_OPEN,
            closed=0.0,
            set_points={f"{finger.name}.position": SetPoint(0, finger.limits["upper"], 2) for finger in fingers},
            joints=fingers,
            scale=2,
            armatures=dict.fromkeys(names, _ARMATURE),
            gears=[Gear(names[0], names[1])],
            pads=[finger.child for finger in fingers if finger.child.endswith("finger")],
            is_franka_hand=True,
        )

    def needs(self, prefix: str) -> str:
        return f"joint {prefix}finger_joint1; generate the file with hands"

    def firmware(self, role: str, tool: ToolDescription, plant: "Plant", object_width: float | None) -> "Tool":
        from franka_sim.tools.hand.firmware import Hand

        return Hand(role, plant.joints([finger.name for finger in tool.joints]), tool.travel, object_width)

    def channels(self) -> Sequence[Channel]:
        from franka_sim.fci.gripper import GRIPPER, GRIPPER_STATE, PORT

        return [FciChannel(PORT, GRIPPER, GRIPPER_STATE, "width")]

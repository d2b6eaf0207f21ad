"""The Franka Hand: two prismatic fingers, geared together. Its value is the width between them, in m.

The built-in hand's mass, inertia and frame in the state are those of Desk's preset, as users report them.
"""

from collections.abc import Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from franka_sim.robot.description.end_effectors.tool import SetPoint, ToolDescription
from franka_sim.robot.tools.kind import Channel, FciChannel, ToolKind, ToolOptions

if TYPE_CHECKING:
    from franka_sim.robot.description.urdf import Urdf
    from franka_sim.robot.firmware.tool import Tool
    from franka_sim.robot.joints import ToolMechanics

_FINGERS = ("finger_joint1", "finger_joint2")
_OPEN = 0.08  # m
_PADS = 0.045  # m from the fingers' joints to the TCP
_ARMATURE = 1.0  # kg at each finger: our guess at a geared motor


class HandKind(ToolKind):
    """The Franka Hand, which a description has if it has Franka's two finger joints."""

    name = "hand"
    title = "Franka Hand"
    macro = "franka_hand"
    xacro = MappingProxyType({"hand": "true", "ee_id": macro})
    takes_object_width = True

    def find(self, urdf: "Urdf", role: str, flange: str) -> ToolDescription | None:
        from franka_sim._util.rigid import transform
        from franka_sim.robot.description.urdf import Gear

        names = [joint.name for joint in urdf.joints_below(flange) if joint.name.endswith(_FINGERS)]
        if not names:
            return None
        names = [names[0][: -len(_FINGERS[0])] + finger for finger in _FINGERS]
        urdf.require(dict.fromkeys(names, "prismatic"))
        first, second = fingers = [urdf.joints[name] for name in names]
        first.limits.setdefault("lower", 0.0)
        upper = first.limits.setdefault("upper", _OPEN / 2)
        # Fingers on one axis open in opposite senses.
        sense = -1 if (second.mimic.ratio < 0 if second.mimic else second.limits.get("upper", upper) <= 0) else 1
        second.limits["lower"], second.limits["upper"] = sorted((sense * first.limits["lower"], sense * upper))
        scales = {first.name: 2, second.name: 2 * sense}
        return ToolDescription(
            self.name,
            column=f"{role}.gripper",
            open=_OPEN,
            closed=0.0,
            set_points={
                f"{name}.position": SetPoint(min(0, upper * scale / 2), max(0, upper * scale / 2), scale)
                for name, scale in scales.items()
            },
            body=first.parent,
            frame=first.origin @ transform((0, 0, _PADS)),
            joints=fingers,
            scales=scales,
            armatures=dict.fromkeys(names, _ARMATURE),
            gears=[Gear(first.name, second.name, sense)],
            pads=[finger.child for finger in fingers],
            is_franka_hand=True,
        )

    def firmware(self, role: str, tool: ToolDescription, plant: "ToolMechanics", options: ToolOptions) -> "Tool":
        from franka_sim.robot.tools.hand.fingers import Fingers
        from franka_sim.robot.tools.hand.firmware import Hand

        joints = plant.joints([finger.name for finger in tool.joints])
        return Hand(role, Fingers(joints, tool.gears[0].ratio, tool.travel, options.object_width), options.hand)

    def channels(self) -> Sequence[Channel]:
        from franka_sim.robot.fci.gripper import GRIPPER, GRIPPER_STATE, PORT

        return [FciChannel(PORT, GRIPPER, GRIPPER_STATE, "width")]

"""The Robotiq 2F-85: two linkages on one motor, spoken to over Modbus RTU. Its value is its opening, in m."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from franka_sim.robot.description.end_effectors.tool import SetPoint, ToolDescription
from franka_sim.robot.tools.kind import Channel, StreamChannel, ToolKind, ToolOptions
from franka_sim.robot.tools.robotiq.linkage import STROKE, angle_at, opening_at

if TYPE_CHECKING:
    from franka_sim.robot.description.urdf import Urdf
    from franka_sim.robot.firmware.tool import Tool
    from franka_sim.robot.joints import ToolMechanics

PORT = 54321
_ARMATURE = 0.004  # kg m^2: our guess at a geared motor
_TCP = 0.1442  # m from its base to between the closed pads
# The driven joint of ros2_robotiq_gripper and of ros-industrial's robotiq. The 2F-140 has the second name too.
_KNUCKLE = re.compile(r".*robotiq_85_left_knuckle_joint|(.*_)?finger_joint")
_PAD = re.compile(r"finger_tip|inner_finger")


class RobotiqDescription(ToolDescription):
    """A 2F-85 in a description. Its one driven joint is a knuckle, which is open at 0 rad."""

    @property
    def travel(self) -> float:
        return STROKE

    def value(self, joint: str, position: float) -> float:
        return opening_at(position)

    def positions(self, value: float) -> dict[str, float]:
        return {self.joints[0].name: angle_at(value)}


class RobotiqKind(ToolKind):
    """The Robotiq 2F-85, which a description has if a knuckle's name and place match."""

    name = "robotiq-2f85"
    title = "Robotiq 2F-85"
    macro = "robotiq_2f85"
    takes_object_width = True

    def find(self, urdf: "Urdf", role: str, flange: str) -> ToolDescription | None:
        from franka_sim._util.rigid import transform

        joints = urdf.joints_below(flange)
        knuckle = next((each for each in joints if each.kind == "revolute" and _KNUCKLE.fullmatch(each.name)), None)
        if knuckle is None:
            return None
        x, y, z = knuckle.origin[:3, 3].tolist()
        longest = max(math.hypot(*joint.origin[:3, 3]) for joint in urdf.joints_below(knuckle.child) or [knuckle])
        if abs(math.hypot(x, y) - 0.0306) + abs(z - 0.0549) > 0.002 or longest > 0.07:
            return None  # another gripper with such a name
        knuckle.require_limits(("lower", "upper"))
        column = f"{role}.gripper"
        return RobotiqDescription(
            self.name,
            column,
            open=STROKE,
            closed=0.0,
            set_points={column: SetPoint(0, STROKE)},
            body=knuckle.parent,
            frame=transform((0, 0, _TCP), (0, 0, -math.pi / 2 if abs(x) > abs(y) else 0)),  # it opens along y
            joints=[knuckle],
            armatures={knuckle.name: _ARMATURE},
            pads=[joint.child for joint in joints if _PAD.search(joint.child)],
        )

    def firmware(self, role: str, tool: ToolDescription, plant: "ToolMechanics", options: ToolOptions) -> "Tool":
        from franka_sim.robot.tools.robotiq.firmware import Robotiq

        (knuckle,) = tool.joints
        narrowest = opening_at(knuckle.limits["upper"])
        return Robotiq(role, plant.joints([knuckle.name]), narrowest, options.object_width, options.robotiq.activated)

    def channels(self) -> Sequence[Channel]:
        from franka_sim.robot.tools.robotiq.modbus import Modbus

        return [StreamChannel(PORT, Modbus, serial=True)]

"""A toy kind of gripper, whole in one module: a plunger that takes lines of text."""

import numpy as np

from franka_sim.robot.description.end_effectors.tool import SetPoint, ToolDescription
from franka_sim.robot.firmware.tool import Tool
from franka_sim.robot.tools.kind import StreamChannel, ToolKind

PORT, STROKE = 5599, 0.03


class Plunger(Tool):
    REMEMBERED = ("goal",)

    def __init__(self, role, joint):
        super().__init__(f"{role} plunger")
        self.joint, self.goal = joint, 0.0

    @property
    def busy(self):
        return abs(self.goal - self.joint.q.item()) > 2e-4

    @property
    def is_grasped(self):
        return False

    def telemetry(self):
        return self.joint.q.item(), self.joint.tau.item(), self.goal

    def go_to(self, value):
        self.goal = value

    def before_step(self):
        return self.push

    def push(self):
        self.joint.tau[0] = 2e4 * (self.goal - self.joint.q.item()) - 300 * self.joint.dq.item()

    def interrupt(self):
        self.goal = self.joint.q.item()


class Lines:
    """A line with a number sets the goal in mm. Every line is answered with the position."""

    def __init__(self, plunger, note):
        self.plunger, self.rest = plunger, b""

    def feed(self, data, owner):
        *lines, self.rest = (self.rest + data).split(b"\n")
        for line in lines:
            if line and not owner:
                self.plunger.go_to(int(line) / 1000)
        return b"%d\n" % round(self.plunger.telemetry()[0] * 1000) * len(lines)


class PlungerKind(ToolKind):
    name = title = macro = "plunger"
    xacro = {"hand": "true", "ee_id": "plunger"}  # noqa: RUF012

    def find(self, urdf, role, flange):
        for joint in urdf.joints_below(flange):
            if joint.name.endswith("plunger"):
                set_points, one = {f"{joint.name}.position": SetPoint(0, STROKE)}, {joint.name: 1.0}
                parts = {"body": joint.child, "frame": np.eye(4), "joints": [joint], "scales": one, "armatures": one}
                return ToolDescription(self.name, f"{role}.plunger", STROKE, 0, set_points, **parts)

    def firmware(self, role, tool, plant, options):
        return Plunger(role, plant.joints([tool.joints[0].name]))

    def channels(self):
        return [StreamChannel(PORT, Lines)]

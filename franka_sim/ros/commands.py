"""Joint targets and cmd_vel, from ROS to the robots' pilots."""

import math
import time
from typing import Any

from franka_sim.ipc.channel import PILOT, VIEW, Refused
from franka_sim.ipc.link import Link
from franka_sim.physics.description.robots import Description
from franka_sim.ros.dds import Node

OWNER = "ROS"
_REPEAT = 5.0  # s before the same warning is given again


class RosCommands:
    def __init__(self, node: Node, namespace: str, description: Description, link: Link) -> None:
        self._description, self._link = description, link
        self._targets = node.subscriber(f"{namespace}/joint_targets", "sensor_msgs/JointState")
        twists = (
            {"cmd_vel": "geometry_msgs/Twist", "cmd_vel_stamped": "geometry_msgs/TwistStamped"}
            if description.base
            else {}
        )
        self._twists = [node.subscriber(f"{namespace}/{topic}", kind) for topic, kind in twists.items()]
        self._joints = {
            joint.name: joint for arm in description.arms.values() for joint in (*arm.joints[:7], *arm.fingers)
        }
        self._joints |= {description.base.lift.name: description.base.lift} if description.base else {}
        self._goals: dict[str, list[float]] = {}
        self._warned: dict[str, float] = {}

    def serve(self, look: Any) -> None:
        for role in [role for role in self._goals if look["robots"][role]["owner"] != OWNER]:
            del self._goals[role]
        for sample in self._targets.take():
            self._aim_joints(sample, look)
        for sample in (sample for subscriber in self._twists for sample in subscriber.take()):
            twist = getattr(sample, "twist", sample)
            if all(map(math.isfinite, planar := (twist.linear.x, twist.linear.y, twist.angular.z))):
                self._aim({"base": planar}, {}, None)
            else:
                self._warn("ignoring a cmd_vel that is not finite")

    def _aim_joints(self, sample: Any, look: Any) -> None:
        if len(sample.name) != len(sample.position):
            return self._warn("ignoring joint_targets: it needs one position for each name")
        targets = dict(zip(sample.name, sample.position, strict=True))
        for name, value in targets.items():
            if name not in self._joints:
                return self._warn(f"ignoring joint_targets: {name!r} is not one of {', '.join(self._joints)}")
            lower, upper = (self._joints[name].limits[side] for side in ("lower", "upper"))
            if not lower <= value <= upper:
                return self._warn(f"ignoring joint_targets: {name} must be from {lower:g} to {upper:g}")
        for role, arm in self._description.arms.items():
            if any(joint.name in targets for joint in arm.joints[:7]):
                held = self._goals.get(role) or look["robots"][role]["q_d"]
                self._goals[role] = [targets.get(joint.name, q) for joint, q in zip(arm.joints, held, strict=False)]
                self._aim({role: self._goals[role]}, {}, None)
            if fingers := [targets[finger.name] for finger in arm.fingers if finger.name in targets]:
                self._aim({}, {role: 2 * fingers[0]}, None)
        if (base := self._description.base) and base.lift.name in targets:
            self._aim({}, {}, targets[base.lift.name])

    def _aim(self, robots: dict[str, Any], tools: dict[str, float], lift: float | None) -> None:
        try:
            self._link.call(PILOT, "aim", {"owner": OWNER, "robots": robots, "tools": tools, "lift": lift})
        except Refused as refused:
            self._warn(str(refused))

    def _warn(self, text: str) -> None:
        now = time.monotonic()
        self._warned = {said: at for said, at in self._warned.items() if now < at + _REPEAT}
        if text not in self._warned:
            self._warned[text] = now
            self._link.call(VIEW, "warn", f"ROS: {text}")

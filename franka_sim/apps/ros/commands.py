"""The topics joint_targets and cmd_vel, and the station's two, as set-points for the robots."""

import math
import time
from collections.abc import Set

from franka_sim.api.errors import Refused
from franka_sim.apps.ros import station
from franka_sim.apps.ros.dds import Node, Subscriber
from franka_sim.apps.ros.samples import Float32, JointState, Time, Twist, TwistStamped
from franka_sim.robot.description.robots import Description
from franka_sim.robot.description.urdf import Joint
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.drive import Aim, Observation, Observe, Targets
from franka_sim.server.ipc.messages.view import Warn

OWNER = "ROS"
_REPEAT = 5.0  # s before the same warning is given again
_STALE = 0.5  # s, as in franka_ros2's swerve controller
_WALL_TIME = 1e9  # s; a stamp from the year 2001 on cannot be robot time


def stamp_fault(stamp: Time, robot_time: float, wall_time: float) -> str:
    """Why a command with that stamp is dropped, or nothing. A node stamps in robot time if it has use_sim_time."""
    at = stamp.sec + stamp.nanosec / 1e9
    if not at:
        return "it has no stamp; set header.stamp to the node's time"
    if at >= _WALL_TIME:
        return f"its stamp is over {_STALE:g} s behind the wall clock" if wall_time - at > _STALE else ""
    if at - robot_time > _STALE:
        return "its stamp is in neither wall time nor the robot time of /clock"
    return f"its stamp is over {_STALE:g} s behind /clock" if robot_time - at > _STALE else ""


class RosCommands:
    """Checks each message, and passes it on. A bad or refused one is left out, with a warning in the log."""

    def __init__(
        self, node: Node, namespace: str, description: Description, server: ServerCaller, is_station: bool
    ) -> None:
        self._description = description
        self._server = server
        self._targets: Subscriber[JointState] = node.subscriber(f"{namespace}/joint_targets", "sensor_msgs/JointState")
        self._stamped_twists: dict[str, Subscriber[TwistStamped]] = {}
        self._heights: Subscriber[Float32] | None = None
        self.frame = ""
        """The frame_id of the last stamped twist."""
        if description.base:
            self._twists: Subscriber[Twist] = node.subscriber(f"{namespace}/cmd_vel", "geometry_msgs/Twist")
            topic = f"{namespace}/cmd_vel_stamped"
            self._stamped_twists[topic] = node.subscriber(topic, "geometry_msgs/TwistStamped")
        if is_station:  # reliable, as ROS's default is, so that a publisher that would go unheard there does here
            self._stamped_twists[station.CMD_VEL] = node.subscriber(
                station.CMD_VEL, "geometry_msgs/TwistStamped", "default"
            )
            self._heights = node.subscriber(station.TARGET_HEIGHT, "std_msgs/Float32", "default")
        self._joints = {joint.name: joint for arm in description.arms.values() for joint in arm.driven_joints}
        self._joints |= {description.base.lift.name: description.base.lift} if description.base else {}
        self._goals: dict[str, list[float]] = {}
        self._warned: dict[str, float] = {}

    def serve(self, observation: Observation, their_topics: Set[str]) -> None:
        """A station's command is left to the real node that takes it, if `their_topics` show that it runs."""
        for role in [role for role in self._goals if observation.robots[role].owner != OWNER]:
            del self._goals[role]
        for sample in self._targets.take():
            self._aim_joints(sample, observation)
        if base := self._description.base:
            for twist in self._twists.take():
                self._aim_base(base.role, twist)
            for topic, subscriber in self._stamped_twists.items():
                for stamped in subscriber.take():
                    if not (topic == station.CMD_VEL and station.ODOM in their_topics):
                        self._aim_stamped(base.role, topic, stamped)
            for height in self._heights.take() if self._heights else ():
                if station.SPINE not in their_topics:
                    self._aim_lift(base.lift, round(height.data, 6))  # a float32 can lie just past a limit

    def _aim_stamped(self, role: str, topic: str, stamped: TwistStamped) -> None:
        robot_time = self._server.call(Observe()).elapsed / 1000  # in lockstep, the last observation can be far behind
        if fault := stamp_fault(stamped.header.stamp, robot_time, time.time()):
            self._warn(f"dropping a twist on {topic}, as the robot does without a word: {fault}")
        else:
            self.frame = stamped.header.frame_id
            self._aim_base(role, stamped.twist)

    def _aim_lift(self, lift: Joint, height: float) -> None:
        lower, upper = lift.limits["lower"], lift.limits["upper"]
        if lower <= height <= upper:
            self._aim(Targets(lift=height))
        else:
            self._warn(f"ignoring {station.TARGET_HEIGHT}: it must be from {lower:g} to {upper:g}, in metres")

    def _aim_base(self, role: str, twist: Twist) -> None:
        if all(map(math.isfinite, planar := (twist.linear.x, twist.linear.y, twist.angular.z))):
            self._aim(Targets(robots={role: planar}))
        else:
            self._warn("ignoring a cmd_vel that is not finite")

    def _aim_joints(self, sample: JointState, observation: Observation) -> None:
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
                held = self._goals.get(role) or observation.robots[role].q_d
                self._goals[role] = [targets.get(joint.name, q) for joint, q in zip(arm.joints, held, strict=False)]
                self._aim(Targets(robots={role: self._goals[role]}))
            if arm.tool and (given := [joint.name for joint in arm.tool.joints if joint.name in targets]):
                self._aim(Targets(tools={role: arm.tool.value(given[0], targets[given[0]])}))
        if (base := self._description.base) and base.lift.name in targets:
            self._aim(Targets(lift=targets[base.lift.name]))

    def _aim(self, targets: Targets) -> None:
        try:
            self._server.call(Aim(OWNER, targets))
        except Refused as refused:
            self._warn(str(refused))

    def _warn(self, text: str) -> None:
        now = time.monotonic()
        self._warned = {said: at for said, at in self._warned.items() if now < at + _REPEAT}
        if text not in self._warned:
            self._warned[text] = now
            self._server.call(Warn(f"ROS: {text}"))

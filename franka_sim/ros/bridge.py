"""Publishes the rig on ROS 2 topics, at rates in robot time. docs/ros2.md lists them."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Matrix
from franka_sim.ipc.channel import PILOT, VIEW
from franka_sim.ipc.link import Link
from franka_sim.physics.description.robots import BASE_LINK
from franka_sim.ros import messages
from franka_sim.ros.commands import RosCommands
from franka_sim.ros.dds import Node, message
from franka_sim.ros.frames import WORLD, Frames
from franka_sim.ros.neighbours import Neighbours
from franka_sim.sensors.mounts import LIDARS
from franka_sim.sensors.sensors import Sensors

_POLL = 0.004
_CAMERA = (640, 480)


class _Schedule:
    """Runs each job when its period of robot time has passed."""

    def __init__(self, rates: dict[str, float], jobs: Mapping[str, Callable[[Any], None]]) -> None:
        self._jobs = [[jobs[name], 1000 / rates[name], 0.0] for name in jobs if rates[name]]

    def run(self, look: Any) -> None:
        entry: Any
        for entry in self._jobs:
            job, period, due = entry
            if look["elapsed"] >= due:
                entry[2] = max(due + period, look["elapsed"] + 1)
                job(look)


class RosBridge:
    def __init__(self, link: Link) -> None:
        self._link, self._space, self._rates = link, link.setup["namespace"], link.setup["rates"]
        self._sensors, self.node = Sensors(link.setup["rig"]), Node()
        self._scenery = scenery = self._sensors.scenery
        self._description = description = scenery.description
        self._commands = RosCommands(self.node, self._space, description, link)
        topics = {"joint_states": "sensor_msgs/JointState", "tf": "tf2_msgs/TFMessage"}
        if description.base:
            topics |= {"odom": "nav_msgs/Odometry", "imu": "sensor_msgs/Imu"}
            topics |= {f"lidar_{name}/scan": "sensor_msgs/LaserScan" for name in LIDARS}
        self._topics = {name: self.node.publisher(f"{self._space}/{name}", kind) for name, kind in topics.items()}
        self._clock = self.node.publisher("/clock", "rosgraph_msgs/Clock", "latest")
        self._look: Any = None

    def run(self) -> None:
        self._look = self._link.call(PILOT, "look")
        self._posed(self._look)
        self._frames = Frames(self._scenery)
        self._neighbours = Neighbours(self.node, self._space, self._description, self._frames)
        threading.Thread(target=self._neighbours.watch, args=[self._link], daemon=True).start()
        threading.Thread(target=self._run_cameras, daemon=True).start()
        jobs = {"joint_states": self._joint_states, "tf": self._tf}
        jobs |= {"odom": self._odometry, "imu": self._imu, "lidars": self._lidars} if self._description.base else {}
        schedule, ticked_at, said_at, last = _Schedule(self._rates, jobs), -1, 0.0, -1
        while True:
            self._look = look = self._link.call(PILOT, "look")
            now, elapsed = time.monotonic(), look["elapsed"]
            # While time stands, the last instant is repeated, for those who have just joined.
            standing = elapsed == last and now > said_at + 0.2
            if standing or elapsed >= ticked_at + 1000 / self._rates["clock"]:
                self._clock.publish(message("rosgraph_msgs/Clock", clock=messages.time_of(elapsed)))
                ticked_at, said_at = elapsed, now
            if standing and self._rates["joint_states"]:
                self._joint_states(look)
            last = elapsed
            schedule.run(look)
            self._commands.serve(look)
            time.sleep(_POLL)

    def _posed(self, look: Any) -> Callable[[str], Matrix]:
        self._scenery.show(look["positions"], look["looks"])
        return self._scenery.pose

    def _joint_states(self, look: Any) -> None:
        if joints := self._neighbours.own_joints(look["joints"]):
            self._topics["joint_states"].publish(messages.joint_state(look["elapsed"], joints))

    def _tf(self, look: Any) -> None:
        if self._topics["tf"].is_wanted:
            self._posed(look)
            if frames := self._neighbours.own_frames(self._frames.moving()):
                self._topics["tf"].publish(messages.transforms(look["elapsed"], frames))

    def _odometry(self, look: Any) -> None:
        if self._topics["odom"].is_wanted:
            self._topics["odom"].publish(
                messages.odometry(look["elapsed"], WORLD, BASE_LINK, self._posed(look)(BASE_LINK), look["base"])
            )

    def _imu(self, look: Any) -> None:
        if self._topics["imu"].is_wanted:
            self._topics["imu"].publish(messages.imu(look["elapsed"], "imu", self._sensors.imu(look, None)))

    def _lidars(self, look: Any) -> None:
        for name in LIDARS:
            if (topic := self._topics[f"lidar_{name}/scan"]).is_wanted:
                scan = self._sensors.scan(look, name)
                topic.publish(messages.laser_scan(look["elapsed"], f"lidar_{name}", scan, 1 / self._rates["lidars"]))

    def _run_cameras(self) -> None:
        """On a model of its own, because a frame takes longer than the other topics may wait."""
        sensors = Sensors(self._link.setup["rig"])
        cameras, kinds = sensors.renderer, {"image_raw": "Image", "depth": "Image", "camera_info": "CameraInfo"}
        topics = {
            (name, part): self.node.publisher(
                f"{self._space}/cameras/{name.replace('-', '_')}/{part}", f"sensor_msgs/{kind}", "latest"
            )
            for name in sensors.scenery.camera_links
            for part, kind in kinds.items()
        }

        def publish(look: Any) -> None:
            for (name, part), topic in topics.items():
                if topic.is_wanted:
                    sensors.scenery.show(look["positions"], look["looks"])
                    stamp = (look["elapsed"], f"{name}_optical_frame")
                    if part == "camera_info":
                        topic.publish(messages.camera_info(*stamp, cameras.intrinsics(name, *_CAMERA)))
                    else:
                        draw = cameras.depth if part == "depth" else cameras.colour
                        topic.publish(messages.image(*stamp, draw(name, *_CAMERA)))

        schedule = _Schedule(self._rates, {"cameras": publish})
        try:
            while not self._link.closed.wait(_POLL):
                schedule.run(self._look)
        except SetupError as error:
            self._link.call(VIEW, "warn", f"ROS: {error}")

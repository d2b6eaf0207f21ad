"""Publishes the rig on ROS 2 topics, at rates in robot time. docs/ros2.md lists them."""

import threading
import time
from collections.abc import Callable, Mapping

from franka_sim._util.errors import SetupError
from franka_sim.apps.ros import messages, odometry
from franka_sim.apps.ros.camera_names import camera_topics, optical_frame
from franka_sim.apps.ros.commands import RosCommands
from franka_sim.apps.ros.dds import Node, message
from franka_sim.apps.ros.frames import ODOM, TRUE_WORLD, Frames
from franka_sim.apps.ros.neighbours import Neighbours
from franka_sim.robot.description.robots import BASE_LINK
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.drive import Observation, Observe
from franka_sim.server.ipc.messages.startup import RosSetup
from franka_sim.server.ipc.messages.view import GetCameraCapture, GetLidarCapture, ReadImu, Warn
from franka_sim.server.renderer import SensorRenderer
from franka_sim.world.sensors.mounts import LIDARS, SCAN_PERIOD

_POLL = 0.004  # s
_CAMERA_TYPES = {"camera_info": "sensor_msgs/CameraInfo"}


class _Schedule:
    """Runs each job when its period of robot time has passed."""

    def __init__(self, rates: dict[str, float], jobs: Mapping[str, Callable[[Observation], None]]) -> None:
        self._jobs = {name: (job, 1000 / rates[name]) for name, job in jobs.items() if rates[name]}
        self._due = dict.fromkeys(self._jobs, 0.0)

    def run(self, seen: Observation) -> None:
        for name, (job, period) in self._jobs.items():
            if seen.elapsed >= self._due[name]:
                self._due[name] = max(self._due[name] + period, seen.elapsed + 1)
                job(seen)


class RosBridge:
    """A ROS node that observes the rig every few ms, publishes the topics that are due, and passes commands on."""

    def __init__(self, server: ServerCaller, setup: RosSetup) -> None:
        self._server = server
        self._setup = setup
        self._sensors = SensorRenderer(setup.rig)
        self.node = Node(setup.network)
        self._description = description = self._sensors.scenery.description
        self._commands = RosCommands(self.node, setup.namespace, description, server)
        topics = {"joint_states": "sensor_msgs/JointState", "tf": "tf2_msgs/TFMessage"}
        if description.base:
            topics |= {"odom": "nav_msgs/Odometry", "ground_truth": "nav_msgs/Odometry", "imu": "sensor_msgs/Imu"}
            topics |= {f"lidar_{name}/scan": "sensor_msgs/LaserScan" for name in LIDARS}
        self._topics = {name: self.node.publisher(f"{setup.namespace}/{name}", kind) for name, kind in topics.items()}
        self._clock = self.node.publisher("/clock", "rosgraph_msgs/Clock", "latest")

    def run(self) -> None:
        self._latest = self._server.call(Observe())
        self._frames = Frames(self._sensors.at(self._latest))
        self._neighbours = Neighbours(self.node, self._setup.namespace, self._description, self._frames)
        threading.Thread(target=self._neighbours.watch, args=[self._server], daemon=True).start()
        threading.Thread(target=self._run_cameras, daemon=True).start()
        jobs = {"joint_states": self._joint_states, "tf": self._tf}
        jobs |= {"odom": self._odometry, "imu": self._imu} if self._description.base else {}
        schedule = _Schedule(self._setup.rates, jobs)
        scans = _Schedule(self._setup.rates, {"lidars": self._lidars} if self._description.base else {})
        self._scanned = -1  # the stamp of the last scans
        period = None  # the tick at which the lidars' period began, when they were last looked at
        ticked_at = last = -1  # robot time in ms of the last /clock, and of the last observation
        said_at = 0.0  # wall time of the last /clock
        while True:
            self._latest = seen = self._server.call(Observe())
            now = time.monotonic()
            # While time stands, the last instant is repeated, for those who have just joined.
            standing = seen.elapsed == last and now > said_at + 0.2
            if standing or seen.elapsed >= ticked_at + 1000 / self._setup.rates["clock"]:
                self._clock.publish(message("rosgraph_msgs/Clock", clock=messages.time_of(seen.elapsed)))
                ticked_at = seen.elapsed
                said_at = now
            if standing and self._setup.rates["joint_states"]:
                self._joint_states(seen)
            last = seen.elapsed
            schedule.run(seen)
            if period != (period := seen.elapsed - round(seen.time * 1000) % SCAN_PERIOD):
                scans.run(seen)
            self._commands.serve(seen)
            time.sleep(_POLL)

    def _joint_states(self, seen: Observation) -> None:
        if joints := self._neighbours.own_joints(seen.joints):
            self._topics["joint_states"].publish(messages.joint_state(seen.elapsed, joints))

    def _tf(self, seen: Observation) -> None:
        if self._topics["tf"].is_wanted:
            scenery = self._sensors.at(seen)
            estimate = odometry.estimated_pose(seen, scenery.pose(BASE_LINK)) if self._description.base else None
            if frames := self._neighbours.own_frames(self._frames.moving(estimate)):
                self._topics["tf"].publish(messages.transforms(seen.elapsed, frames))

    def _odometry(self, seen: Observation) -> None:
        estimate, truth = self._topics["odom"], self._topics["ground_truth"]
        if (base := self._description.base) and (estimate.is_wanted or truth.is_wanted):
            pose = self._sensors.at(seen).pose(BASE_LINK)
            believed = odometry.estimated_pose(seen, pose), odometry.estimated_twist(seen, base)
            estimate.publish(messages.odometry(seen.elapsed, ODOM, BASE_LINK, *believed))
            truth.publish(messages.odometry(seen.elapsed, TRUE_WORLD, BASE_LINK, pose, odometry.true_twist(seen, pose)))

    def _imu(self, _: Observation) -> None:
        if self._topics["imu"].is_wanted:
            ticks, reading = self._server.call(ReadImu())
            self._topics["imu"].publish(messages.imu(ticks, "imu", reading))

    def _lidars(self, _: Observation) -> None:
        """Publishes the newest scans once, stamped with the time that they show."""
        wanted = {name: topic for name in LIDARS if (topic := self._topics[f"lidar_{name}/scan"]).is_wanted}
        if wanted and (capture := self._server.call(GetLidarCapture())).elapsed > self._scanned:
            self._scanned = capture.elapsed
            for name, topic in wanted.items():
                scan = self._sensors.scan(capture, name, infinite=True)
                topic.publish(messages.laser_scan(capture.elapsed, f"lidar_{name}", scan))

    def _run_cameras(self) -> None:
        """Publishes the cameras from a model of its own, because a frame takes longer than other topics may wait."""
        sensors = SensorRenderer(self._setup.rig)
        cameras = sensors.renderer
        config = sensors.scenery.config
        topics = {
            topic: self.node.publisher(topic.name, _CAMERA_TYPES.get(topic.part, "sensor_msgs/Image"), "latest")
            for topic in camera_topics(config, sensors.scenery.camera_links, self._setup.namespace, self._setup.station)
        }

        shown = -1  # the stamp of the last images, which is the time that they show

        def publish(seen: Observation) -> None:
            nonlocal shown
            wanted = {key: topic for key, topic in topics.items() if topic.is_wanted}
            if not wanted or (capture := self._server.call(GetCameraCapture())).elapsed <= shown:
                return
            shown = capture.elapsed
            sensors.at(capture)
            for (_, name, part), topic in wanted.items():
                stamp = (shown, optical_frame(config, name))
                size = cameras.size(name)
                if part == "camera_info":
                    topic.publish(messages.camera_info(*stamp, cameras.intrinsics(name, *size)))
                else:
                    draw = cameras.depth if part == "depth" else cameras.colour
                    topic.publish(messages.image(*stamp, draw(name, *size)))

        schedule = _Schedule(self._setup.rates, {"cameras": publish})
        try:
            while not self._server.closed.wait(_POLL):
                schedule.run(self._latest)
        except SetupError as error:
            self._server.call(Warn(f"ROS: {error}"))
        except ConnectionError:  # the server has stopped
            pass

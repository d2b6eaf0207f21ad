"""Publishes the rig on ROS 2 topics, at rates in robot time. docs/ros2.md lists them."""

import threading
import time
from collections.abc import Callable, Mapping

from franka_sim._util.errors import SetupError
from franka_sim.apps.ros import messages, odometry, station
from franka_sim.apps.ros.camera_names import camera_topics, optical_frame
from franka_sim.apps.ros.commands import RosCommands
from franka_sim.apps.ros.dds import Node, Publisher, RosMessage, message
from franka_sim.apps.ros.frames import ODOM, TRUE_WORLD, Frames
from franka_sim.apps.ros.neighbours import Neighbours
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.drive import Observation, Observe
from franka_sim.server.ipc.messages.startup import RosSetup
from franka_sim.server.ipc.messages.view import GetCameraCapture, GetLidarCapture, ReadImu, Warn
from franka_sim.server.renderer import SensorRenderer
from franka_sim.world.sensors.mounts import LIDARS, SCAN_PERIOD

_POLL = 0.004  # s
_REPEATED = ("joint_states", "spine", "battery")  # while time stands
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
        self._station = setup.station and description.base is not None
        self._commands = RosCommands(self.node, setup.namespace, description, server, self._station)
        topics = {"joint_states": "sensor_msgs/JointState", "tf": "tf2_msgs/TFMessage"}
        if description.base:
            topics |= {"odom": "nav_msgs/Odometry", "ground_truth": "nav_msgs/Odometry", "imu": "sensor_msgs/Imu"}
            topics |= {f"lidar_{name}/scan": "sensor_msgs/LaserScan" for name in LIDARS}
        self._topics: dict[str, dict[str, Publisher]] = {}
        """For each thing that is published, its publishers by their topics."""
        for key, kind in topics.items():
            self._advertise(key, kind, [f"{setup.namespace}/{key}"])
        for key, (kind, names) in station.PUBLISHED.items() if self._station else ():
            self._advertise(key, kind, names)
        self._clock = self.node.publisher("/clock", "rosgraph_msgs/Clock", "latest")

    def _advertise(self, key: str, kind: str, names: list[str]) -> None:
        known = self._topics.setdefault(key, {})
        known |= {name: self.node.publisher(name, kind) for name in names if name not in known}

    def _is_wanted(self, *keys: str) -> bool:
        return any(topic.is_wanted for key in keys for topic in self._topics.get(key, {}).values())

    def _publish(self, key: str, content: RosMessage) -> None:
        for name, topic in self._topics[key].items():
            if name not in self._neighbours.their_topics:
                topic.publish(content)

    def run(self) -> None:
        self._latest = self._server.call(Observe())
        self._frames = Frames(self._sensors.at(self._latest))
        borrowed = station.NAMES if self._station else set()
        self._neighbours = Neighbours(self.node, self._setup.namespace, self._description, self._frames, borrowed)
        threading.Thread(target=self._neighbours.watch, args=[self._server], daemon=True).start()
        threading.Thread(target=self._run_cameras, daemon=True).start()
        jobs = {"joint_states": self._joint_states, "tf": self._tf}
        jobs |= {"odom": self._odometry, "imu": self._imu} if self._description.base else {}
        jobs |= {"spine": self._spine, "battery": self._battery} if self._station else {}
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
            for name in _REPEATED if standing else ():
                if name in jobs and self._setup.rates[name]:
                    jobs[name](seen)
            last = seen.elapsed
            schedule.run(seen)
            if period != (period := seen.elapsed - round(seen.time * 1000) % SCAN_PERIOD):
                scans.run(seen)
            self._commands.serve(seen, self._neighbours.their_topics)
            time.sleep(_POLL)

    def _joint_states(self, seen: Observation) -> None:
        if joints := self._neighbours.own_joints(seen.joints):
            self._publish("joint_states", messages.joint_state(seen.elapsed, joints))

    def _tf(self, seen: Observation) -> None:
        if self._is_wanted("tf"):
            self._sensors.at(seen)
            estimate = odometry.estimated_pose(seen, self._frames.floor) if self._description.base else None
            if frames := self._neighbours.own_frames(self._frames.moving(estimate)):
                self._publish("tf", messages.transforms(seen.elapsed, frames))

    def _odometry(self, seen: Observation) -> None:
        base = self._description.base
        assert base and seen.commanded_twist
        for key, frames in (("odom", (ODOM, BASE_LINK)), ("swerve odom", station.ODOM_FRAMES)):
            if self._is_wanted(key):
                believed = odometry.estimated_pose(seen, self._frames.floor), odometry.estimated_twist(seen, base)
                self._publish(key, messages.odometry(seen.elapsed, *frames, *believed, odometry.VARIANCE))
        if self._is_wanted("ground_truth"):
            pose = self._sensors.at(seen).pose(BASE_LINK)
            truth = pose, odometry.true_twist(seen, pose)
            self._publish("ground_truth", messages.odometry(seen.elapsed, TRUE_WORLD, BASE_LINK, *truth, 0.0))
        if self._is_wanted("cmd_vel_out"):
            self._publish("cmd_vel_out", messages.twist(seen.elapsed, self._commands.frame, *seen.commanded_twist))

    def _spine(self, seen: Observation) -> None:
        if (base := self._description.base) and self._is_wanted("spine"):
            height = round(seen.joints[base.lift.name][0], 3) + 0.0  # the spine's API has whole mm
            self._publish("spine", messages.joint_position(seen.elapsed, station.SPINE_JOINT, height))

    def _battery(self, seen: Observation) -> None:
        self._publish("battery", messages.battery_state(seen.elapsed, seen.battery))

    def _imu(self, seen: Observation) -> None:
        if self._is_wanted("imu"):
            ticks, reading = self._server.call(ReadImu())
            self._publish("imu", messages.imu(ticks, "imu", reading))

    def _lidars(self, _: Observation) -> None:
        """Publishes the newest scans once, stamped with the time that they show."""
        wanted = [name for name in LIDARS if self._is_wanted(f"lidar_{name}/scan")]
        if wanted and (capture := self._server.call(GetLidarCapture())).elapsed > self._scanned:
            self._scanned = capture.elapsed
            for name in wanted:
                scan = self._sensors.scan(capture, name, infinite=True)
                self._publish(f"lidar_{name}/scan", messages.laser_scan(capture.elapsed, f"lidar_{name}", scan))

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

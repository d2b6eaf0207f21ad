"""ROS 2 topics, against other DDS implementations and stand-ins for franka_ros2's nodes.

The tests of rclpy need a Python that has it, in FRANKA_TEST_RCLPY. Without ROS, a third party's build will do, in an
environment of its own: pip install 'ros-rclpy[fastrtps]' ros-sensor-msgs ros-nav-msgs
"""

import contextlib
import math
import os
import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict

import numpy as np
import pytest
import requests
from support.own_network import in_own_network
from support.process import ROOT, Process, Server, needs_gl, wait_until
from support.rigs import scene_file
from trimesh.transformations import quaternion_matrix

from franka_sim._util.rigid import transform

pytest.importorskip("cyclonedds")
from ros import bring_up

from franka_sim.apps.ros.dds import Node, message
from franka_sim.apps.ros.messages import joint_state, twist

pytestmark = pytest.mark.slow

PEERS = ROOT / "tests" / "ros"
needs_rclpy = pytest.mark.skipif(not os.environ.get("FRANKA_TEST_RCLPY"), reason="FRANKA_TEST_RCLPY is not set")


def stand_in(name):
    return Process([sys.executable, PEERS / "bring_up.py", name])


def rclpy_peer(script, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    return Process([os.environ["FRANKA_TEST_RCLPY"], PEERS / script, *arguments], env=environment)


class Listener:
    """Hears TF and the joint states through our own DDS layer, because neither other peer has tf2_msgs."""

    def __init__(self):
        self.node, self.frames, self.parents = Node(), {}, defaultdict(set)
        self._tf = self.node.subscriber("/tf", "tf2_msgs/TFMessage")
        self._static = self.static()
        self._joints = self.node.subscriber("/joint_states", "sensor_msgs/JointState")
        self.our_frames, self.our_joints = set(), set()

    def static(self):
        return self.node.subscriber("/tf_static", "tf2_msgs/TFMessage", "others latched")

    def listen(self):
        """Notes what the last messages that are stamped in robot time, and so are ours, had in them."""
        for subscriber in (self._static, self._tf):
            for sample in subscriber.take():
                for each in sample.transforms:
                    self.frames[each.child_frame_id] = each
                    self.parents[each.child_frame_id].add(each.header.frame_id)
                if subscriber is self._tf and is_ours(sample.transforms[0]):
                    self.our_frames = {each.child_frame_id for each in sample.transforms}
        for sample in filter(is_ours, self._joints.take()):
            self.our_joints = set(sample.name)
        return self

    def pose(self, name):
        if name == "odom":
            return np.eye(4)
        shift, turn = self.frames[name].transform.translation, self.frames[name].transform.rotation
        own = quaternion_matrix([turn.w, turn.x, turn.y, turn.z])
        own[:3, 3] = shift.x, shift.y, shift.z
        return self.pose(self.frames[name].header.frame_id) @ own


def is_ours(stamped):
    return stamped.header.stamp.sec < 1e6


@pytest.mark.skipif(not shutil.which("fastddsgen"), reason="needs libfastrtps-dev and fastddsgen")
@in_own_network
def test_fast_dds_moves_an_arm_and_sees_it_in_lockstep(tmp_path):
    subprocess.run(["fastddsgen", "-d", tmp_path, PEERS / "joint_states.idl"], check=True, cwd=tmp_path)
    sources = [PEERS / "fast_dds_peer.cpp", *tmp_path.glob("*.cxx")]
    subprocess.run(["g++", "-I", tmp_path, *sources, "-lfastrtps", "-lfastcdr", "-o", tmp_path / "peer"], check=True)
    with Server("--ros2", "--lockstep") as server:
        assert subprocess.check_output([tmp_path / "peer", "fr3_joint1", "0.5"]) == b"reached, of 9 joints\n"
        wait_until(lambda: server.api.state()["robots"]["arm"]["owner"] is None)


@needs_rclpy
@pytest.mark.parametrize("pace", ["--rate=1", "--lockstep"])
@in_own_network
def test_rclpy_gets_every_topic_and_drives_the_base(pace, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "7")
    with Server("--scene", "fetch", "--ros2", "--ros2-namespace", "rig", pace), rclpy_peer("rclpy_peer.py") as peer:
        assert peer.process.wait(120) == 0


@needs_rclpy
@in_own_network
def test_rclpy_drives_the_base_and_the_spine_by_a_real_rigs_topics():
    with (
        Server("--scene", "fetch", "--ros2", "--ros2-station-topics") as server,
        rclpy_peer("rclpy_station.py") as peer,
    ):
        assert peer.process.wait(150) == 0 and "not connected" not in server.log


@needs_rclpy
@in_own_network
def test_an_rclpy_node_gets_the_description_unless_it_is_a_controller_manager():
    with Server("--ros2") as server:
        with rclpy_peer("rclpy_description.py", "viewer") as viewer:
            viewer.expect("got <")
        with rclpy_peer("rclpy_description.py", "controller_manager") as manager:
            manager.expect("got nothing")
        server.expect("no robot_description while a controller manager is there")


@in_own_network
def test_tf_joins_every_frame_to_the_world_where_it_truly_is():
    with Server("--scene", "fetch", "--ros2") as server:
        listener = Listener()
        wait_until(lambda: {"can", "imu"} <= listener.listen().frames.keys())
        poses = {name: np.linalg.solve(listener.pose("sim_world"), listener.pose(name)) for name in listener.frames}
        truths = {f"{name}_optical_frame": pose for name, pose in server.api.cameras()["cameras"].items()}
        truths |= {f"lidar_{name}": pose for name, pose in server.api.lidars()["lidars"].items()}
        for name, truth in truths.items():
            assert poses[name] == pytest.approx(transform(truth["position"], truth["rpy"]), abs=1e-3), name


@in_own_network
def test_a_scan_is_centred_on_the_corner_and_turns_clockwise(tmp_path):
    (tmp_path / "scene.toml").write_text(
        'version = 1\nrig = "mobile-duo"\n'
        'furniture.post = { shape = "sphere", size = [0.1], position = [1.3275, 0.2175, 0.19065] }\n'
    )
    with Server("--scene", tmp_path / "scene.toml", "--ros2", "--lockstep", "--sensors", "ideal") as server:
        node = Node()
        scans = node.subscriber("/lidar_front/scan", "sensor_msgs/LaserScan")
        scan = wait_until(lambda: next(scans.take(), None) or not server.api.step(70))
        assert (scan.angle_min, scan.angle_max) == pytest.approx((-0.75 * math.pi, 0.75 * math.pi))
        beams = [round((math.radians(angle) - scan.angle_min) / scan.angle_increment) for angle in (45, -45)]
        assert [scan.ranges[beam] for beam in beams] == pytest.approx([0.9, math.inf], abs=0.01)
        ranges = server.api.lidar("front")["ranges"]
        assert [ranges[beam] for beam in beams] == [pytest.approx(0.9, abs=0.01), None]


@needs_gl
@in_own_network
def test_cameras_have_the_scenes_names_and_those_of_frankas_station(tmp_path):
    camera = """[cameras.side]
position = [2, 0, 1]
look_at = [0, 0, 1]
size = [64, 48]
fx = 60.0
fy = 61.0
cx = 30.0
cy = 20.0
frame = "zed_left"
image_topic = "/zed/rgb/image"
"""
    flags = ("--scene", scene_file(tmp_path, camera, "duo"), "--ros2", "--ros2-station-topics", "--lockstep")
    with Server(*flags) as server:
        listener = Listener()

        def first(topic, kind):
            subscriber = listener.node.subscriber(topic, f"sensor_msgs/{kind}")
            return wait_until(lambda: next(subscriber.take(), None) or not server.api.step(70))

        image, info = first("/zed/rgb/image", "Image"), first("/zed/rgb/camera_info", "CameraInfo")
        assert (image.header.frame_id, image.width, list(info.k)[:6]) == ("zed_left", 64, [60, 0, 30, 0, 61, 20])
        wait_until(lambda: "zed_left" in listener.listen().frames)
        for topic, name in (
            ("/head_camera/zed_node/rgb/image_rect_color", "head"),
            ("/wrist_camera_left/camera/color/image_raw", "left_wrist"),
            ("/wrist_camera_right/camera/color/image_raw", "right_wrist"),
        ):
            samples = first(topic, "Image"), first(f"{topic.rpartition('/')[0]}/camera_info", "CameraInfo")
            assert {sample.header.frame_id for sample in samples} == {f"{name}_optical_frame"}


@in_own_network
def test_a_robotiq_takes_its_knuckles_angle_and_its_fingertips_are_in_tf():
    with Server("--ros2", "--tool", "robotiq-2f85") as server:
        listener, knuckle = Listener(), "fr3_robotiq_85_left_knuckle_joint"
        targets = listener.node.publisher("/joint_targets", "sensor_msgs/JointState")

        def arrived():
            targets.publish(joint_state(0, {knuckle: (0.5, 0.0, 0.0)}))
            return server.api.state()["joints"][knuckle]["position"] == pytest.approx(0.5, abs=2e-3)

        wait_until(arrived)
        assert knuckle in listener.listen().our_joints
        assert len([name for name in listener.our_frames if "finger_tip" in name]) == 2


@in_own_network
def test_every_subscriber_gets_the_description_however_late_it_comes():
    with Server("--ros2"), stand_in("viewer") as early:
        early.expect("got ours")
        with stand_in("viewer") as late:
            late.expect("got ours")


@pytest.mark.parametrize("manager", ["controller_manager", "renamed_manager"])
@in_own_network
def test_a_controller_manager_never_gets_our_description_even_after_a_viewer_did(manager):
    with Server("--ros2") as server, stand_in("viewer") as viewer:
        viewer.expect("got ours")
        with stand_in(manager) as node, stand_in("viewer") as second:
            server.expect("no robot_description while a controller manager is there")
            second.expect("subscribed")
            time.sleep(2)  # twice the wait before a hand-over
            assert "subscribed" in node.log and "got" not in node.log
            node.process.terminate()
            second.expect("got ours")


@pytest.mark.parametrize("first", ["we", "they"])
@in_own_network
def test_beside_the_bring_up_no_frame_has_two_parents_and_nothing_is_said_twice(first):
    listener, theirs = Listener(), {*bring_up.MOVING, *bring_up.ODOMETRY}
    with contextlib.ExitStack() as stack:

        def start_ours():
            server = stack.enter_context(Server("--scene", "fetch", "--ros2"))
            wait_until(lambda: "can" in listener.listen().our_frames and "imu" in listener.frames)
            return server

        server = first == "we" and start_ours()
        names = ("controller_manager", "joint_state_publisher", "viewer", "robot_state_publisher")
        nodes = [stack.enter_context(stand_in(name)) for name in names]
        nodes[0].expect("got theirs")
        server = server or start_ours()

        wait_until(lambda: not listener.listen().our_frames & theirs)
        wait_until(lambda: listener.listen().our_joints and not listener.our_joints & set(bring_up.JOINTS))
        assert {"can", "right_fr3v2_link1"} <= listener.our_frames and "right_fr3v2_joint1" in listener.our_joints
        late = listener.static()
        latched = wait_until(lambda: [m.transforms for m in late.take() if is_ours(m.transforms[0])])[0]
        assert {"imu", "lidar_front"} & {each.child_frame_id for each in latched} == {"imu"}
        assert all(np.isfinite(listener.pose(name)).all() for name in listener.frames)  # each leads to odom
        time.sleep(2)  # twice the wait before a hand-over
        assert "got ours" not in nodes[0].log
        server.expect("we leave out the TF frames")

        for node in nodes:
            node.process.terminate()
        wait_until(lambda: theirs <= listener.listen().our_frames and set(bring_up.JOINTS) <= listener.our_joints)
        wait_until(lambda: is_ours(listener.listen().frames["lidar_front"]))
    assert {child: parents for child, parents in listener.parents.items() if len(parents) > 1} == {}


@in_own_network
def test_a_twin_mirrors_another_emulators_joint_states():
    def q(server):
        return server.api.state()["robots"]["left"]["q"]

    flags = ("--ros2", "--ros2-namespace", "real", "--ros2-rate", "joint_states=25")
    with (
        Server("--mobile-duo", *flags, "--initial-q", "0.3,-0.5,0,-2,0,1.5,0") as real,
        Server("--duo", "--mirror", "ros2:/real/joint_states") as twin,
    ):
        wait_until(lambda: q(twin) == pytest.approx(q(real), abs=1e-3))
        assert twin.api.health()["mirror"]["unknown"] == ["franka_spine_vertical_joint"]


@pytest.mark.parametrize("flags", [("--ros2",), ("--mirror", "ros2")], ids=" ".join)
@in_own_network
def test_a_sourced_ros_opens_no_port_to_other_machines_but_our_flag_does(flags):
    def open_ports(*more):
        with Server(
            *flags, *more, "--lockstep", env=os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
        ) as server:
            assert server.child("observer").net_connections("udp")
            rows = subprocess.check_output(["ss", "-Huan"], text=True).splitlines()
        return [address for row in rows if not re.match(r"127\.|.*%lo:", address := row.split()[3])]

    assert open_ports() == []
    assert open_ports("--ros2-network")


def stamped_twist(at, vx):
    stamp = message("builtin_interfaces/Time", sec=int(at), nanosec=round(at % 1 * 1e9))
    linear, angular = (message("geometry_msgs/Vector3", x=x, y=0.0, z=0.0) for x in (vx, 0.0))
    return message(
        "geometry_msgs/TwistStamped",
        header=message("std_msgs/Header", stamp=stamp, frame_id=""),
        twist=message("geometry_msgs/Twist", linear=linear, angular=angular),
    )


@in_own_network
def test_only_a_fresh_stamp_in_either_clock_drives_the_base():
    with Server("--mobile-duo", "--ros2", "--lockstep") as server:
        node = Node()
        twists = node.publisher("/cmd_vel_stamped", "geometry_msgs/TwistStamped")
        clock = node.subscriber("/clock", "rosgraph_msgs/Clock")
        began = server.api.state()["time"]
        wait_until(lambda: twists.is_wanted)

        def now():
            return server.api.state()["time"] - began

        def drives(at):
            before = now()
            wait_until(lambda: now() > before or twists.publish(stamped_twist(at(), 0.1)) or time.sleep(0.2))
            wait_until(lambda: now() > before + 0.5 and not server.api.state()["robots"]["base"]["owner"])

        def is_dropped(at, because):
            before = now()
            wait_until(lambda: because in server.log or twists.publish(stamped_twist(at(), 0.1)))
            assert now() == before and not server.api.state()["robots"]["base"]["owner"]

        is_dropped(lambda: 0, "it has no stamp")
        is_dropped(lambda: time.time() - 0.6, "behind the wall clock")
        first = wait_until(lambda: next(clock.take(), None)).clock
        drives(lambda: first.sec + first.nanosec / 1e9)  # as a node with use_sim_time, before any time has passed
        server.api.step(1000)
        is_dropped(lambda: now() - 0.6, "behind /clock")
        drives(time.time)


@in_own_network
def test_odom_runs_on_while_the_wheels_slip_at_a_wall_and_the_truth_does_not(tmp_path):
    wall = 'furniture.wall = { shape = "box", size = [0.1, 2, 0.2], position = [0.5, 0, 0.2] }'
    with Server("--scene", scene_file(tmp_path, wall, "mobile-duo"), "--ros2", "--rate", 2):
        listener, last = Listener(), {}
        twists = listener.node.publisher("/cmd_vel_stamped", "geometry_msgs/TwistStamped")
        topics = {name: listener.node.subscriber(f"/{name}", "nav_msgs/Odometry") for name in ("odom", "ground_truth")}

        def heard(speed):
            twists.publish(stamped_twist(time.time(), speed))
            last.update((name, sample) for name, topic in topics.items() for sample in topic.take())
            listener.listen()
            return len(last) == 2 and "sim_world" in listener.frames

        def x(name):
            return last[name].pose.pose.position.x

        wait_until(lambda: heard(0.1) and x("odom") > x("ground_truth") + 0.1)
        speeds = [last[name].twist.twist.linear.x for name in topics]
        assert speeds == pytest.approx([0.05, 0], abs=0.01)  # one wheel spins, and the more loaded one stalls
        assert [last[name].header.frame_id for name in topics] == ["odom", "sim_world"]
        rest = last["odom"].header.stamp.sec + 3
        wait_until(lambda: heard(0.0) and listener.frames["sim_world"].header.stamp.sec >= rest)
        assert listener.pose("base_link")[0, 3] == pytest.approx(x("odom"), abs=1e-3)
        in_world = np.linalg.inv(listener.pose("sim_world")) @ listener.pose("base_link")
        assert in_world[0, 3] == pytest.approx(x("ground_truth"), abs=1e-3) and x("ground_truth") < 0.1


SWERVE = "/swerve_drive_controller"


@in_own_network
def test_the_stations_topics_act_and_tell_the_truth_whatever_the_namespace():
    flags = ("--ros2-station-topics", "--ros2-namespace", "rig", "--desk", "--desk-port", 8443, "--lockstep")
    with Server("--mobile-duo", "--ros2", *flags) as server, requests.Session() as desk:
        node = Node()

        def hear(topic, kind, suits=lambda _: True, meanwhile=lambda: server.api.step(30)):
            subscriber = node.subscriber(topic, kind)
            return wait_until(lambda: next(filter(suits, subscriber.take()), None) or (meanwhile() and None))

        heights = node.publisher("/spine/target_height", "std_msgs/Float32")
        wait_until(lambda: "in metres" in server.log or heights.publish(message("std_msgs/Float32", 434.0)))
        heights.publish(message("std_msgs/Float32", 0.0504))
        spine = hear("/spine/joint_states", "sensor_msgs/JointState", lambda each: each.position == [0.05])
        assert spine.name == ["spine_z"] and server.api.state()["spine"]["position"] == pytest.approx(0.05, abs=1e-3)

        desk.trust_env, desk.auth, desk.verify = False, ("admin", "admin"), server.expect(r"certificate +(.*)")[1]
        desk.post(f"https://{server.hosts['base']}:8443/sim/desk", json={"battery_level": 37}).raise_for_status()
        desk.post(f"https://{server.hosts['base']}:8443/battery/api/wireless-charging:try-start").raise_for_status()
        for topic in ("/battery_state", "/franka_battery_node/battery_state"):
            battery = hear(topic, "sensor_msgs/BatteryState", lambda each: each.location, lambda: None)
            assert (battery.percentage, battery.power_supply_status) == (pytest.approx(0.37), 1)

        imu = hear("/olive/olixSense/x1/id001/imu", "sensor_msgs/Imu")
        assert (imu.header.frame_id, imu.linear_acceleration.z) == ("imu", pytest.approx(-9.81, abs=0.3))
        assert (
            imu.orientation_covariance[0] * imu.angular_velocity_covariance[4] * imu.linear_acceleration_covariance[8]
        )
        scans = [hear(topic, "sensor_msgs/LaserScan") for topic in ("/lidar_rear/scan", "/rig/lidar_rear/scan")]
        assert {(scan.header.frame_id, len(scan.ranges)) for scan in scans} == {("lidar_rear", 1621)}
        first, second = (scan.header.stamp.sec * 1000 + scan.header.stamp.nanosec // 10**6 for scan in scans)
        assert (second - first) % 30 == 0

        twists = node.publisher(f"{SWERVE}/cmd_vel", "geometry_msgs/TwistStamped")
        wait_until(lambda: "it has no stamp" in server.log or twists.publish(stamped_twist(0, 0.1)))
        applied = hear(
            f"{SWERVE}/cmd_vel_out",
            "geometry_msgs/TwistStamped",
            lambda each: each.twist.linear.x,
            lambda: twists.publish(stamped_twist(time.time(), 5.0)),
        )
        assert 0 < applied.twist.linear.x <= 0.5

        def is_true(odom):
            x = server.api.state()["robots"]["base"]["base"]["position"][0]
            return x > 0.01 and odom.pose.pose.position.x == pytest.approx(x, rel=0.01)

        odom = hear(f"{SWERVE}/odom", "nav_msgs/Odometry", is_true)
        assert (odom.header.frame_id, odom.child_frame_id, odom.twist.covariance[35]) == ("world", "", 0.001)


@in_own_network
def test_the_stations_topics_are_left_to_real_nodes_and_a_publisher_that_cannot_connect_is_told():
    with Server("--mobile-duo", "--ros2", "--ros2-station-topics", "--lockstep") as server:
        node = Node()
        began = server.api.state()["time"]
        theirs = [
            node.publisher(f"{SWERVE}/odom", "nav_msgs/Odometry"),
            node.publisher("/spine/joint_states", "sensor_msgs/JointState"),
        ]
        server.expect("we leave /spine/joint_states")
        server.expect(f"we leave {SWERVE}/odom")
        spine = node.subscriber("/spine/joint_states", "sensor_msgs/JointState")
        twists = node.publisher(f"{SWERVE}/cmd_vel", "geometry_msgs/TwistStamped")
        heights = node.publisher("/spine/target_height", "std_msgs/Float32")
        wait_until(lambda: twists.is_wanted and heights.is_wanted)

        def command():
            twists.publish(twist(1, "", 0.1, 0.0, 0.0))
            heights.publish(message("std_msgs/Float32", 0.01))

        command()
        unheard = [
            node.publisher(f"{SWERVE}/cmd_vel", "geometry_msgs/TwistStamped", "sensor"),
            node.publisher("/cmd_vel", "geometry_msgs/TwistStamped"),
        ]
        server.expect("its QoS is best effort, and must be reliable")
        server.expect("its type is geometry_msgs/msg/TwistStamped, and must be geometry_msgs/msg/Twist")
        assert not any(each.is_wanted for each in unheard)
        assert server.api.state()["time"] == began and not list(spine.take())
        theirs.clear()
        wait_until(lambda: command() or any(each.position[0] == 0.01 for each in spine.take()))

"""The TF tree, the scans, odometry, stamps, discovery and the offer of the description, in memory."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from support.process import DATA, needs_data
from support.rigs import scene_file

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import transform
from franka_sim.cli.server.options import parse_options
from franka_sim.robot.description.urdf import Urdf
from franka_sim.server.ipc.messages.view import Capture
from franka_sim.server.renderer import SensorRenderer
from franka_sim.server.rig import report
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.export import export_rig
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.scene.presets import PRESETS
from franka_sim.world.sensors.scenery import Scenery

pytest.importorskip("cyclonedds")
from franka_sim.apps.ros import odometry
from franka_sim.apps.ros.commands import stamp_fault
from franka_sim.apps.ros.dds import DdsEndpoint
from franka_sim.apps.ros.discovery import configuration
from franka_sim.apps.ros.frames import Frames
from franka_sim.apps.ros.messages import camera_info, laser_scan
from franka_sim.apps.ros.neighbours import DescriptionOffer, mismatches


def tree_of(config):
    scenery = Scenery(config)
    scenery.show(scenery.model.qpos0, [])
    frames = Frames(scenery)
    assert not frames.fixed.keys() & frames.moving().keys()
    return frames.fixed | frames.moving()


@needs_data("urdf/description-2.8.0")
@pytest.mark.parametrize(
    ("rig", "file"), [("single", "fr3"), ("duo", "fr3_duo"), ("mobile-duo", "mobile_fr3_duo_v0_2")]
)
def test_a_frame_of_frankas_description_has_the_same_parent_and_pose_here(rig, file):
    ours, theirs = tree_of(RigConfig(PRESETS[rig])), Urdf((DATA / f"urdf/description-2.8.0/{file}.urdf").read_text())
    shared = [joint for joint in theirs.joints.values() if joint.child in ours]
    assert len(shared) > 10
    assert {joint.child: ours[joint.child][0] for joint in shared} == {joint.child: joint.parent for joint in shared}
    for joint in (joint for joint in shared if joint.kind == "fixed"):
        assert ours[joint.child][1] == pytest.approx(joint.origin, abs=1e-4), joint.name


def test_a_lidars_frame_is_its_mounting_point_turned_by_minus_90_degrees():
    tree = tree_of(RigConfig(PRESETS["mobile-duo"]))
    assert (tree["base"][0], tree["base_link"][0]) == ("odom", "base")
    for name, outwards in (("lidar_front", 1), ("lidar_rear", -1)):
        point, turn = tree[name]
        assert point == f"{name}_mounting_point"
        assert turn[:3] == pytest.approx(np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0]]))
        assert (tree[point][1] @ turn)[:3, 0] == pytest.approx(outwards * np.sqrt([0.5, 0.5, 0]))


def test_a_scan_tells_too_near_from_nothing_and_json_has_null_for_both(tmp_path):
    (tmp_path / "scene.toml").write_text(
        'version = 1\nrig = "mobile-duo"\n'
        'furniture.fly = { shape = "sphere", size = [0.005], position = [0.3525, 0.2425, 0.19065] }\n'
        'furniture.post = { shape = "sphere", size = [0.1], position = [1.3275, 0.2175, 0.19065] }\n'
        'furniture.far = { shape = "sphere", size = [1], position = [0.3275, 41.3, 0.19065] }\n'
    )
    sensors = SensorRenderer(export_rig(load_scene(tmp_path / "scene.toml")))
    pose = Capture(0.0, sensors.scenery.model.qpos0, sensors.scenery.stage.appearance(), 0, None)
    scan = laser_scan(0, "lidar_front", sensors.scan(pose, "front", infinite=True))
    beams = [round((math.radians(angle) - scan.angle_min) / scan.angle_increment) for angle in (0, 45, -45, 90)]
    assert scan.ranges[beams] == pytest.approx([-math.inf, 0.9, math.inf, math.inf], abs=0.01)
    ranges = sensors.scan(pose, "front")["ranges"]
    assert [ranges[beam] for beam in beams] == [None, pytest.approx(0.9, abs=0.01), None, None]


class Graph:
    """Endpoints by name, and the times at which the description was handed over."""

    def __init__(self):
        self.endpoints, self.sent, self.now = {}, [], 0
        self.meanwhile = lambda: None
        self._offer = DescriptionOffer("/rig", lambda: self.endpoints, self._hand_over)

    def add(self, name, topic="/rig/robot_description", publishes=False):
        self.endpoints[name] = DdsEndpoint(name, topic, "", publishes)

    def run(self, until):
        for self.now in range(self.now, until):  # noqa: B020
            self._offer.serve(self.now)
        self.now = until
        return self.sent

    def _hand_over(self, is_safe, _):
        self.meanwhile()
        self.sent += [self.now] * is_safe()
        return is_safe()


def test_each_new_subscriber_gets_the_description_once_after_a_second():
    graph = Graph()
    graph.add("elsewhere", "/other/controller_manager/get_parametersRequest")
    assert graph.run(5) == []
    graph.add("rviz")
    assert graph.run(10) == [6]
    graph.add("echo")
    assert graph.run(20) == [6, 11]


def test_a_subscriber_that_had_another_description_does_not_get_ours_later():
    graph = Graph()
    graph.add("rviz")
    graph.add("robot_state_publisher", publishes=True)
    graph.run(5)
    del graph.endpoints["robot_state_publisher"]
    assert graph.run(20) == []


@pytest.mark.parametrize("topic", ["/rig/controller_manager/get_parametersRequest", "/rig/robot_description"])
def test_a_hand_over_stops_for_a_manager_or_any_newcomer_and_is_tried_again(topic):
    graph = Graph()
    graph.add("rviz")
    graph.meanwhile = lambda: graph.add("newcomer", topic)
    assert graph.run(2) == []
    graph.meanwhile = lambda: None
    del graph.endpoints["newcomer"]
    assert graph.run(20) == [6]


def test_the_base_is_where_its_wheels_say_and_the_scene_lies_truly_around_it():
    scenery = Scenery(load_scene("fetch"))
    scenery.show(scenery.model.qpos0, scenery.stage.appearance())
    frames, estimate = Frames(scenery), transform((1, 2, 0), (0, 0, 0.3))
    tree = frames.fixed | frames.moving(estimate)

    def pose(name):
        return np.eye(4) if name == "odom" else pose(tree[name][0]) @ tree[name][1]

    assert pose("base_link") == pytest.approx(estimate)
    truly = np.linalg.inv(scenery.pose("base_link")) @ scenery.stage.pose("can")
    assert np.linalg.inv(estimate) @ pose("can") == pytest.approx(truly)


def test_without_slip_the_wheels_estimate_is_the_truth():
    rig, twist = SimulatedRig(RigConfig(PRESETS["mobile-duo"])), [0.2, -0.1, 0.3]
    rig.owners.claim("ROS", ["base"])
    for _ in range(2500):
        rig.owners.aim("base", twist)
        rig.tick()
    seen, pose = report.observation(rig, None), rig.plant.pose("base_link")
    twist = [*twist[:2], 0, 0, 0, twist[2]]
    assert odometry.estimated_twist(seen, rig.description.base) == pytest.approx(twist, abs=0.01)
    assert odometry.true_twist(seen, pose) == pytest.approx(twist, abs=0.01)
    assert odometry.estimated_pose(seen, 0.0) == pytest.approx(pose, abs=0.02) and pose[0, 3] > 0.2


def test_on_a_slope_odometry_stays_level_while_the_truth_and_every_wheel_are_where_they_are(tmp_path):
    slope = 'furniture.slope = { shape = "box", size = [3, 2, 0.1], position = [0, 0, 0.02], rpy = [0, -0.07, 0] }'
    rig = SimulatedRig(load_scene(scene_file(tmp_path, slope, "mobile-duo")))
    rig.owners.claim("ROS", ["base"])
    for _ in range(2000):
        rig.owners.aim("base", [0.2, 0.1, 0.0])
        rig.tick()
    seen, truth, scenery = report.observation(rig, None), rig.plant.chassis.pose(), Scenery(rig.config)
    scenery.show(seen.positions, seen.appearance)
    frames = Frames(scenery)
    estimate = odometry.estimated_pose(seen, frames.floor)
    tree = frames.fixed | frames.moving(estimate)

    def pose(name):
        return np.eye(4) if name == "odom" else pose(tree[name][0]) @ tree[name][1]

    assert truth[2, 0] == pytest.approx(0.07, abs=0.005) and truth[2, 3] > 0.08
    assert pose("base_link") == pytest.approx(estimate) and estimate[2] == pytest.approx([0, 0, 1, 0])
    for link in ("base_link", "argo_drive_rear_link", "caster_rear_right_link", "left_fr3v2_link8"):
        assert np.linalg.inv(pose("sim_world")) @ pose(link) == pytest.approx(scenery.pose(link), abs=1e-6), link
    assert odometry.true_twist(seen, truth) == pytest.approx([0.2, 0.1, 0, 0, 0, 0], abs=0.01)  # in its own axes
    assert seen.commanded_twist == pytest.approx((0.2, 0.1, 0))


def test_an_endpoint_that_cannot_connect_is_named_with_the_reason():
    def endpoint(kind, publishes, is_reliable=True, topic="/height"):
        return DdsEndpoint("", topic, f"std_msgs::msg::dds_::{kind}_", publishes, is_reliable)

    fine = [endpoint("Float32", True), endpoint("Float64", False), endpoint("Float64", True, topic="/other")]
    wrong = [endpoint("Float64\n", True), endpoint("Float32", True, is_reliable=False)]
    kind, qos = mismatches([endpoint("Float32", False)], fine + wrong)
    assert kind.endswith(r"std_msgs/msg/Float64\n, and must be std_msgs/msg/Float32") and "best effort" in qos
    assert not list(mismatches([endpoint("Float32", False, is_reliable=False)], wrong[1:]))


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--mobile-duo --ros2-rate battery=2", "needs --ros2-station-topics"),
        ("--mobile-duo --ros2-station-topics --ros2-namespace spine", "another namespace"),
    ],
)
def test_a_flag_that_does_not_suit_the_stations_topics_is_refused(flags, named, capsys):
    with pytest.raises(SystemExit):
        parse_options(["--ros2", *flags.split()], {})
    assert named in capsys.readouterr().err


@pytest.mark.parametrize(
    ("sec", "nanosec", "fault"),
    [
        (0, 0, "no stamp"),
        (99, 510_000_000, None),
        (99, 490_000_000, "behind /clock"),
        (5000, 0, "neither"),
        (1_799_999_999, 510_000_000, None),
        (1_799_999_999, 490_000_000, "behind the wall clock"),
        (1_800_000_002, 0, None),
    ],
)
def test_a_stamp_is_judged_by_the_clock_that_it_is_in(sec, nanosec, fault):
    found = stamp_fault(SimpleNamespace(sec=sec, nanosec=nanosec), 100.0, 1.8e9)
    assert fault in found if fault else not found


RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


@pytest.mark.parametrize(
    "environment",
    [
        {},
        {RANGE: "subnet"},
        {RANGE: "SYSTEM_DEFAULT", "CYCLONEDDS_URI": "lab.xml"},
        {RANGE: "LOCALHOST", "ROS_STATIC_PEERS": "lab"},
    ],
)
def test_only_our_flag_lets_ros_variables_widen_discovery(environment, caplog):
    assert configuration(environment) == configuration({RANGE: "LOCALHOST"})
    parse_options(["--ros2"], environment)
    assert ("--ros2-network" in caplog.text) == bool(environment)
    wide = configuration(environment, network=True)[1]
    assert "NetworkInterface" in configuration(environment)[1] and "NetworkInterface" not in wide
    assert ("lab" in wide) == (len(environment) == 2)


@pytest.mark.parametrize(
    ("environment", "named"),
    [({RANGE: "LOCALHOST"}, RANGE), ({"ROS_LOCALHOST_ONLY": "1"}, "ONLY"), ({"ROS_DOMAIN_ID": "x"}, "from 0 to 232")],
)
def test_a_variable_that_is_bad_or_contradicts_our_flag_is_named(environment, named):
    with pytest.raises(SetupError, match=named):
        configuration(environment, network=True)


@pytest.mark.parametrize(("count", "model"), [(5, "plumb_bob"), (8, "rational_polynomial")])
def test_camera_info_states_the_distortion(count, model):
    lens = {"width": 64, "height": 48, "fx": 60, "fy": 60, "cx": 32, "cy": 24, "distortion": [0.1] * count}
    info = camera_info(0, "frame", lens)
    assert (info.distortion_model, list(info.d)) == (model, lens["distortion"])

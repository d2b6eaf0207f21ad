"""ROS 2 topics, against other DDS implementations. Each test runs in a network namespace that has only loopback."""

import os
import shutil
import subprocess
import sys
import textwrap

import pytest
from support.netns import isolated
from support.process import ROOT

from franka_sim._errors import SetupError

pytest.importorskip("cyclonedds")
from franka_sim.lab.dds import configuration

pytestmark = pytest.mark.slow

PEERS = ROOT / "tests" / "ros"


def run_isolated(program, **environment):
    prelude = "import subprocess, pytest\nfrom support.process import Server, wait_until\n"
    variables = os.environ | environment | {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), str(ROOT)])}
    subprocess.run(
        isolated(sys.executable, "-c", prelude + textwrap.dedent(program)), env=variables, check=True, timeout=150
    )


@pytest.mark.skipif(not shutil.which("fastddsgen"), reason="needs libfastrtps-dev and fastddsgen")
def test_fast_dds_moves_an_arm_and_sees_it_in_lockstep(tmp_path):
    subprocess.run(["fastddsgen", "-d", tmp_path, PEERS / "joint_states.idl"], check=True, cwd=tmp_path)
    sources = [PEERS / "fast_dds_peer.cpp", *tmp_path.glob("*.cxx")]
    subprocess.run(["g++", "-I", tmp_path, *sources, "-lfastrtps", "-lfastcdr", "-o", tmp_path / "peer"], check=True)
    run_isolated(f"""
        with Server("--ros2", "--lockstep") as server:
            assert subprocess.check_output(["{tmp_path}/peer", "fr3_joint1", "0.5"]) == b"reached, of 9 joints\\n"
            wait_until(lambda: server.api.state()["robots"]["arm"]["owner"] is None)
    """)


@pytest.mark.skipif(not os.environ.get("FRANKA_TEST_RCLPY"), reason="FRANKA_TEST_RCLPY is not set")
@pytest.mark.parametrize("pace", ["--rate=1", "--lockstep"])
def test_rclpy_gets_every_topic_and_drives_the_base(pace):
    program = f"""
        import os
        with Server("--scene", "fetch", "--ros2", "--ros2-namespace", "rig", "{pace}"):
            del os.environ["PYTHONPATH"]
            subprocess.run([os.environ["FRANKA_TEST_RCLPY"], "{PEERS}/rclpy_peer.py"], check=True)
    """
    run_isolated(program, ROS_DOMAIN_ID="7", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")


def test_tf_joins_every_frame_to_the_world_where_it_truly_is():
    """Read through our own DDS layer, because neither peer has tf2_msgs."""
    run_isolated("""
        import numpy as np
        from franka_sim.lab.dds import Node, Subscriber, DataReader
        from trimesh.transformations import quaternion_matrix
        with Server("--scene", "fetch", "--ros2") as server:
            node, frames = Node(), {}
            readers = [node.subscriber("/tf", "tf2_msgs/TFMessage")]
            readers.append(Subscriber(DataReader(*node._endpoint("/tf_static", "tf2_msgs/msg/TFMessage", "latched"))))
            def heard():
                frames.update({each.child_frame_id: each for r in readers for m in r.take() for each in m.transforms})
                return {"can", "imu"} <= frames.keys()
            wait_until(heard)
            def pose(name):
                if name == "odom":
                    return np.eye(4)
                shift, turn = frames[name].transform.translation, frames[name].transform.rotation
                own = quaternion_matrix([turn.w, turn.x, turn.y, turn.z])
                own[:3, 3] = shift.x, shift.y, shift.z
                return pose(frames[name].header.frame_id) @ own
            where = {name: pose(name)[:3, 3] for name in frames}
            truth = server.api.cameras()["cameras"]["left_wrist"]["position"]
            assert where["left_wrist_optical_frame"] == pytest.approx(truth, abs=1e-4)
    """)


def test_a_twin_mirrors_another_emulators_joint_states():
    run_isolated("""
        flags = ("--ros2", "--ros2-namespace", "real", "--ros2-rate", "joint_states=25")
        with Server("--mobile-duo", *flags, "--initial-q", "0.3,-0.5,0,-2,0,1.5,0") as real:
            with Server("--duo", "--mirror", "ros2:/real/joint_states") as twin:
                q = lambda server: server.api.state()["robots"]["left"]["q"]
                wait_until(lambda: q(twin) == pytest.approx(q(real), abs=1e-3))
                assert twin.api.health()["mirror"]["unknown"] == ["franka_spine_vertical_joint"]
    """)


def test_discovery_stays_on_this_machine_unless_ros_is_told_otherwise():
    local = 'NetworkInterface address="127.0.0.1"'
    assert configuration({})[0] == 0 and local in configuration({})[1]
    assert local not in configuration({"ROS_AUTOMATIC_DISCOVERY_RANGE": "subnet"})[1]
    assert local in configuration({"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": "1"})[1]
    with pytest.raises(SetupError, match="from 0 to 232"):
        configuration({"ROS_DOMAIN_ID": "x"})

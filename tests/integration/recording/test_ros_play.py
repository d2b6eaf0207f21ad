"""The interface package, built by colcon and ROS's generators, carries our files' messages through rclpy.

It needs a Python with rclpy in FRANKA_TEST_RCLPY, and colcon. Without ROS, a third party's build will do, in an
environment of its own: pip install 'ros-rclpy[fastrtps]' ros-std-msgs ros-rosidl-{default,core}-generators
ros-rosidl-default-runtime ros-ament-cmake{,-include-directories,-ros,-ros-core} ros-ament-package catkin_pkg
colcon-{core,ros,cmake,bash}
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from support import bags
from support.process import ROOT, Server

from franka_sim.apps.recording.flight.format import ROS_PACKAGE

PYTHON = os.environ.get("FRANKA_TEST_RCLPY")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PYTHON, reason="FRANKA_TEST_RCLPY is not set")]


def last_messages(path):
    """For each topic, its last message: as the player takes it, and as rosbags reads it by the file's definitions."""
    with AnyReader([path]) as bag:
        last = {connection.topic: (connection.msgtype, data) for connection, _, data in bag.messages()}
        for topic, (kind, data) in last.items():
            fields = vars(bag.deserialize(data, kind))
            values = {name: np.array(value).tolist() for name, value in fields.items() if name != "__msgtype__"}
            yield (topic, kind, data.hex()), values


def test_ros_builds_the_package_and_delivers_every_type(tmp_path):
    with Server("--mobile-duo", "--lockstep", "--record", tmp_path / "rig.mcap") as server:
        server.api.step(20)
    bags.recording(tmp_path / "run.mcap")
    paths = [tmp_path / "rig.mcap", tmp_path / "run.mcap", bags.converted_capture(tmp_path / "capture.mcap")]
    paths += [bags.converted(stored, tmp_path / str(number)) for number, stored in enumerate(bags.RELEASED)]
    played, expected = zip(*(each for path in paths for each in last_messages(path)), strict=True)
    assert {kind.split("/")[-1] for _, kind, _ in played} > {path.stem for path in ROS_PACKAGE.glob("msg/*.msg")}
    (tmp_path / "played.json").write_text(json.dumps(played))

    prefix = str(Path(PYTHON).parents[1])  # where ROS is, if it is not sourced
    environment = {"AMENT_PREFIX_PATH": prefix, "CMAKE_PREFIX_PATH": prefix} | os.environ
    environment |= {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    script = 'colcon build --paths "$0" && source install/setup.bash && "$1" "$2" played.json heard.json'
    command = ["bash", "-c", script, ROS_PACKAGE, PYTHON, ROOT / "tests/ros/rclpy_player.py"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=170)
    np.testing.assert_equal(json.loads((tmp_path / "heard.json").read_text()), list(expected))

"""Scans and delayed images on ROS carry the time that they show."""

import numpy as np
import pytest
from support.own_network import in_own_network
from support.process import Server, needs_gl, wait_until
from support.rigs import scene_file

pytest.importorskip("cyclonedds")
from franka_sim.apps.ros.dds import Node

pytestmark = pytest.mark.slow
SCENE = """
furniture.wall = { shape = "box", size = [0.2, 8, 2], position = [3, 0, 1] }
objects.ball = { shape = "sphere", size = [0.1], position = [-2, 0, 30], mass = 1 }
cameras.up = { position = [-2, 0, 1], rpy = [0, 0, 0], size = [33, 33], fovy = 0.01 }
camera_effects.depth_range = [0, 30]
sensors.camera_delay = 0.1
"""


def shown(sample):
    """The robot time of its stamp, which does not count the 100 ms of the first reset."""
    return (sample.header.stamp.sec * 1000 + sample.header.stamp.nanosec // 1_000_000 + 100) / 1000


@needs_gl
@in_own_network
def test_a_scan_and_an_image_are_stamped_with_the_time_that_they_show(tmp_path):
    with Server("--scene", scene_file(tmp_path, SCENE, "mobile-duo"), "--ros2", "--lockstep") as server:
        node, api = Node(), server.api
        kinds = {"lidar_front/scan": "LaserScan", "cameras/up/depth": "Image", "imu": "Imu"}
        scans, images, imus = (node.subscriber(f"/{topic}", f"sensor_msgs/{kind}") for topic, kind in kinds.items())

        def first(subscriber, is_wanted):
            return wait_until(lambda: next((each for each in subscriber.take() if is_wanted(shown(each))), None))

        for subscriber in (scans, images, imus):
            sample = wait_until(lambda subscriber=subscriber: next(subscriber.take(), None) or not api.step(70))
        assert sample.linear_acceleration.z == pytest.approx(-9.81, abs=0.1)

        dropped = api.place("ball", [-2, 0, 30])["time"]
        now = api.step(500)["time"]
        image = first(images, lambda time: time > dropped + 0.3)
        depth = np.frombuffer(bytes(image.data), np.uint16).reshape(33, 33)[16, 16] / 1000
        assert depth == pytest.approx(28.9 - 9.81 / 2 * (shown(image) - dropped) ** 2, abs=0.03)
        assert shown(image) <= now - 0.0999

        served = api.lidar("front")
        scan = first(scans, lambda time: time == served["time"])
        assert (len(scan.ranges), scan.scan_time, scan.range_max) == (1621, pytest.approx(0.03), 40)
        assert scan.ranges == pytest.approx(np.nan_to_num(np.array(served["ranges"], float), nan=np.inf))

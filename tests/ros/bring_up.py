"""Stand-ins for the nodes of franka_ros2's mobile bring-up, one to a process. Usage: bring_up.py NODE

Each has the topics, QoS and stamps of the real node, and a few of its frames. It prints the descriptions that it gets.
"""

import signal
import sys
import time

import numpy as np
from rosbags.typesys import get_types_from_msg

from franka_sim.apps.ros.dds import STORE, Node, message
from franka_sim.apps.ros.messages import joint_state, transforms

DESCRIPTION = '<robot name="theirs"><ros2_control/></robot>'
FIXED = {
    "franka_spine": "base_link",
    "fr3_duo_mount_mounting_point": "franka_spine_mounting_point",
    "fr3_duo_mount_origin": "fr3_duo_mount_mounting_point",
    "fr3_duo_mount_left": "fr3_duo_mount_origin",
    "left_base": "fr3_duo_mount_left",
    "left_fr3v2_link0": "left_base",
    "head_link": "fr3_duo_mount_mounting_point",
    "lidar_front_mounting_point": "base_link",
    "lidar_front": "lidar_front_mounting_point",
}
MOVING = {"franka_spine_mounting_point": "franka_spine", "left_fr3v2_link1": "left_fr3v2_link0"}
ODOMETRY = {"base_link": "base"}
JOINTS = ("franka_spine_vertical_joint", "left_fr3v2_joint1")


def frames(tree):
    return transforms(now(), [(parent, child, np.eye(4)) for child, parent in tree.items()])


def now():
    return time.time_ns() // 1_000_000


def robot_state_publisher(node):
    description = node.publisher("/robot_description", "std_msgs/String", "latched")
    description.publish(message("std_msgs/String", data=DESCRIPTION))
    static = node.publisher("/tf_static", "tf2_msgs/TFMessage", "latched")
    static.publish(frames(FIXED))
    tf = node.publisher("/tf", "tf2_msgs/TFMessage")
    while True:
        yield tf.publish(frames(MOVING))


def controller_manager(node, name="controller_manager"):
    node.keep = [node.subscriber(f"/{name}/get_parametersRequest", "std_msgs/String"), activity(node, name)]
    yield from after_a_description(node, "/tf", "tf2_msgs/TFMessage", lambda: frames(ODOMETRY))


def renamed_manager(node):
    return controller_manager(node, "arm_controllers")


def joint_state_publisher(node):
    states = dict.fromkeys(JOINTS, (0.0, 0.0, 0.0))
    return after_a_description(node, "/joint_states", "sensor_msgs/JointState", lambda: joint_state(now(), states))


def viewer(node):
    subscriber = node.subscriber("/robot_description", "std_msgs/String", "latched")
    print("subscribed", flush=True)
    while True:
        got = [sample.data for sample in subscriber.take()]
        for text in got:
            print("got theirs" if text == DESCRIPTION else "got ours", flush=True)
        yield got


def after_a_description(node, topic, kind, content):
    publisher = None
    for got in viewer(node):
        publisher = publisher or (got and node.publisher(topic, kind))
        yield publisher and publisher.publish(content())


def activity(node, name):
    kind = "controller_manager_msgs/msg/ControllerManagerActivity"
    STORE.register(get_types_from_msg("std_msgs/Header header", kind))
    return node.publisher(f"/{name}/activity", kind.replace("/msg", ""), "latched")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # a node that is shut down says goodbye
    for _ in globals()[sys.argv[1]](Node()):
        time.sleep(0.03)

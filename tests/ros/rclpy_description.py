"""A real rclpy node of the given name, which subscribes to the description, is busy for 4 s, and only then looks."""

import sys
import time

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

rclpy.init()
node, got = rclpy.create_node(sys.argv[1]), []
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
node.create_subscription(String, "robot_description", got.append, latched)
time.sleep(4)
deadline = time.monotonic() + 4
while not got and time.monotonic() < deadline:
    rclpy.spin_once(node, timeout_sec=0.1)
print("got", got[0].data[:20] if got else "nothing", flush=True)

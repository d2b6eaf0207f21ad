"""A real rclpy node, for the mobile rig under the namespace /rig. It exits with 0 if every topic does its job."""

import time

import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, Imu, JointState, LaserScan
from std_msgs.msg import String

rclpy.init()
node, last = rclpy.create_node("peer", parameter_overrides=[Parameter("use_sim_time", value=True)]), {}
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
topics = {
    "joint_states": (JointState, 10),
    "robot_description": (String, latched),
    "odom": (Odometry, 10),
    "imu": (Imu, qos_profile_sensor_data),
    "lidar_front/scan": (LaserScan, qos_profile_sensor_data),
    "cameras/head/image_raw": (Image, 1),
    "cameras/head/camera_info": (CameraInfo, 1),
}
for topic, (kind, qos) in topics.items():
    node.create_subscription(kind, f"/rig/{topic}", lambda message, topic=topic: last.update({topic: message}), qos)
wheels, twist = node.create_publisher(Twist, "/rig/cmd_vel", 10), Twist()
twist.linear.x = -0.1


def until(condition, publish=False):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline, sorted(last)
        if publish:
            wheels.publish(twist)
        rclpy.spin_once(node, timeout_sec=0.02)


until(lambda: last.keys() == topics.keys() and last["odom"].pose.pose.position.x < -0.05, publish=True)
until(lambda: abs(last["odom"].twist.twist.linear.x) < 1e-3)
assert 0.5 < node.get_clock().now().nanoseconds / 1e9 < 1000
assert "left_fr3v2_joint1" in last["joint_states"].name and "<robot" in last["robot_description"].data
assert len(last["cameras/head/image_raw"].data) == 640 * 480 * 3 and len(last["lidar_front/scan"].ranges) == 1621

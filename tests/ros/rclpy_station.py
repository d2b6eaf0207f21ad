"""A real rclpy node that uses only a real rig's topics, on the wall clock. It exits with 0 if each does its job."""

import math
import time
from collections import defaultdict

import rclpy
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import BatteryState, Imu, JointState, LaserScan
from std_msgs.msg import Float32

ODOM, OUT = "/swerve_drive_controller/odom", "/swerve_drive_controller/cmd_vel_out"
IMU, SPINE = "/olive/olixSense/x1/id001/imu", "/spine/joint_states"
TOPICS = {
    ODOM: (Odometry, 10),
    OUT: (TwistStamped, 10),
    "/lidar_front/scan": (LaserScan, qos_profile_sensor_data),
    "/lidar_rear/scan": (LaserScan, 10),
    IMU: (Imu, qos_profile_sensor_data),
    "/battery_state": (BatteryState, 10),
    SPINE: (JointState, 10),
}
rclpy.init()
node, heard = rclpy.create_node("station"), defaultdict(list)
for topic, (kind, qos) in TOPICS.items():
    node.create_subscription(kind, topic, heard[topic].append, qos)
wheels = node.create_publisher(TwistStamped, "/swerve_drive_controller/cmd_vel", 10)
spine = node.create_publisher(Float32, "/spine/target_height", 10)


def command():
    twist = TwistStamped()
    twist.header.stamp = node.get_clock().now().to_msg()
    twist.twist.linear.x = -0.1
    wheels.publish(twist)
    spine.publish(Float32(data=0.1))


def until(condition):
    deadline = time.monotonic() + 60
    while not (all(heard.values()) and condition()):
        assert time.monotonic() < deadline, {topic: len(messages) for topic, messages in heard.items()}
        rclpy.spin_once(node, timeout_sec=0.02)


timer = node.create_timer(0.05, command)
until(lambda: heard[ODOM][-1].pose.pose.position.x < -0.3 and heard[SPINE][-1].position[0] == 0.1)
timer.cancel()
until(lambda: heard[OUT][-1].twist.linear.x == 0)
assert math.isclose(min(each.twist.linear.x for each in heard[OUT]), -0.1, abs_tol=1e-3)
assert len(heard["/lidar_front/scan"][-1].ranges) == 1621 and heard["/battery_state"][-1].percentage == 1
for topic, messages in heard.items():
    stamps = sorted({each.header.stamp.sec + each.header.stamp.nanosec / 1e9 for each in messages})
    print(f"{topic}: {(len(stamps) - 1) / max(stamps[-1] - stamps[0], 1e-3):.1f} Hz")

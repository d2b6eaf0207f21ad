"""The base's and the spine's topics on a real rig, for --ros2-station-topics. docs/ros2.md gives their sources.

The rates of the swerve controller's odom and of the battery are franka_ros2's. Its cmd_vel_out, the command after
limits and ramp, has 1000 Hz there and odom's rate here. The reported rig publishes the spine's height at 50 Hz, but
renews it at only 5 Hz. The IMU's frame and variances are ours. --ros2-namespace changes none of these names.
"""

CMD_VEL = "/swerve_drive_controller/cmd_vel"
ODOM = "/swerve_drive_controller/odom"
TARGET_HEIGHT = "/spine/target_height"
SPINE = "/spine/joint_states"
PUBLISHED = {
    "swerve odom": ("nav_msgs/Odometry", [ODOM]),
    "cmd_vel_out": ("geometry_msgs/TwistStamped", ["/swerve_drive_controller/cmd_vel_out"]),
    "lidar_front/scan": ("sensor_msgs/LaserScan", ["/lidar_front/scan"]),
    "lidar_rear/scan": ("sensor_msgs/LaserScan", ["/lidar_rear/scan"]),
    "imu": ("sensor_msgs/Imu", ["/olive/olixSense/x1/id001/imu"]),
    "battery": ("sensor_msgs/BatteryState", ["/battery_state", "/franka_battery_node/battery_state"]),
    "spine": ("sensor_msgs/JointState", [SPINE]),
}
"""By the bridge's name for what is published: its type, and its topics."""
NAMES = {name for _, names in PUBLISHED.values() for name in names}
ODOM_FRAMES = ("world", "")
"""The swerve controller's frame_id and child_frame_id. Neither is in its TF, which has base and base_link."""
SPINE_JOINT = "spine_z"

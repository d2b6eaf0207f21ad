"""`franka-sim ros-package`: says where the recordings' ROS 2 interface package is installed."""

import argparse

SUMMARY = "prints the folder of franka_sim_msgs, the ROS 2 package that `ros2 bag play` needs for a recording"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'To build it in a workspace: colcon build --paths "$(franka-sim ros-package)"'


def run(args: argparse.Namespace) -> int:
    from franka_sim.apps.recording.flight.format import ROS_PACKAGE

    print(ROS_PACKAGE)
    return 0

"""Connects the rig to a lab, from outside the real-time process: ROS 2, a real rig to mirror, and teleoperation."""

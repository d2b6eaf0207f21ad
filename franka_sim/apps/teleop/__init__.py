"""Teleoperation: from a leader's goals, through inverse kinematics, to joint targets."""

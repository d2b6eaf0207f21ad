"""Teleoperation: from a leader's wish, through inverse kinematics, to joint targets."""

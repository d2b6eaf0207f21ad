"""What moves the rig from inside the tick, and who owns each robot meanwhile."""

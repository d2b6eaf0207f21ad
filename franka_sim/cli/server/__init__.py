"""run-franka-sim-server, and the entry points of the processes that it starts."""

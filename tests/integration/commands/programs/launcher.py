"""Starts a server, prints its process id, and waits to be killed."""

import time

from franka_sim.testing import start_server

print("pid", start_server().process.pid, flush=True)
time.sleep(100)

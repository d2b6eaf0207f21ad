"""Starts a server whose control API listens on every interface, and calls it with its token and then without.

Run it only in a network namespace that has nothing but loopback.
"""

from franka_sim.client import SimClient
from franka_sim.testing import start_server

server = start_server(["--api-host", "0.0.0.0"])
print("with it:", server.api.health()["paused"], flush=True)
SimClient(server.api.url).health()

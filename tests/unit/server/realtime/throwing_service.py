"""A service that makes a call whose handler throws, steps the rig, and sends both outcomes to the server's log."""

import socket
import sys

from franka_sim._util.channel import Channel
from franka_sim.api import requests
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.control import route_call
from franka_sim.server.ipc.messages.view import TakeRows, Warn

if __name__ == "__main__":
    channel = Channel(socket.socket(fileno=int(sys.argv[1])))
    channel.receive()
    server = ServerCaller(channel)
    server.ready({})
    try:
        server.call(TakeRows())  # no episode has been started
    except Refused as refused:
        done = server.call(route_call(requests.STEP, requests.Step(5)))
        server.call(Warn(f"refused with {refused.status}, then stepped to {done['time']}"))

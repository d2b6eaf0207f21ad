"""A process beside the tick, such as a viewer. The server starts it, and it ends when the server does."""

import contextlib
import os
import socket
import sys

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.api.access import with_token
from franka_sim.ipc.link import Link
from franka_sim.ipc.priority import step_back
from franka_sim.scene.export import import_rig
from franka_sim.sensors.gl import choose_backend


def _web(link: Link) -> None:
    require("viewer", "--web")
    from franka_sim.sensors.scenery import Scenery
    from franka_sim.viewer import web
    from franka_sim.viewer.live import LiveSource

    listener, token = socket.socket(fileno=link.setup["listener"]), link.setup["token"]
    scenery, (host, port) = Scenery(import_rig(link.setup["rig"])), listener.getsockname()
    server = web.open_server(listener, token)
    source = LiveSource(link, link.ready({"viewer": with_token(f"http://{host}:{port}", token)})["feed"])
    web.show(server, scenery, source, source.pull, link)


def _window(link: Link) -> None:
    os.environ["MUJOCO_GL"] = "glfw"
    from franka_sim.sensors.scenery import Scenery
    from franka_sim.viewer import window

    window.require_display()
    scenery = Scenery(import_rig(link.setup["rig"]))
    link.ready({})
    window.show(link, scenery)


def _recorder(link: Link) -> None:
    from franka_sim.recording.flight.recorder import record

    record(link)


def _ros(link: Link) -> None:
    require("ros2", "--ros2")
    choose_backend()
    from franka_sim.ros.bridge import RosBridge

    bridge = RosBridge(link)
    link.ready({"ROS": f"domain {bridge.node.domain}, namespace {link.setup['namespace'] or '/'}"})
    bridge.run()


def _mirror(link: Link) -> None:
    from franka_sim.mirror.relay import Relay

    relay = Relay(link)
    link.ready({"mirror": link.setup["source"]})
    relay.run()


_KINDS = {"web": _web, "window": _window, "recorder": _recorder, "ros": _ros, "mirror": _mirror}

if __name__ == "__main__":
    with contextlib.suppress(ConnectionError):
        link = Link(int(sys.argv[1]))
        step_back()
        try:
            _KINDS[link.setup["kind"]](link)
        except SetupError as error:
            link.fail(str(error))
    os._exit(0)  # the viewers' threads would keep it alive

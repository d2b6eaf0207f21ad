"""The process of a viewer, the recorder, ROS or the mirror. The server starts it, and it ends when the server does."""

import os
import socket

from franka_sim._util.child import parent
from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.api.access import with_token
from franka_sim.cli.server.priority import step_back
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages import startup
from franka_sim.world.scene.export import import_rig
from franka_sim.world.sensors.gl import choose_backend


def _web(server: ServerCaller, setup: startup.ViewerSetup) -> None:
    require("viewer", "--web")
    from franka_sim.apps.viewer import web
    from franka_sim.apps.viewer.console import Console
    from franka_sim.apps.viewer.gizmo import WebGizmo
    from franka_sim.apps.viewer.live import LiveSource
    from franka_sim.apps.viewer.server import open_server
    from franka_sim.world.sensors.scenery import Scenery

    listener = socket.socket(fileno=setup.listener)
    host, port = listener.getsockname()
    scenery = Scenery(import_rig(setup.rig), textured=True)
    console = Console()
    page = open_server(listener, setup.token, console)
    console.clearances = setup.mirrors
    feed = server.ready({"viewer": with_token(f"http://{host}:{port}", setup.token)}).feed
    assert feed
    source = LiveSource(server, setup, feed, scenery)
    gizmo = WebGizmo(page, scenery, server)
    web.show(page, console, scenery, source, server.call, lambda: gizmo.update(source.operator.movable))


def _run(server: ServerCaller, setup: object) -> None:
    match setup:
        case startup.ViewerSetup():
            _web(server, setup)
        case startup.WindowSetup():
            os.environ["MUJOCO_GL"] = "glfw"
            from franka_sim.apps.viewer import window
            from franka_sim.world.sensors.scenery import Scenery

            window.require_display()
            scenery = Scenery(import_rig(setup.rig), textured=True)
            server.ready({})
            window.show(server, scenery)
        case startup.RecorderSetup():
            from franka_sim.apps.recording.flight.writing.recorder import record

            record(server, setup)
        case startup.RosSetup():
            require("ros2", "--ros2")
            choose_backend()
            from franka_sim.apps.ros.bridge import RosBridge

            bridge = RosBridge(server, setup)
            server.ready({"ROS": f"domain {bridge.node.domain}, namespace {setup.namespace or '/'}"})
            bridge.run()
        case startup.MirrorSetup():
            from franka_sim.apps.mirror.relay import Relay

            relay = Relay(server, setup)
            server.ready({"mirror": setup.source})
            relay.run()


if __name__ == "__main__":
    with parent() as channel:
        asked = channel.receive()
        caller = ServerCaller(channel)
        step_back(keeps_share=isinstance(asked, startup.RecorderSetup))
        try:
            _run(caller, asked)
        except SetupError as error:
            channel.send(startup.Failed(str(error)))
    os._exit(0)  # the viewers' threads would keep it alive

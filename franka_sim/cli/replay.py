"""`franka-sim replay`: plays a flight recording in the browser viewer."""

import argparse
import os

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim._util.schema import Invalid
from franka_sim.cli import values
from franka_sim.cli.server.flags import WEB_PORT
from franka_sim.server.realtime.sockets import Port

SUMMARY = "plays a flight recording in the browser viewer"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_span(parser)
    parser.add_argument(
        "--web-port", type=values.port, default=WEB_PORT, metavar="PORT", help="on 127.0.0.1 (%(default)s)"
    )


def add_span(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=values.path, metavar="FILE", help="from run-franka-sim-server --record")
    parser.add_argument(
        "--from", type=values.instant, default=0, dest="first", metavar="TIME", help="into the file: 90s"
    )
    parser.add_argument("--to", type=values.instant, dest="last", metavar="TIME")


def run(args: argparse.Namespace) -> int:
    require("viewer", "replay")
    os.environ["MUJOCO_GL"] = "disable"  # the browser draws
    from franka_sim.apps.recording.flight.reader import Flight
    from franka_sim.apps.viewer import web
    from franka_sim.apps.viewer.console import Console
    from franka_sim.apps.viewer.replay import ReplaySource
    from franka_sim.apps.viewer.server import open_server
    from franka_sim.world.scene.export import import_rig
    from franka_sim.world.sensors.scenery import Scenery

    port = Port("127.0.0.1", args.web_port, "the viewer (--web-port moves it)", "--web-port")
    flight = Flight(args.file, args.first, args.last)
    try:
        scenery = Scenery(import_rig(flight.about["rig"]), flight.about["joints"])
    except (Invalid, SetupError) as error:
        raise SetupError(
            f"a replay needs the URDF and MJCF files where they were when it was recorded: {error}"
        ) from None
    page = open_server(port.listen(), None, console := Console())
    print(f"ready: http://{port.address}", flush=True)
    web.show(page, console, scenery, ReplaySource(flight))
    return 0

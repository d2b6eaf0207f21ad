"""`franka-sim replay`: plays a flight recording or a capture in the browser viewer."""

import argparse
import math
import os
import sys
from typing import TYPE_CHECKING

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim._util.schema import Invalid
from franka_sim.cli import values
from franka_sim.cli.server.flags import WEB_PORT
from franka_sim.server.realtime.sockets import Port

if TYPE_CHECKING:
    from franka_sim.apps.recording.run import Run, Wanted

SUMMARY = "plays a flight recording or a capture in the browser viewer"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_span(parser, "a recording from run-franka-sim-server --record, or a capture")
    parser.add_argument(
        "--web-port", type=values.port, default=WEB_PORT, metavar="PORT", help="on 127.0.0.1 (%(default)s)"
    )


def add_span(parser: argparse.ArgumentParser, formats: str) -> None:
    add = parser.add_argument
    add("file", type=values.path, metavar="FILE", help=formats)
    add("--from", type=values.instant, default=0, dest="first", metavar="TIME", help="into the file: 90s")
    add("--to", type=values.instant, default=math.inf, dest="last", metavar="TIME")
    add_scene(parser)


def add_scene(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scene", metavar="NAME|FILE", help="a capture's rig and its base's limits (the likeliest)")


def open_explained(args: argparse.Namespace, wanted: "Wanted", warn: bool = True) -> "Run":
    """Opens the file. A capture gets its --scene, and its reflexes get their explanations."""
    from franka_sim.apps.recording.readers import open_run
    from franka_sim.world.scene.loader import load_scene

    scene = None if args.scene is None else load_scene(args.scene)
    recorded = open_run(args.file, wanted, warn, scene)
    if recorded.capture and recorded.reflexes:
        from franka_sim.apps.postmortem.reflexes import explain_reflexes

        explain_reflexes(recorded, scene)
    return recorded


def run(args: argparse.Namespace) -> int:
    require("viewer", "replay")
    os.environ["MUJOCO_GL"] = "disable"  # the browser draws
    from franka_sim._util.files.photos import BadPhoto
    from franka_sim.apps.recording.run import Wanted
    from franka_sim.apps.viewer import web
    from franka_sim.apps.viewer.console import Console
    from franka_sim.apps.viewer.replay import ReplaySource
    from franka_sim.apps.viewer.server import open_server
    from franka_sim.world.scene.export import import_rig
    from franka_sim.world.sensors.scenery import Scenery

    port = Port("127.0.0.1", args.web_port, "the viewer (--web-port moves it)", "--web-port")
    recorded = open_explained(args, Wanted(args.first, args.last, poses=True))
    assert recorded.world
    try:
        config = import_rig(recorded.world.rig)
        try:
            scenery = Scenery(config, recorded.world.joints, textured=True)
        except BadPhoto as error:
            print(f"warning: the replay shows no textures, because {error}", file=sys.stderr)
            scenery = Scenery(config, recorded.world.joints)
    except (Invalid, SetupError) as error:
        raise SetupError(
            f"a replay needs the URDF and MJCF files where they were when it was recorded: {error}"
        ) from None
    page = open_server(port.listen(), None, console := Console())
    print(f"ready: http://{port.address}", flush=True)
    web.show(page, console, scenery, ReplaySource(recorded))
    return 0

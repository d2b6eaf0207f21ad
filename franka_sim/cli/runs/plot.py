"""`franka-sim plot`: draws a recorded run as a figure."""

import argparse

from franka_sim._util.extras import require
from franka_sim._util.files.outputs import Picture
from franka_sim.cli import values
from franka_sim.cli.runs.replay import add_span, open_explained

SUMMARY = "draws the commands, limits and reflexes of a recording, a capture or a log"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_span(parser, "a recording from run-franka-sim-server --record, a capture, or a CSV log")
    parser.add_argument("-o", "--out", type=values.path, metavar="PNG", help="by default FILE, ending in .png")


def run(args: argparse.Namespace) -> int:
    require("plot", "plot")
    from franka_sim.apps.recording.plot import draw
    from franka_sim.apps.recording.run import Wanted

    picture = Picture(args.out or args.file.with_suffix(".png"), "--out", "recording", [args.file])
    draw(open_explained(args, Wanted(args.first, args.last)), args.file.name, picture)
    print(picture.path)
    return 0

"""`franka-sim plot`: draws a flight recording as a figure."""

import argparse

from franka_sim._util.extras import require
from franka_sim._util.files.outputs import Picture
from franka_sim.cli import values
from franka_sim.cli.replay import add_span

SUMMARY = "draws a flight recording's commands, limits and reflexes"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_span(parser)
    parser.add_argument("-o", "--out", type=values.path, metavar="PNG", help="by default FILE, ending in .png")


def run(args: argparse.Namespace) -> int:
    require("plot", "plot")
    from franka_sim.apps.recording.flight.plot import draw
    from franka_sim.apps.recording.flight.reader import Flight

    picture = Picture(args.out or args.file.with_suffix(".png"), "--out", "recording", [args.file])
    draw(Flight(args.file, args.first, args.last), args.file.name, picture)
    print(picture.path)
    return 0

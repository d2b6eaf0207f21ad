"""`franka-sim plot`: draws a flight recording as a figure."""

import argparse

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.cli import values
from franka_sim.cli.replay import add_span

SUMMARY = "draws a flight recording's commands, limits and reflexes"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_span(parser)
    parser.add_argument("-o", "--out", type=values.path, metavar="PNG", help="by default FILE, ending in .png")


def run(args: argparse.Namespace) -> int:
    require("plot", "plot")
    from franka_sim.recording.flight.plot import draw
    from franka_sim.recording.flight.reader import Flight

    flight, out = Flight(args.file, args.first, args.last), args.out or args.file.with_suffix(".png")
    if out.suffix.lower() not in (".png", ".svg", ".pdf") or out.resolve() == args.file.resolve():
        raise SetupError(f"--out: {out} must end in .png, .svg or .pdf, and differ from the recording")
    try:
        draw(flight, args.file.name, out)
    except OSError as error:
        raise SetupError(f"cannot write {out}: {error.strerror}") from None
    print(out)
    return 0

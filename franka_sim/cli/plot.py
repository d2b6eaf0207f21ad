"""`franka-sim plot`: draws a flight recording as a figure."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path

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
    check_picture("--out", out, args.file)
    with saving(out):
        draw(flight, args.file.name, out)
    print(out)
    return 0


def check_picture(flag: str, picture: Path, source: Path) -> None:
    if picture.suffix.lower() not in (".png", ".svg", ".pdf") or picture.resolve() == source.resolve():
        raise SetupError(f"{flag}: {picture} must end in .png, .svg or .pdf, and differ from the file that is drawn")


@contextlib.contextmanager
def saving(picture: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"cannot write {picture}: {error.strerror}") from None

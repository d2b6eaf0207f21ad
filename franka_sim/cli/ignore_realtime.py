"""franka-sim ignore-realtime: runs a program with a preloaded library that passes libfranka's real-time check.

The program stays at ordinary priority.
"""

import argparse
import os
import shutil
from pathlib import Path

from franka_sim._util.cache import is_temporary
from franka_sim._util.errors import SetupError
from franka_sim._util.paths import PACKAGE
from franka_sim.cli import values
from franka_sim.robot.native.compiler import shared_object

SUMMARY = "runs a libfranka program as if the kernel were real-time; for the emulator only, never a real robot"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, action=values.RestOfLine, metavar="COMMAND...")


def run(args: argparse.Namespace) -> int:
    command = args.command
    path = shared_object((PACKAGE / "robot" / "native" / "ignore_realtime.c").read_text(), libraries=("-ldl",))
    library = _held_open(path) if is_temporary(path.parent) else str(path)
    if " " in library or ":" in library:
        raise SetupError(f"LD_PRELOAD cannot hold {library}; set XDG_CACHE_HOME to a path without spaces or colons")
    try:
        os.execvpe(command[0], command, os.environ | {"LD_PRELOAD": f"{library} {os.environ.get('LD_PRELOAD', '')}"})
    except OSError as error:
        raise SetupError(f"cannot run {command[0]}: {error.strerror}") from None


def _held_open(path: Path) -> str:
    """Deletes a temporary library now, since nothing can after exec. The program and its children get it from /proc."""
    descriptor = os.open(path, os.O_RDONLY)
    os.set_inheritable(descriptor, True)
    shutil.rmtree(path.parent)
    return f"/proc/{os.getpid()}/fd/{descriptor}"

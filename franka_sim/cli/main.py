"""franka-sim: the tools around the server."""

import argparse
import os
import sys
from collections.abc import Sequence

from franka_sim._errors import SetupError
from franka_sim._paths import PACKAGE
from franka_sim.native.compiler import shared_object


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("franka-sim", description="Tools around run-franka-sim-server.")
    summary = "runs a libfranka program as if the kernel were real-time; for the emulator only, never a real robot"
    runner = parser.add_subparsers(required=True).add_parser("ignore-realtime", help=summary, description=summary)
    runner.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND...")
    command = parser.parse_args(argv).command
    command = command[1:] if command[:1] == ["--"] else command
    if not command:
        runner.error("give the program to run")
    try:
        library = str(shared_object((PACKAGE / "native" / "ignore_realtime.c").read_text(), libraries=("-ldl",)))
        if " " in library or ":" in library:
            raise SetupError(f"LD_PRELOAD cannot hold {library}; set XDG_CACHE_HOME to a path without spaces or colons")
        os.execvpe(command[0], command, os.environ | {"LD_PRELOAD": f"{library} {os.environ.get('LD_PRELOAD', '')}"})
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
    except OSError as error:
        print(f"error: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
    return 2

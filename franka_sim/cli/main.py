"""franka-sim: the command that holds the subcommands, such as eval and replay."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from franka_sim._util.errors import SetupError

_COMMANDS = {
    "eval": "evaluate",
    "plant": "plant",
    "replay": "runs.replay",
    "plot": "runs.plot",
    "explain": "runs.explain",
    "convert": "runs.convert",
    "ros-package": "runs.ros_package",
    "compare": "compare",
    "calibrate": "calibrate",
    "ignore-realtime": "ignore_realtime",
    "compile": "server.compile",
}
"""Each command's module in this package. Only that of the command that is given is loaded."""


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("franka-sim", description="Tools around run-franka-sim-server.")
    commands = parser.add_subparsers(required=True)
    argv = sys.argv[1:] if argv is None else argv
    for name in argv[:1] if argv and argv[0] in _COMMANDS else _COMMANDS:
        module = importlib.import_module(f"franka_sim.cli.{_COMMANDS[name]}")
        command = commands.add_parser(name, help=module.SUMMARY, description=module.SUMMARY, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        return int(args.run(args))
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except (KeyboardInterrupt, BrokenPipeError):
        return 130

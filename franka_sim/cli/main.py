"""franka-sim: the command that holds the subcommands, such as eval and replay."""

import argparse
import sys
from collections.abc import Sequence

from franka_sim._util.errors import SetupError
from franka_sim.cli import calibrate, compare, evaluate, ignore_realtime, plant
from franka_sim.cli.runs import convert, explain, plot, replay

_COMMANDS = {
    "eval": evaluate,
    "plant": plant,
    "replay": replay,
    "plot": plot,
    "explain": explain,
    "convert": convert,
    "compare": compare,
    "calibrate": calibrate,
    "ignore-realtime": ignore_realtime,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("franka-sim", description="Tools around run-franka-sim-server.")
    commands = parser.add_subparsers(required=True)
    for name, module in _COMMANDS.items():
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

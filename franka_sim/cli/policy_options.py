"""The flags of `franka-sim eval --policy`."""

import argparse
import os
from dataclasses import replace

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.apps.evaluation.policy.address import parse_address
from franka_sim.apps.evaluation.policy.mapping import read_mapping
from franka_sim.apps.evaluation.policy.settings import Policy
from franka_sim.cli import values

_LONGEST_PROMPT = 10_000  # characters
_LONGEST_WAIT = 3_600_000  # ms


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a policy's server, in the place of a program").add_argument
    add("--policy", metavar="URL", help="openpi://HOST:PORT or groot://HOST:PORT")
    add("--mapping", type=values.path, metavar="FILE", help="a TOML file with other keys and settings than DROID's")
    add("--prompt", metavar="TEXT", help="what to send in the place of the task's description")
    add("--latency", type=values.instant, metavar="TIME", help="robot time that each inference takes (0)")
    add("--answer-timeout", type=values.ticks, metavar="TIME", help=f"wall time for one answer ({Policy.patience:g}s)")


def check(args: argparse.Namespace) -> None:
    """Refuses a combination of flags, before anything is started."""
    if args.policy is None:
        for name in ("mapping", "prompt", "latency", "answer_timeout"):
            if getattr(args, name) is not None:
                raise SetupError(f"--{name.replace('_', '-')} needs --policy")
        if not args.command:
            raise SetupError("give the program to run after --, or a server with --policy")
        return
    parse_address(args.policy).key()
    require("policies", "--policy")
    if args.command:
        raise SetupError("give a program or --policy, and not both")
    if args.real_time:
        raise SetupError("--policy runs in robot time, so leave out --real-time; --latency gives inference a time")
    if args.prompt is not None and not (args.prompt.strip() and len(args.prompt) <= _LONGEST_PROMPT):
        raise SetupError(f"--prompt must have 1 to {_LONGEST_PROMPT} characters")
    if max(args.latency or 0, args.answer_timeout or 0) > _LONGEST_WAIT:
        raise SetupError("--latency and --answer-timeout may be 60min at most")


def policy_of(args: argparse.Namespace, server_flags: list[str]) -> Policy:
    """`server_flags` end with those of --server-args, of which only those that describe the rig can act."""
    from franka_sim.cli.server.options import parse_options

    ours = server_flags[: len(server_flags) - len(args.server_args)]
    options, usual = (parse_options(flags, os.environ) for flags in (server_flags, ours))
    if replace(options, rig=usual.rig) != usual or options.rig.desk or options.rig.cold_start:
        raise SetupError(
            "--server-args: a policy's rig has no server, so give only flags of the rig, such as --sensors"
        )
    address = parse_address(args.policy)
    mapping = read_mapping(address.protocol, args.mapping)
    prompt = args.prompt and args.prompt.encode(errors="replace").decode()
    patience = args.answer_timeout / 1000 if args.answer_timeout else Policy.patience
    return Policy(
        address, options.rig, mapping, args.mapping and str(args.mapping), prompt, args.latency or 0, patience
    )


def words_of(policy: Policy, allow_reflexes: bool) -> list[str]:
    """The flags that a run depends on, which results hold as its command. A reflex ends a run unless it is allowed."""
    words = ["--policy", str(policy.address)]
    words += ["--mapping", policy.mapping_file] if policy.mapping_file else []
    words += [f"--prompt={policy.prompt}"] if policy.prompt else []
    words += ["--latency", f"{policy.latency}ms"] if policy.latency else []
    return words + ["--allow-reflexes"] * allow_reflexes

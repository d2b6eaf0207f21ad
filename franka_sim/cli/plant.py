"""franka-sim plant: a rig without sockets, driven by a table or by JSON lines."""

import argparse
import contextlib
import csv
import io
import itertools
import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from franka_sim._util.errors import ReflexError, SetupError
from franka_sim._util.files.outputs import Output
from franka_sim._util.files.table import MOST_LINE
from franka_sim._util.schema import Invalid, parse
from franka_sim.api.requests import Reset, Step
from franka_sim.cli import arm_options, values
from franka_sim.cli.control_csv import read_controls
from franka_sim.world.scene.config import DEFAULT_RIG, ENGINES

if TYPE_CHECKING:
    from franka_sim.server.rig.controls import Controls
    from franka_sim.server.rig.readings import Readings
    from franka_sim.server.rig.rig import SimulatedRig

SUMMARY = "runs a rig without sockets, from a CSV file of controls or from JSON lines"
# The first line of a file that --csv has written.
_HEADER = re.compile(
    r'time(,"?[^,]+\.position"?,[^,]+\.velocity"?,[^,]+\.torque"?)+'
    r'(,[^,]+\.(q?[xyz]|qw|yaw|success|position|velocity)"?)+\n'
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--scene", default=DEFAULT_RIG, metavar="NAME|FILE", help="as for the server (%(default)s)")
    add("--seed", type=values.seed, default=0, metavar="N", help="seeds the layout and the sensors' errors (0)")
    add("--physics", choices=ENGINES, default=ENGINES[0], help="the engine (%(default)s)")
    arm_options.add_arguments(add)
    add("--keyframe", metavar="K", help="where to start (the scene's own start)")
    add("--no-enforce-motion-limits", action="store_true", help="only warn where a robot would raise a reflex")
    add("--allow-incidents", action="store_true", help="only warn of a lifted wheel, a tip or a hard contact")
    mode = parser.add_mutually_exclusive_group(required=True).add_argument
    mode("--csv", type=values.path, metavar="OUT", help="writes the readings here, or to standard output for -")
    mode("--stdio", action="store_true", help="answers each JSON line of controls with one of readings")
    mode("--list", action="store_true", help="prints the names of the controls")
    add(
        "--control", type=values.path, metavar="IN", help="a CSV file with a time column, and a column for each control"
    )
    add("--for", type=values.ticks, dest="ticks", metavar="TIME", help="such as 2s or 500ms (until the last row of IN)")
    add("--every", type=values.ticks, metavar="TIME", help="the time between rows of OUT (1ms)")


def run(args: argparse.Namespace) -> int:
    if not args.csv and (args.control or args.ticks or args.every):
        raise SetupError("--control, --for and --every go with --csv")
    if args.csv and not (args.control or args.ticks):
        raise SetupError("--csv needs --for, --control or both")
    output = None
    if args.csv and str(args.csv) != "-":
        inputs = [path for path in (args.control, Path(args.scene)) if path and path.is_file()]
        output = Output(args.csv, "--csv", _holds_readings, inputs).check()

    from franka_sim.server.rig.controls import Controls
    from franka_sim.server.rig.readings import Readings
    from franka_sim.server.rig.rig import SimulatedRig
    from franka_sim.world.scene.loader import load_scene

    logging.basicConfig(format="%(message)s")
    for compiler in ("franka_sim._util.machine_code", "franka_sim.world.physics.engines"):  # a first start's progress
        logging.getLogger(compiler).setLevel(logging.INFO)
    limits = not args.no_enforce_motion_limits
    config = replace(load_scene(args.scene), seed=args.seed, enforce_motion_limits=limits, physics=args.physics)
    try:
        rig = SimulatedRig(arm_options.apply(args, config), has_clients=False)
    except argparse.ArgumentTypeError as error:
        raise SetupError(str(error)) from None
    controls = Controls(rig, allow_incidents=args.allow_incidents)
    readings = Readings(rig)
    try:
        if args.keyframe is not None:
            rig.reset(keyframe=args.keyframe)
        if args.list:
            print("\n".join(controls.names))
        elif args.stdio:
            _answer_lines(rig, controls, readings, _lines(sys.stdin.buffer), args.keyframe)
        else:
            _run_table(controls, readings, args, output)
    except Invalid as error:
        raise SetupError(f"--{error}") from None
    except ReflexError as error:
        print(f"error: at {readings.take()['time']:.3f} s, {error}", file=sys.stderr)
        return 1
    return 0


def _run_table(controls: "Controls", readings: "Readings", args: argparse.Namespace, output: Output | None) -> None:
    """Runs the table of controls, and writes the readings as CSV, to standard output if there is no other."""
    schedule = read_controls(args.control, controls.full_name, controls.check) if args.control else None
    ticks = args.ticks or (schedule.last_tick if schedule else 0)
    every = args.every or 1
    try:
        with contextlib.ExitStack() as stack:
            out = sys.stdout
            if output:
                out = stack.enter_context(io.TextIOWrapper(stack.enter_context(output.open()), "utf-8", newline=""))
            first = readings.take()
            writer = csv.writer(out, lineterminator="\n")
            # A spreadsheet would run a joint's name that starts like a formula.
            writer.writerows([[f"'{name}" if name[0] in "=+-@\t\r" else name for name in first], first.values()])
            now = 0
            for tick, changes in itertools.chain(schedule or (), [(ticks, {})]):
                while now < min(tick, ticks):
                    until = min(tick, ticks, now - now % every + every)
                    controls.tick(until - now)
                    if (now := until) % every == 0:
                        writer.writerow(readings.take().values())
                if now == ticks:
                    break
                controls.set(changes)
    except OSError as error:
        raise SetupError(f"cannot write {args.csv}: {error.strerror}") from None


def _holds_readings(path: Path) -> bool:
    """Whether a file begins with the columns of `Readings`, and has none that a user has added."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        return bool(_HEADER.fullmatch(file.readline(MOST_LINE)))


def _answer_lines(
    rig: "SimulatedRig", controls: "Controls", readings: "Readings", lines: Iterable[bytes], keyframe: str | None
) -> None:
    """Prints the readings as a JSON line at the start, and again after each line read, even a bad one."""
    print(json.dumps(readings.take()), flush=True)
    for line in lines:
        problem = {}
        try:
            request = _request(line)
            reset = request.pop("reset", None)
            ticks = parse(Step, {"ticks": request.pop("ticks")}).ticks if "ticks" in request else int(reset is None)
            controls.check(request)
            if reset is not None:
                if not isinstance(reset, dict):
                    raise Invalid("reset", 'it takes an object, such as {} or {"seed": 1}')
                asked = parse(Reset, {"keyframe": keyframe} | reset)
                if asked.objects_only:
                    rig.reset_objects(asked.seed, asked.randomize, asked.keyframe, asked.vary)
                else:
                    rig.reset(asked.seed, asked.randomize, asked.home_arms, asked.keyframe, asked.vary)
                    controls.clear()
            controls.set(request)
            controls.tick(ticks)
        except (Invalid, ReflexError) as error:
            problem = {"error": str(error)}
        print(json.dumps(readings.take() | problem), flush=True)


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """The lines that are not blank. Of one that is too long, only enough is kept to refuse it."""
    while line := (part := stream.readline(MOST_LINE + 1)):
        while len(part) > MOST_LINE and not part.endswith(b"\n"):
            part = stream.readline(MOST_LINE + 1)
        if line.strip() or len(line) > MOST_LINE:
            yield line


def _request(line: bytes) -> dict[str, object]:
    if len(line) > MOST_LINE:
        raise Invalid("the line", f"it may have {MOST_LINE:,} bytes at most")
    try:
        request = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise Invalid("the line", f"it is not JSON: {error}") from None
    if not isinstance(request, dict):
        raise Invalid("the line", 'it must be an object, such as {"fr3_joint1": 0.1, "ticks": 10}')
    return request

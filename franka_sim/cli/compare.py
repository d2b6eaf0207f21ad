"""`franka-sim compare`: how far a run is from its replay on the emulator, or from another run."""

import argparse
import logging
import sys
from dataclasses import replace
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim._util.files.outputs import Output, is_signed
from franka_sim.cli import arm_options, calibrate, values

SUMMARY = "replays a capture, a recording or a log on the emulator, and says how far they differ and why"
FILES = ("comparison.json", "comparison.html")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("first", type=values.path, metavar="RUN", help="a capture, a recording or a CSV log")
    add("other", type=values.path, nargs="?", metavar="RUN2", help="a run to compare it with (its replay)")
    add("-o", "--out", type=values.path, required=True, metavar="DIR", help=f"the folder for {' and '.join(FILES)}")
    add(
        "--max-error",
        type=values.number(0, 10),
        metavar="RAD",
        help="exit with 1 above this RMS difference, or if the reflexes differ",
    )
    add("--scene", metavar="NAME|FILE", help="the rig and what stands around it (the run's own)")
    arm_options.add_arguments(add)
    calibrate.add_log_arguments(parser)


def run(args: argparse.Namespace) -> int:
    paths = [args.first, *([args.other] if args.other else [])]
    clients = calibrate.clients_of(args, paths)
    if args.other and args.dynamics:
        raise SetupError("--dynamics is for a replay, and two runs are compared as they are; give one run")
    outputs = [Output(args.out / name, "--out", is_signed, paths) for name in FILES]
    for output in outputs if args.out.is_dir() else ():
        output.check()
    from franka_sim.apps.comparison import bench, compare, page, report
    from franka_sim.apps.comparison.sources import open_source
    from franka_sim.world.scene.dynamics import read_dynamics
    from franka_sim.world.scene.loader import load_scene

    scene = load_scene(args.scene) if args.scene else None
    sources = [open_source(path, clients[path], not args.other) for path in paths]
    benches = []
    for source in sources:
        try:
            config = arm_options.apply(args, bench.rig_of(source, scene, args.robot))
        except argparse.ArgumentTypeError as error:
            raise SetupError(str(error)) from None
        if not (config.robot or source.run.world or scene) and config.dynamics:
            config = replace(config, robot=read_dynamics(next(iter(config.dynamics.values()))).robot)
        if args.gravity is not None and len(config.preset.robots) > 1:
            raise SetupError("--gravity is for a rig of one arm, and this has more; give their mounting in --scene")
        own = bench.Bench(config, bench.roles_of(source, config, args.role), gravity=args.gravity)
        benches.append(bench.with_end_effector(own, source, args.end_effector))
    _make_folder(args.out)
    for output in outputs:
        output.check()
    logging.disable(logging.WARNING)  # the replay's reflexes are in the report
    try:
        if args.other:
            result = compare.against_run(sources, benches)
        else:
            result = compare.against_emulator(sources[0], benches[0])
    finally:
        logging.disable(logging.NOTSET)
    found = report.report_of(result)
    for output, text in zip(outputs, (report.as_json(found), page.as_page(result, found)), strict=True):
        output.write(text)
    causes = [f"{each['role']}: {each['message']}" for each in found["causes"]]
    lines = [*found["summary"], *found["mismatches"], *causes, *(f"note: {each}" for each in found["notes"])]
    print(*lines, f"wrote {outputs[0].path} and {outputs[1].path}", sep="\n")
    failures = report.failures(found, args.max_error) if args.max_error is not None else []
    for failure in failures:
        print(f"failed: {failure}", file=sys.stderr)
    return int(bool(failures))


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        why = "it is a file" if folder.is_file() else error.strerror
        raise SetupError(f"--out: cannot make the folder {folder}: {why}") from None

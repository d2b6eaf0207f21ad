"""`franka-sim calibrate`: fits an arm's dynamics to logs of its motions, and writes a dynamics file."""

import argparse
import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim._util.files.outputs import Output, Picture
from franka_sim._util.rigid import Inertial
from franka_sim._util.schema import Invalid, one_of
from franka_sim.cli import values
from franka_sim.world.scene.config import ROBOTS

SUMMARY = "fits an arm's friction, inertia and delays to your own logs, for --dynamics"
_FREE_OF_LOAD = {"stiffness", "tracking_lag"}  # the figures that a wrong load leaves as they are
_T = TypeVar("_T")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", nargs="+", type=values.path, metavar="LOG", help="a CSV file, also as .gz, or a recording as .mcap")
    add("-o", "--out", type=values.path, required=True, metavar="FILE.toml", help="the new dynamics file")
    add("--plot", type=values.path, metavar="PNG", help="real against emulated (FILE, ending in .png)")
    add("--robot", choices=ROBOTS, help="the arm that made the CSV files (that of --start, or fr3)")
    add("--role", help="which arm of a recording")
    add("--end-effector", type=_end_effector, metavar="hand|none|KG,X,Y,Z", help="on the flange (weighed by tau_J)")
    add("--start", type=values.path, metavar="FILE", help="the dynamics file to start from (the shipped one)")
    add("--only", metavar="NAME,...", help="fit these figures, and keep the others")
    add("--no-hold-out", action="store_true", help="fit on all rows, and so leave none to check the result on")
    add = parser.add_argument_group("what the client did; each is for all logs, or as LOG=... for one").add_argument
    for flag, kind, text in (
        ("--joint-impedance", "K", "the stiffness that it set, for a log without torques (the robot's own)"),
        ("--kp", "K", "with --kd, in place of logged torques: it sent kp (q_d - q) - kd dq"),
        ("--kd", "D", "one value, or seven"),
        ("--coriolis", "on|off", "whether it added the Coriolis torque to that (off)"),
        ("--low-pass", "HZ", "libfranka's filter, which came after tau_cmd, q_desired or that PD; 1000 is off (100)"),
    ):
        add(flag, action="append", default=[], metavar=f"[LOG=]{kind}", help=text)


def run(args: argparse.Namespace) -> int:
    require("calibrate", "calibrate")
    read = [*args.logs, *([args.start] if args.start else [])]
    out = Output(args.out, "--out", inputs=read).check()  # before the fit, which takes a while
    picture = Picture(args.plot or args.out.with_suffix(".png"), "--plot", "calibration", [*read, args.out])
    from franka_sim.apps.calibration import result
    from franka_sim.apps.calibration.fit import PARAMETERS, fit
    from franka_sim.apps.calibration.inputs import Inputs
    from franka_sim.apps.calibration.replay import Client
    from franka_sim.world.scene.dynamics import read_dynamics, shipped_dynamics

    logging.basicConfig(format="%(message)s")
    logging.getLogger("franka_sim").setLevel(logging.INFO)
    names = [name.strip() for name in args.only.split(",")] if args.only is not None else ["stiffness", *PARAMETERS]
    try:
        for name in names:
            one_of("--only", name, ["stiffness", *PARAMETERS])
    except Invalid as error:
        raise SetupError(str(error)) from None
    clients = {}
    for path in args.logs:
        clients[path] = client = Client(
            _for_log("--low-pass", args, path, values.number(1, 1000)) or Client.low_pass,
            _for_log("--joint-impedance", args, path, values.per_joint(0, 14250, "Nm/rad")),
            _for_log("--kp", args, path, values.per_joint(0, 14250, "Nm/rad")),
            _for_log("--kd", args, path, values.per_joint(0, 1000, "Nm s/rad")),
            bool(_for_log("--coriolis", args, path, values.switch)),
        )
        if bool(client.kp) != bool(client.kd) or (client.coriolis and not client.kp):
            raise SetupError(f"{path}: --kp and --kd go together, and --coriolis needs them")

    given = read_dynamics(args.start) if args.start else None
    inputs = Inputs(list(clients), args.robot or (given.robot if given else None), args.role)
    start = given or shipped_dynamics(inputs.family)
    if start.robot != inputs.family:
        raise SetupError(f"--start {args.start} is for robot {start.robot}, and the logs are of {inputs.family}")
    needs_load = not _FREE_OF_LOAD.issuperset(names)
    replays = inputs.replays(clients, args.end_effector, not args.no_hold_out, start, needs_load)
    measured = inputs.measure_stiffness(start) if "stiffness" in names else start
    fitted = fit(replays, measured, names)
    dynamics = result.with_sources(fitted, measured, [path.name for path in clients])
    print("\n".join([*inputs.loads, "", *result.report(replays, start, fitted)]))
    if "stiffness" in names:
        how = "kept, as it needs theta and tau_J" if measured is start else dynamics.sources["stiffness"]
        print(f"\nstiffness: {how}")
    text = result.as_toml(dynamics)
    try:
        out.write(text)
    except SetupError:
        print(f"\nthe dynamics file that could not be written:\n\n{text}")
        raise
    print(f"\nwrote {args.out}; load it with --dynamics")
    result.draw(replays, dynamics, picture)
    print(f"wrote {picture.path}")
    return 0


def _for_log(flag: str, args: argparse.Namespace, path: Path, parse: Callable[[str], _T]) -> _T | None:
    """The flag's value for this log: its own, or else the common one."""
    found: dict[bool, _T] = {}
    for entry in getattr(args, flag[2:].replace("-", "_")):
        name, _, text = entry.rpartition("=")
        meant = [each for each in args.logs if not name or name == each.name or values.path(name) == each]
        if not meant:
            raise SetupError(f"{flag} {entry}: {name} is none of the logs")
        try:
            found |= {bool(name): parse(text)} if path in meant else {}
        except argparse.ArgumentTypeError as error:
            raise SetupError(f"{flag}: {error}") from None
    return found.get(True, found.get(False))


def _end_effector(text: str) -> Inertial | str:
    if text in ("hand", "none"):
        return text
    with contextlib.suppress(argparse.ArgumentTypeError):
        mass, *centre = values.numbers(text)
        if len(centre) == 3 and 0 < mass <= 10 and max(map(abs, centre)) <= 2:
            return Inertial(mass, np.array(centre))
    example = "1.2,0,0,0.05"
    raise argparse.ArgumentTypeError(f"{text!r} is not hand, none, or up to 10 kg and its centre in m, as {example}")

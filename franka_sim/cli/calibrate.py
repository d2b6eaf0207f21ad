"""`franka-sim calibrate`: fits a rig's figures to runs of it, and writes dynamics files and a scene."""

import argparse
import contextlib
import functools
import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim._util.rigid import Inertial
from franka_sim._util.schema import Invalid, one_of
from franka_sim.apps.calibration.client import Client
from franka_sim.cli import values
from franka_sim.world.scene.config import ROBOTS

SUMMARY = "fits arms, hands and the base to your own runs, for --dynamics and --scene"
_T = TypeVar("_T")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", nargs="+", type=values.path, metavar="LOG", help="a capture, a recording, or a CSV file, also as .gz")
    add("-o", "--out", type=values.path, required=True, metavar="FILE.toml", help="the new dynamics file")
    add("--plot", type=values.path, metavar="PNG", help="the plot of real against emulated motion (FILE.png)")
    add("--scene", metavar="NAME|FILE", help="the rig, which the new FILE.scene.toml builds on (the run's own)")
    add("--start", type=values.path, metavar="FILE", help="the dynamics file to start from (the shipped one)")
    add("--only", metavar="NAME,...", help="fit only these keys of the dynamics file, or hand or base")
    add("--no-hold-out", action="store_true", help="fit on all rows, and so leave none to check the result on")
    add_log_arguments(parser)


def add_log_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that say what a log leaves open."""
    add = parser.add_argument
    add("--robot", choices=ROBOTS, help="the arm that made the captures and CSV files (a capture's own, or fr3)")
    add("--role", help="use only this robot of the run, or say which of the scene's arms made a run of one arm")
    load = "the load on the flange, in kg and with its centre in m in the flange's frame (estimated from tau_J)"
    add("--end-effector", type=_end_effector, metavar="hand|none|KG,X,Y,Z", help=load)
    add("--gravity", type=_gravity, metavar="X,Y,Z", help="in a tilted arm's base frame, in m/s^2 (the run's own)")
    add = parser.add_argument_group("what the client did; each is for all logs, or as LOG=... for one").add_argument
    for flag, kind, text in (
        ("--joint-impedance", "K", "the stiffness that it set, for a log without torques (the run's, or the default)"),
        ("--cartesian-impedance", "K", "the six stiffnesses that it set; a CSV log is then taken to use them"),
        ("--kp", "K", "its PD gain: replay the law kp (q_d - q) - kd dq in place of logged torques; needs --kd"),
        ("--kd", "D", "the damping of that law; like --kp, one value or seven"),
        ("--coriolis", "on|off", "whether it added the Coriolis torque to that (off)"),
        ("--low-pass", "HZ", "libfranka's filter, which came after tau_cmd, q_desired or that PD; 1000 is off (100)"),
    ):
        add(flag, action="append", default=[], metavar=f"[LOG=]{kind}", help=text)


def clients_of(args: argparse.Namespace, paths: Sequence[Path]) -> dict[Path, Client]:
    """What those flags say of each log's client."""
    clients = {}
    for path in paths:
        given = functools.partial(_for_log, args, paths, path)
        clients[path] = client = Client(
            given("--low-pass", values.number(1, 1000)) or Client.low_pass,
            given("--joint-impedance", values.per_joint(0, 14250, "Nm/rad")),
            given("--kp", values.per_joint(0, 14250, "Nm/rad")),
            given("--kd", values.per_joint(0, 1000, "Nm s/rad")),
            bool(given("--coriolis", values.switch)),
            given("--cartesian-impedance", _cartesian_stiffness),
        )
        if bool(client.kp) != bool(client.kd) or (client.coriolis and not client.kp):
            raise SetupError(f"{path}: --kp and --kd go together, and --coriolis needs them")
    return clients


def run(args: argparse.Namespace) -> int:
    require("calibrate", "calibrate")
    from franka_sim.apps.calibration.job import FIGURES, Job, calibrate
    from franka_sim.apps.calibration.site import Hints
    from franka_sim.world.scene.loader import load_scene

    logging.basicConfig(format="%(message)s")
    logging.getLogger("franka_sim").setLevel(logging.INFO)
    names = [name.strip() for name in args.only.split(",")] if args.only is not None else FIGURES
    try:
        for name in names:
            one_of("--only", name, FIGURES)
    except Invalid as error:
        raise SetupError(str(error)) from None
    clients = clients_of(args, args.logs)
    hints = Hints(args.robot, load_scene(args.scene) if args.scene else None, args.gravity)
    hold_out = not args.no_hold_out
    calibrate(Job(clients, hints, args.role, args.end_effector, args.start, names, hold_out, args.out, args.plot))
    return 0


def _for_log(
    args: argparse.Namespace, paths: Sequence[Path], path: Path, flag: str, parse: Callable[[str], _T]
) -> _T | None:
    """The flag's value for this log: its own, or else the common one."""
    found: dict[bool, _T] = {}
    for entry in getattr(args, flag[2:].replace("-", "_")):
        name, _, text = entry.rpartition("=")
        meant = [each for each in paths if not name or name == each.name or values.path(name) == each]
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


def _gravity(text: str) -> NDArray[np.float64]:
    gravity = np.array(values.numbers(text))
    if len(gravity) != 3 or not 9.7 <= math.hypot(*gravity) <= 9.9:
        raise argparse.ArgumentTypeError(f"{text!r} is not three numbers with a length of 9.81; upright is 0,0,-9.81")
    return gravity


def _cartesian_stiffness(text: str) -> list[float]:
    given = values.numbers(text)
    if len(given) != 6 or not (all(10 <= k <= 3000 for k in given[:3]) and all(1 <= k <= 300 for k in given[3:])):
        raise argparse.ArgumentTypeError(f"{text!r} is not three values of 10 to 3000 N/m and three of 1 to 300 Nm/rad")
    return given

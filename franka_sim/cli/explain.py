"""`franka-sim explain`: says why a robot stopped, from libfranka's log or from a flight recording."""

import argparse
import logging
import math
from collections.abc import Callable

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim._util.files.outputs import Picture
from franka_sim.cli import values
from franka_sim.robot.fci.versions import LAST_PANDA, LATEST, LIBFRANKA
from franka_sim.world.scene.config import ROBOTS, RigConfig

SUMMARY = "says why a real robot stopped, from the log of its ControlException"
_FOR_LOGS = ("robot", "protocol", "torque_thresholds", "force_thresholds")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=values.path, metavar="LOG", help="a CSV file from franka::logToCSV, or a recording as .mcap")
    add("--robot", choices=ROBOTS, help="the arm that made the log (fr3, or panda under its protocols and old headers)")
    add("--protocol", type=values.protocol, metavar="N", help="4 to 10 (the robot's latest)")
    add("--torque-thresholds", type=_thresholds(7), metavar="NM", help="the program's upper ones: one value, or seven")
    add("--force-thresholds", type=_thresholds(6), metavar="N", help="likewise: one value, or six")
    add("--plot", nargs="?", const=True, type=values.path, metavar="PNG", help="draw it (LOG, ending in .png)")


def run(args: argparse.Namespace) -> int:
    is_recording, picture = args.file.suffix.lower() == ".mcap", None
    if args.plot:
        require("plot", "--plot")
        path = args.file.with_suffix(".png") if args.plot is True else args.plot
        picture = Picture(path, "--plot", "recording" if is_recording else "log", [args.file])
    (_explain_recording if is_recording else _explain_log)(args, picture)
    if picture:
        print(picture.path)
    return 0


def _explain_log(args: argparse.Namespace, picture: Picture | None) -> None:
    from franka_sim._util.jit import compile_kernels
    from franka_sim.apps.postmortem.diagnosis import diagnose
    from franka_sim.apps.postmortem.log import read_log
    from franka_sim.apps.postmortem.quantities import Kinematics
    from franka_sim.apps.postmortem.report import report
    from franka_sim.apps.postmortem.trial import Trial
    from franka_sim.server.rig.builder import arm_model
    from franka_sim.world.scene.describe import describe
    from franka_sim.world.scene.dynamics import shipped_dynamics

    logging.basicConfig(format="%(message)s")
    logging.getLogger("franka_sim._util.jit").setLevel(logging.INFO)  # a first start's progress
    log = read_log(args.file)
    robot = args.robot or ("panda" if log.is_panda or (args.protocol or LATEST) <= LAST_PANDA else "fr3")
    protocol = args.protocol or (LAST_PANDA if robot == "panda" else LATEST)
    if robot != "panda" and protocol <= LAST_PANDA:
        raise SetupError(f"--protocol {protocol} is the Panda's, and no {robot} speaks it; leave out one of the flags")
    description = describe(RigConfig(robot=robot))
    ((role, arm),) = description.arms.items()
    model = arm_model(description, role, shipped_dynamics(arm.family), ideal_sensors=True)
    compile_kernels()
    thresholds = np.array([*(args.torque_thresholds or [math.nan] * 7), *(args.force_thresholds or [math.nan] * 6)])
    trial = Trial(log, Kinematics(model, log), protocol, thresholds)
    diagnosis = diagnose(trial)
    print(f"{args.file.name}, by the rules of --robot {robot} --protocol {protocol} (libfranka {LIBFRANKA[protocol]})")
    print(*report(trial, diagnosis), sep="\n")
    if picture:
        from franka_sim.apps.postmortem.plot import draw

        draw(trial, diagnosis, args.file.name, picture)


def _explain_recording(args: argparse.Namespace, picture: Picture | None) -> None:
    """The emulator has judged these commands at full precision, so its events have the answer."""
    from franka_sim.apps.recording.flight.reader import Flight

    if given := [name for name in _FOR_LOGS if getattr(args, name)]:
        raise SetupError(f"--{given[0].replace('_', '-')} is for CSV logs; a recording holds its own")
    flight = Flight(args.file, warn=False)
    for _, event in flight.events:
        if event["kind"] in ("reflex", "limit_warning", "rejected", "motion_ended"):
            print(f"{event['role']} at {flight.stamp(event)}: {event['kind']}: {event['message']}")
    if flight.losses:
        print("This recording is not whole:", *flight.losses, sep="\n    ")
    where = "what is left of this recording" if flight.losses else "this recording"
    print(f"reflexes in {where}: {len(flight.reflexes)}; dropped samples and events: {flight.dropped}")
    if picture:
        from franka_sim.apps.recording.flight.plot import draw

        draw(flight, args.file.name, picture)


def _thresholds(count: int) -> Callable[[str], list[float]]:
    def parse(text: str) -> list[float]:
        if len(found := values.numbers(text)) not in (1, count) or min(found) <= 0:
            raise argparse.ArgumentTypeError(f"{text!r} must be one number or {count}, each above 0")
        return found * (count // len(found))

    return parse

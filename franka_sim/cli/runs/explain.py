"""`franka-sim explain`: says why a robot stopped, from libfranka's log, a capture or a flight recording."""

import argparse
import logging
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim._util.files.outputs import Picture
from franka_sim.api.variations import describe as describe_values
from franka_sim.cli import values
from franka_sim.cli.runs.replay import add_scene, open_explained
from franka_sim.robot.fci.enums import Command
from franka_sim.robot.fci.framing import Request
from franka_sim.robot.fci.versions import LAST_PANDA, LATEST, LIBFRANKA
from franka_sim.world.scene.config import ROBOTS, RigConfig

if TYPE_CHECKING:
    from franka_sim.apps.recording.run import Run

SUMMARY = "says why a real robot stopped, from a capture or the log of its ControlException"
_FOR_LOGS = ("robot", "protocol", "torque_thresholds", "force_thresholds")
_TOLD = ("reflex", "incident", "limit_warning", "rejected", "motion_ended")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=values.path, metavar="LOG", help="a CSV file from franka::logToCSV, a capture, or a recording")
    add("--robot", choices=ROBOTS, help="the arm that made the log (fr3, or panda under its protocols and old headers)")
    add("--protocol", type=values.protocol, metavar="N", help="4 to 10 (the robot's latest)")
    add("--torque-thresholds", type=_thresholds(7), metavar="NM", help="the program's upper ones: one value, or seven")
    add("--force-thresholds", type=_thresholds(6), metavar="N", help="the program's upper ones: one value, or six")
    add_scene(parser)
    add("--plot", nargs="?", const=True, type=values.path, metavar="PNG", help="draw it (LOG, ending in .png)")


def run(args: argparse.Namespace) -> int:
    from franka_sim.apps.postmortem.log import WANTED
    from franka_sim.apps.recording.capture.magic import is_capture
    from franka_sim.apps.recording.readers import is_recording

    logging.basicConfig(format="%(message)s")
    picture = None
    if args.plot:
        require("plot", "--plot")
        path = args.file.with_suffix(".png") if args.plot is True else args.plot
        kind = "recording" if is_recording(args.file) or is_capture(args.file) else "log"
        picture = Picture(path, "--plot", kind, [args.file])
    recorded = open_explained(args, WANTED, warn=False)
    (_tell_events if recorded.has_events else _judge_commands)(recorded, args, picture)
    if picture:
        print(picture.path)
    return 0


def _judge_commands(recorded: "Run", args: argparse.Namespace, picture: Picture | None) -> None:
    """Runs the commands of a log through the firmware's rules."""
    from franka_sim._util.jit import compile_kernels
    from franka_sim.apps.postmortem.diagnosis import diagnose
    from franka_sim.apps.postmortem.log import ExceptionLog
    from franka_sim.apps.postmortem.quantities import Kinematics
    from franka_sim.apps.postmortem.report import report
    from franka_sim.apps.postmortem.trial import Trial
    from franka_sim.server.rig.builder import arm_model
    from franka_sim.world.scene.describe import describe
    from franka_sim.world.scene.dynamics import shipped_dynamics

    logging.getLogger("franka_sim._util.machine_code").setLevel(logging.INFO)  # a first start's progress
    ((logged, held),) = recorded.robots.items()
    log = ExceptionLog.of(recorded, logged)
    robot = args.robot or held.model or ("panda" if (args.protocol or LATEST) <= LAST_PANDA else "fr3")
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


def _tell_events(recorded: "Run", args: argparse.Namespace, picture: Picture | None) -> None:
    """A recording's events have the answer, and so have a capture's once its reflexes are explained."""
    kind = "capture" if recorded.capture else "recording"
    if given := [name for name in _FOR_LOGS if getattr(args, name)]:
        raise SetupError(f"--{given[0].replace('_', '-')} is for CSV logs; a {kind} holds its own")
    for role, robot in recorded.robots.items() if recorded.capture else ():
        address = recorded.capture and recorded.capture.addresses[role]
        print(f"{role} at {address}, by the rules of {robot.model or 'the base'} and protocol {robot.protocol}")
    lines = [*_failed_grips(recorded)]
    varied: dict[str, float] = {}
    for at, event in recorded.events:
        if event["kind"] == "reset" and varied != (varied := event.get("varied", {})):
            print(
                f"from the reset at {recorded.timeline.stamp_of(event)}: {describe_values(varied) or 'no variations'}"
            )
        if event["kind"] != "dropped" and (event["kind"] in _TOLD or (recorded.capture and event["kind"] == "fault")):
            when = recorded.timeline.stamp(at) if recorded.capture else recorded.timeline.stamp_of(event)
            lines.append((at, f"{event['role']} at {when}: {event['kind']}: {event['message']}"))
    for _, line in sorted(lines, key=lambda each: each[0]) if recorded.capture else lines:
        print(line)
    if recorded.capture:
        from franka_sim.apps.postmortem.network import network_report

        for line in network_report(recorded):
            print(line)
    if recorded.losses:
        print(f"This {kind} is not whole:", *recorded.losses, sep="\n    ")
    where = f"what is left of this {kind}" if recorded.losses else f"this {kind}"
    if recorded.incidents:
        print(f"incidents in {where}: {len(recorded.incidents)}")
    dropped = "" if recorded.capture else f"; dropped samples and events: {recorded.dropped}"
    print(f"reflexes in {where}: {len(recorded.reflexes)}{dropped}")
    if picture:
        from franka_sim.apps.recording.plot import draw

        draw(recorded, args.file.name, picture)


def _failed_grips(recorded: "Run") -> Iterator[tuple[int, str]]:
    """The commands that a captured gripper has not carried out, each after its tick."""
    for call in recorded.capture.calls if recorded.capture else ():
        if not isinstance(call.command, Command) and call.ended is not None and call.status != "Success":
            asked = call.command.name if call.fields is None else Request(call.command, 0, call.fields)
            yield call.ended, f"{call.role} at {recorded.timeline.stamp(call.ended)}: {asked} ended with {call.status}"


def _thresholds(count: int) -> Callable[[str], list[float]]:
    def parse(text: str) -> list[float]:
        if len(found := values.numbers(text)) not in (1, count) or min(found) <= 0:
            raise argparse.ArgumentTypeError(f"{text!r} must be one number or {count}, each above 0")
        return found * (count // len(found))

    return parse

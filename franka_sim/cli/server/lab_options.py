"""The flags for ROS 2, the mirror and VR."""

import argparse
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from franka_sim.apps.ros import station
from franka_sim.apps.ros.discovery import asks_for_other_machines
from franka_sim.cli import values

log = logging.getLogger(__name__)

VR_PORT = 8444
_RATES = {"clock": 200, "joint_states": 100, "tf": 30, "odom": 50, "imu": 100, "lidars": 34, "cameras": 15}  # Hz
_STATION_RATES = {"spine": 50, "battery": 1}
_RATES |= _STATION_RATES


@dataclass(frozen=True)
class LabOptions:
    """The fields of the ROS bridge's and the mirror's setups, and the VR page's address. Each is None if it is off."""

    ros: dict[str, Any] | None
    mirror: dict[str, Any] | None
    vr: tuple[str, int] | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the lab").add_argument
    add("--ros2", action="store_true", help="publish ROS 2 topics, and take joint targets and cmd_vel")
    add("--ros2-namespace", type=_namespace, metavar="NS", help="for every topic but /clock")
    add("--ros2-rate", type=_rate, action="append", default=[], metavar="NAME=HZ", help=f"for {', '.join(_RATES)}")
    add(
        "--ros2-station-topics",
        action="store_true",
        help="also use a real duo's topics for its cameras, base and spine",
    )
    add("--ros2-network", action="store_true", help="let ROS reach other machines, for --ros2 and --mirror ros2")
    add("--mirror", metavar="SOURCE", help="follow ros2[:TOPIC], fci:[ROLE=]HOST[,...] or a recording")
    add("--mirror-mode", choices=["kinematic", "physics"], help="write the positions (the default), or servo to them")
    add("--mirror-map", type=values.path, metavar="TOML", help="other names, scales and offsets for its joints")
    add("--vr", action="store_true", help="serve the WebXR page; without --api-token its link changes at each start")
    add("--vr-host", type=values.host, metavar="HOST", help="its address (127.0.0.1)")
    add("--vr-port", type=values.port, metavar="PORT", help=f"its port ({VR_PORT})")


def lab_options(args: argparse.Namespace, block: str, hosts: list[str], environment: Mapping[str, str]) -> LabOptions:
    families = {"ros2": ("namespace", "rate", "station_topics"), "mirror": ("mode", "map"), "vr": ("host", "port")}
    for flag, parts in families.items():
        if not getattr(args, flag) and any(getattr(args, f"{flag}_{part}") for part in parts):
            raise argparse.ArgumentTypeError(f"the --{flag}-... flags need --{flag}")
    if not args.ros2_station_topics and (idle := _STATION_RATES.keys() & dict(args.ros2_rate)):
        raise argparse.ArgumentTypeError(f"--ros2-rate {min(idle)} needs --ros2-station-topics")
    uses_ros = args.ros2 or (args.mirror or "").partition(":")[0] == "ros2"
    if args.ros2_network and not uses_ros:
        raise argparse.ArgumentTypeError("--ros2-network needs --ros2 or --mirror ros2")
    if uses_ros and not args.ros2_network and asks_for_other_machines(environment):
        log.warning("ROS stays on this machine, whatever its variables say; --ros2-network lets other machines in")
    if args.vr and args.no_api:
        raise argparse.ArgumentTypeError("--vr needs the control API, which starts teleoperation")
    if args.mirror_map and not args.mirror_map.is_file():
        raise argparse.ArgumentTypeError(f"--mirror-map: there is no file {args.mirror_map}")
    namespace = args.ros2_namespace or ""
    if args.ros2_station_topics and {f"{namespace}/odom", f"{namespace}/joint_states"} & station.NAMES:
        raise argparse.ArgumentTypeError(f"--ros2-station-topics has topics in {namespace}; choose another namespace")
    mirror = {
        "source": args.mirror,
        "mode": args.mirror_mode or "kinematic",
        "table": args.mirror_map and str(args.mirror_map),
        "own": [*(hosts if args.port == 1337 else []), *([f"{namespace}/joint_states"] if args.ros2 else [])],
    }
    ros = {"namespace": namespace, "rates": _RATES | dict(args.ros2_rate), "station": args.ros2_station_topics}
    reach = {"network": args.ros2_network}
    vr = (args.vr_host or f"{block}.1", args.vr_port or VR_PORT) if args.vr else None
    return LabOptions(ros | reach if args.ros2 else None, mirror | reach if args.mirror else None, vr)


def _namespace(text: str) -> str:
    parts = [part for part in text.strip().split("/") if part]
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", part) for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not a ROS name: letters, digits and underscores between slashes")
    return "".join(f"/{part}" for part in parts)


def _rate(text: str) -> tuple[str, float]:
    name, _, rate = (part.strip() for part in text.partition("="))
    if name not in _RATES:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(_RATES)}")
    return name, values.number(1 if name == "clock" else 0, 200)(rate)

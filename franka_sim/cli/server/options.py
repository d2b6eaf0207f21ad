"""What the flags and environment variables of run-franka-sim-server ask for."""

import argparse
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from franka_sim._util.files.volumes import check_lasting
from franka_sim.api import requests
from franka_sim.cli import arm_options, values
from franka_sim.cli.server import flags, lab_options
from franka_sim.robot.description.end_effectors.tool import NO_TOOL
from franka_sim.robot.tools.kinds import KINDS
from franka_sim.world.scene.cell import FIRST_HOST
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.scene.presets import DEFAULT, Preset

log = logging.getLogger(__name__)

DESK_LOGIN = ("admin", "admin")
_USUAL_BLOCK = "127.0.0"
_T = TypeVar("_T")


@dataclass(frozen=True)
class Options:
    """The checked settings of one server: its rig, its addresses and the services that it starts."""

    rig: RigConfig
    hosts: Mapping[str, str]
    port: int
    serve_hands: bool
    serial_links: Mapping[str, Path]
    """The paths of --robotiq-port by role. An empty role stands for the only arm that has a Robotiq."""
    rate: float
    spine_hosts: Sequence[str]
    """The addresses of the spine's API, or none without --spine."""
    spine_port: int
    spine_cert: Path | None
    spine_key: Path | None
    protocol: int | None
    desk_port: int
    desk_login: Sequence[str]
    lockstep: bool
    together: Sequence[str]
    api: tuple[str, int] | None
    token: str | None
    web: tuple[str, int] | None
    window: bool
    record: Path | None
    spool: list[Path] | None
    datasets: Path
    lab: lab_options.LabOptions


def parse_options(argv: Sequence[str], environment: Mapping[str, str]) -> Options:
    """Reads the flags and the environment variables. It exits with status 2 on a bad flag or combination."""
    parser = flags.build_parser()
    # The space keeps argparse from taking "-0.1,0.2,..." for a flag.
    args = parser.parse_args([f" {word}" if re.match(r"-[\d.].*,", word) else word for word in argv])
    try:
        return _options(args, environment)
    except argparse.ArgumentTypeError as error:
        parser.error(str(error))


def _options(args: argparse.Namespace, environment: Mapping[str, str]) -> Options:
    def setting(flag: _T | None, variable: str, parse: Callable[[str], _T]) -> _T | None:
        if flag is None and environment.get(variable, "").strip():
            try:
                return parse(environment[variable].strip())
            except argparse.ArgumentTypeError as error:
                log.warning("ignoring %s: %s", variable, error)
        return flag

    scene = load_scene(args.scene or next(iter(flags.asked_presets(args)), DEFAULT).name)
    if args.camera_quality:
        scene = replace(scene, scene=replace(scene.scene, camera_quality=args.camera_quality))
    preset = scene.preset
    scene = arm_options.apply(args, flags.with_short_tool_flags(args, scene))
    flags.check_combinations(args, scene)
    block = args.address_block or _USUAL_BLOCK
    hosts = _hosts(preset, block, [f"{preset.arms[0]}={args.host}", *args.bind] if args.host else args.bind)
    limits = setting(args.enforce_motion_limits, "FRANKA_SIM_ENFORCE_MOTION_LIMITS", values.switch)
    scale = setting(args.joint_discontinuity_scale, "FRANKA_SIM_JOINT_DISCONTINUITY_SCALE", flags.SCALE)
    rig = replace(
        scene,
        scene_urdf=args.scene_urdf or scene.scene_urdf or _frankas_own(args.mesh_root, scene, args.robot),
        mesh_roots=[*reversed(args.mesh_root), *scene.mesh_roots],  # the last flag wins, as with any other
        initial_q=_initial_q(preset, args.initial_q),
        gripper_object_width=setting(args.gripper_object_width, "FRANKA_SIM_GRIPPER_OBJECT_WIDTH", flags.OBJECT_WIDTH),
        joint_damping=setting(None, "FR3_JOINT_DAMPING", values.damping),
        enforce_motion_limits=limits is not False,
        enforce_comm_constraints=setting(
            args.enforce_comm_constraints, "FRANKA_SIM_ENFORCE_COMM_CONSTRAINTS", values.switch
        ),
        joint_discontinuity_scale=scale or 1.0,
        robot=args.robot,
        robot_model_urdf=args.urdf,
        desk=args.desk,
        cold_start=args.cold_start,
        seed=args.seed,
        physics=args.physics,
    )
    if args.lockstep and rig.enforce_comm_constraints and not args.enforce_comm_constraints:
        log.warning("ignoring FRANKA_SIM_ENFORCE_COMM_CONSTRAINTS: lockstep has no deadline")
        rig = replace(rig, enforce_comm_constraints=None)
    spine_host = args.spine_host or _moved(flags.SPINE_HOST, block)
    spine_hosts = [spine_host, hosts[preset.base]] if args.spine and preset.base else []
    links = values.by_optional_role("--robotiq-port", args.robotiq_port, preset.arms)
    if args.dataset_dir:
        check_lasting(args.dataset_dir, "--dataset-dir")
    return Options(
        rig=rig,
        hosts=hosts,
        port=args.port,
        serve_hands=not args.no_gripper,
        serial_links={role: values.path(path) for role, path in links.items()},
        rate=args.rate or 1.0,
        spine_hosts=["0.0.0.0"] if "0.0.0.0" in spine_hosts else list(dict.fromkeys(spine_hosts)),
        spine_port=args.spine_port or flags.SPINE_PORT,
        spine_cert=args.spine_cert,
        spine_key=args.spine_key,
        protocol=args.protocol,
        desk_port=args.desk_port or 443,
        desk_login=args.desk_login or DESK_LOGIN,
        lockstep=args.lockstep,
        together=_together(args.start_together, list(hosts)),
        api=None if args.no_api else (args.api_host or f"{block}.1", args.api_port or requests.PORT),
        token=setting(args.api_token, "FRANKA_SIM_API_TOKEN", values.token),
        web=(args.web_host or f"{block}.1", args.web_port or flags.WEB_PORT) if args.web else None,
        window=args.vis,
        record=args.record,
        spool=args.spool,
        datasets=args.dataset_dir or Path("datasets"),
        lab=lab_options.lab_options(args, block, list(hosts.values()), environment),
    )


def _frankas_own(roots: Sequence[Path], scene: RigConfig, robot: str | None) -> Path | None:
    """The description that --mesh-root asks for, unless it is there for the packages of a user's own tool."""
    preset = scene.preset
    is_for_tool = any(tool not in (*KINDS, NO_TOOL) for tool in scene.tools.values())
    with_robots = [root for root in roots if (root / "robots").is_dir()]
    if not roots or (is_for_tool and not (with_robots and preset.franka_description)):
        return None
    package = (with_robots or roots)[-1]
    if not (name := preset.franka_description):
        raise argparse.ArgumentTypeError(f"--mesh-root: franka_description has no rig {preset.name}; add --scene-urdf")
    if robot and len(preset.robots) > 1:
        raise argparse.ArgumentTypeError("on a duo, Franka's description chooses the arms; leave out --robot")
    name = "fer" if robot == "panda" else robot or name
    if not (path := package / "robots" / name / f"{name}.urdf.xacro").is_file():
        raise argparse.ArgumentTypeError(
            f"--mesh-root: there is no {path}; give franka_description, or add --scene-urdf"
        )
    return path


def _moved(host: str, block: str) -> str:
    return block + host.removeprefix(_USUAL_BLOCK)


def _together(named: Sequence[str] | None, roles: list[str]) -> list[str]:
    together = [role.strip() for entry in named or () for role in entry.split(",") if role.strip()]
    if unknown := [role for role in together if role not in roles]:
        raise argparse.ArgumentTypeError(f"--start-together: {unknown[0]} is not one of {', '.join(roles)}")
    return roles if named == [] else together


def _hosts(preset: Preset, block: str, entries: Sequence[str]) -> dict[str, str]:
    given = values.by_role("--bind", entries, list(preset.hosts))
    usual = preset.hosts
    if all(host.startswith(f"{_USUAL_BLOCK}.") for host in usual.values()):
        usual = {role: _moved(host, block) for role, host in usual.items()}
    elif block != _USUAL_BLOCK:  # a cell with addresses of its own, which parallel servers could not share
        usual = {role: f"{block}.{number}" for number, role in enumerate(usual, FIRST_HOST)}
    hosts = {role: values.host(given.get(role, host)) for role, host in usual.items()}
    if len(set(hosts.values())) < len(hosts):
        listed = ", ".join(f"{role}={host}" for role, host in hosts.items())
        raise argparse.ArgumentTypeError(f"each robot needs an address of its own, because all use one port: {listed}")
    return hosts


def _initial_q(preset: Preset, groups: Sequence[Sequence[str]]) -> dict[str, list[float]]:
    arms = preset.arms
    entries = [entry for group in groups for entry in re.split(r"\s+(?=\w+=)", " ".join(group).strip())]
    common = [entry for entry in entries if "=" not in entry]
    if len(common) > 1:
        raise argparse.ArgumentTypeError("--initial-q is given twice without a role")
    texts = {role: text for text in common for role in arms}
    texts |= values.by_role("--initial-q", [entry for entry in entries if "=" in entry], arms)
    poses = {role: values.numbers(text) for role, text in texts.items()}
    for role, pose in poses.items():
        if len(pose) != 7:
            raise argparse.ArgumentTypeError(f"--initial-q: {role} needs 7 angles in rad, not {len(pose)}")
    return poses

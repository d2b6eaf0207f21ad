"""The flags and environment variables of run-franka-sim-server."""

import argparse
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from franka_sim.cli import lab_options, values
from franka_sim.rig.config import DUO, ENGINES, MOBILE_DUO, ROBOTS, SINGLE, Preset, RigConfig
from franka_sim.rig.scene_file import load_scene, scene_names
from franka_sim.wire import sim_requests
from franka_sim.wire.versions import LIBFRANKA

log = logging.getLogger(__name__)

SPINE_HOST, SPINE_PORT = "127.0.0.13", 443
WEB_PORT = 8080
_USUAL_BLOCK = "127.0.0"
_T = TypeVar("_T")
_SCALE = values.number(1e-6, 1e6)
_OBJECT_WIDTH = values.number(0, 0.08)


@dataclass(frozen=True)
class Api:
    host: str
    port: int
    asked_for: bool
    """If not, the server goes on without it where the usual address is taken."""


@dataclass(frozen=True)
class Options:
    rig: RigConfig
    hosts: Mapping[str, str]
    port: int
    serve_hands: bool
    rate: float
    spine_hosts: Sequence[str]
    """Empty without --spine."""
    spine_port: int
    spine_cert: Path | None
    spine_key: Path | None
    protocol: int | None
    desk_port: int
    desk_login: Sequence[str]
    lockstep: bool
    together: Sequence[str]
    api: Api | None
    token: str | None
    web: tuple[str, int] | None
    window: bool
    record: Path | None
    datasets: Path
    lab: lab_options.LabOptions


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "run-franka-sim-server", description="Serves emulated Franka robots to libfranka clients.", allow_abbrev=False
    )
    switch = argparse.BooleanOptionalAction

    add = parser.add_argument_group("rig (by default, one FR3 with its hand)").add_argument
    add("--duo", action="store_true", help="the stationary FR3 Duo: roles left and right")
    add("--mobile-duo", action="store_true", help="the Mobile FR3 Duo: roles base, left and right")
    add("--scene", metavar="NAME|FILE", help=f"a TOML file, or one of {', '.join(scene_names())}")
    add("--seed", type=values.seed, default=0, metavar="N", help="seeds the first layout and the sensor noise (0)")
    add("--robot", choices=ROBOTS, help="the kind of arm (fr3 alone, fr3v2 on a duo)")
    add("--urdf", type=Path, metavar="FILE", help="the URDF that arms serve to clients; it does not change the physics")
    add("--physics", choices=ENGINES, default=ENGINES[0], help="the engine (%(default)s)")
    add("--protocol", type=_protocol, metavar="N", help="refuse every version but this one, from 4 to 10")
    add("--scene-urdf", type=Path, metavar="FILE", help="a URDF or xacro file, in place of the built-in description")
    add("--mesh-root", type=Path, metavar="DIR", help="franka_description, or what package://NAME/ stands for")
    add("--initial-q", action="append", nargs="+", default=[], metavar="[ROLE=]Q", help="seven start angles in rad")

    add = parser.add_argument_group("addresses").add_argument
    add("--host", type=values.host, help="the single arm's address (127.0.0.1)")
    add(
        "--bind",
        action="append",
        default=[],
        metavar="ROLE=HOST",
        help="a robot's address (base .10, left .11, right .12)",
    )
    add("--address-block", type=_block, metavar="127.X.Y", help="moves every usual address out of 127.0.0")
    add("--port", type=values.port, default=1337, help="every robot's command port; libfranka dials only 1337")

    add = parser.add_argument_group("end effectors").add_argument
    add("--hands", action="store_true", help="put a Franka Hand on each arm of a duo")
    add("--vacuum", action="store_true", help="put a vacuum gripper on each arm, in place of a hand")
    add("--no-gripper", action="store_true", help="leave ports 1338 and 1339 closed; the tool's mass stays")
    add("--gripper-physics", action="store_true", help="simulate the fingers, as is always done")
    add("--gripper-object-width", type=_OBJECT_WIDTH, metavar="M", help="an imaginary object between the fingers")

    add = parser.add_argument_group("spine").add_argument
    add("--spine", action="store_true", help="serve the lift's HTTPS API, also on the base's address")
    add("--spine-host", type=values.host, metavar="HOST", help=f"its own address ({SPINE_HOST})")
    add("--spine-port", type=values.port, metavar="PORT", help=f"its port ({SPINE_PORT})")
    add("--spine-cert", type=Path, metavar="PEM", help="a certificate in place of a generated one, for Desk too")
    add("--spine-key", type=Path, metavar="PEM", help="its key, if that is in another file")

    add = parser.add_argument_group("Desk").add_argument
    add("--desk", action="store_true", help="serve Desk's HTTPS APIs on each robot's address")
    add("--desk-port", type=values.port, metavar="PORT", help="their port (443)")
    add("--desk-login", type=_login, metavar="USER:PASSWORD", help="the one account (admin:admin)")
    add("--cold-start", action="store_true", help="start with the brakes locked and FCI off, as after power-on")

    add = parser.add_argument_group("control API").add_argument
    add("--api-host", type=values.host, metavar="HOST", help="its address (127.0.0.1)")
    add("--api-port", type=values.port, metavar="PORT", help=f"its port ({sim_requests.PORT})")
    add("--api-token", type=_token, metavar="TOKEN", help="what clients must send; off loopback one is made up")
    add("--no-api", action="store_true", help="do not serve it")

    add = parser.add_argument_group("seeing and recording").add_argument
    add("--web", action="store_true", help="serve the browser viewer")
    add("--web-host", type=values.host, metavar="HOST", help="its address (127.0.0.1)")
    add("--web-port", type=values.port, metavar="PORT", help=f"its port ({WEB_PORT})")
    add("-v", "--vis", action="store_true", help="open MuJoCo's window")
    add("--record", type=Path, metavar="FILE.mcap", help="record every command, state and event to this new file")
    add("--dataset-dir", type=Path, metavar="DIR", help="the folder under which /record/start writes (datasets)")

    lab_options.add_arguments(parser)

    add = parser.add_argument_group("time and limits").add_argument
    add("--lockstep", action="store_true", help="run as fast as the clients answer, and stand still between motions")
    add("--start-together", nargs="*", metavar="ROLE", help="in lockstep, start their first motions on one tick (all)")
    add("--rate", type=values.number(0.01, 100), metavar="R", help="robot seconds per wall second (1)")
    add("--enforce-comm-constraints", action=switch, help="hold clients to the 1 ms deadline, or never abort for it")
    add("--enforce-motion-limits", action=switch, help="end a motion with a reflex (the default), or only warn")
    add(
        "--joint-discontinuity-scale",
        type=_SCALE,
        metavar="F",
        help="scales joint acceleration and jerk limits after IK",
    )
    return parser


def parse_options(argv: Sequence[str], environment: Mapping[str, str]) -> Options:
    """Exits with status 2 on a bad flag or combination."""
    parser = build_parser()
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

    scene = load_scene(args.scene or ("mobile-duo" if args.mobile_duo else "duo" if args.duo else "single"))
    preset = scene.preset
    _check_combinations(args, scene)
    for variable in ("FR3_MJCF", "FRANKA_HAND_MJCF"):
        if environment.get(variable):
            log.warning("ignoring %s: the built-in models need no download, and --scene-urdf loads another", variable)
    block = args.address_block or _USUAL_BLOCK
    hosts = _hosts(preset, block, [f"arm={args.host}", *args.bind] if args.host else args.bind)
    limits = setting(args.enforce_motion_limits, "FRANKA_SIM_ENFORCE_MOTION_LIMITS", _switch)
    scale = setting(args.joint_discontinuity_scale, "FRANKA_SIM_JOINT_DISCONTINUITY_SCALE", _SCALE)
    rig = replace(
        scene,
        scene_urdf=args.scene_urdf or (args.mesh_root and _frankas_own(args.mesh_root, preset, args.robot)),
        mesh_root=args.mesh_root,
        initial_q=_initial_q(preset, args.initial_q),
        hands=args.hands or scene.hands,
        gripper_object_width=setting(args.gripper_object_width, "FRANKA_SIM_GRIPPER_OBJECT_WIDTH", _OBJECT_WIDTH),
        joint_damping=setting(None, "FR3_JOINT_DAMPING", _damping),
        enforce_motion_limits=limits is not False,
        enforce_comm_constraints=setting(args.enforce_comm_constraints, "FRANKA_SIM_ENFORCE_COMM_CONSTRAINTS", _switch),
        joint_discontinuity_scale=scale or 1.0,
        robot=args.robot,
        served_urdf=args.urdf,
        vacuum=args.vacuum or scene.vacuum,
        desk=args.desk,
        cold_start=args.cold_start,
        seed=args.seed,
        physics=args.physics,
    )
    if args.lockstep and rig.enforce_comm_constraints and not args.enforce_comm_constraints:
        log.warning("ignoring FRANKA_SIM_ENFORCE_COMM_CONSTRAINTS: lockstep has no deadline")
        rig = replace(rig, enforce_comm_constraints=None)
    spine_hosts = (
        list(dict.fromkeys([args.spine_host or _moved(SPINE_HOST, block), hosts["base"]])) if args.spine else []
    )
    api = Api(
        args.api_host or f"{block}.1",
        args.api_port or sim_requests.PORT,
        bool(args.api_host or args.api_port or args.api_token or args.address_block),
    )
    return Options(
        rig,
        hosts,
        args.port,
        not args.no_gripper,
        args.rate or 1.0,
        ["0.0.0.0"] if "0.0.0.0" in spine_hosts else spine_hosts,
        args.spine_port or SPINE_PORT,
        args.spine_cert,
        args.spine_key,
        args.protocol,
        args.desk_port or 443,
        args.desk_login or ("admin", "admin"),
        args.lockstep,
        _together(args.start_together, list(hosts)),
        None if args.no_api else api,
        setting(args.api_token, "FRANKA_SIM_API_TOKEN", _token),
        (args.web_host or f"{block}.1", args.web_port or WEB_PORT) if args.web else None,
        args.vis,
        args.record,
        args.dataset_dir or Path("datasets"),
        lab_options.lab_options(args, block, list(hosts.values())),
    )


def _check_combinations(args: argparse.Namespace, scene: RigConfig) -> None:
    preset, hands, vacuum = scene.preset, args.hands or scene.hands, args.vacuum or scene.vacuum
    duo = preset is not SINGLE
    spine_flags = args.spine_host or args.spine_port or (not args.desk and (args.spine_cert or args.spine_key))
    for wrong, message in (
        (args.duo and args.mobile_duo, "choose one of --duo and --mobile-duo"),
        (
            (args.duo and preset is not DUO) or (args.mobile_duo and preset is not MOBILE_DUO),
            f"the scene is for the rig {preset.name}; leave out --duo and --mobile-duo",
        ),
        (args.lockstep and args.rate, "--lockstep has no --rate: the clients set the pace"),
        (args.lockstep and args.enforce_comm_constraints, "--lockstep has no deadline for --enforce-comm-constraints"),
        (args.start_together is not None and not args.lockstep, "--start-together needs --lockstep"),
        (
            args.no_api and (args.api_host or args.api_port or args.dataset_dir or (args.api_token and not args.web)),
            "--no-api excludes --dataset-dir and the --api-... flags",
        ),
        ((args.web_host or args.web_port) and not args.web, "the --web-... flags need --web"),
        (args.host and duo, "--host is for the single arm; on a duo use --bind ROLE=HOST"),
        (args.spine and preset is not MOBILE_DUO, "--spine needs --mobile-duo"),
        (spine_flags and not args.spine, "the --spine-... flags need --mobile-duo --spine"),
        (args.spine_key and not args.spine_cert, "--spine-key needs --spine-cert"),
        (
            (args.desk_port or args.desk_login or args.cold_start) and not args.desk,
            "--cold-start and --desk-... need --desk",
        ),
        (
            args.robot and args.scene_urdf,
            "--robot is for the built-in rigs; with --scene-urdf, the file says which arm it is",
        ),
        (vacuum and (hands or args.gripper_object_width is not None), "--vacuum takes the place of the hand"),
        (args.mesh_root and not args.mesh_root.is_dir(), f"--mesh-root: {args.mesh_root} is not a folder"),
        (
            args.gripper_object_width is not None and duo and not hands,
            "on a duo, --gripper-object-width needs --hands",
        ),
    ):
        if wrong:
            raise argparse.ArgumentTypeError(message)


def _by_role(flag: str, entries: Sequence[str], roles: Sequence[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for entry in entries:
        role, equals, value = (part.strip() for part in entry.partition("="))
        if not equals or role not in roles:
            raise argparse.ArgumentTypeError(
                f"{flag} {entry}: expected ROLE=..., where ROLE is one of {', '.join(roles)}"
            )
        if role in given:
            raise argparse.ArgumentTypeError(f"{flag}: the role {role} is given twice")
        given[role] = value
    return given


def _frankas_own(package: Path, preset: Preset, robot: str | None) -> Path:
    if robot and preset is not SINGLE:
        raise argparse.ArgumentTypeError("on a duo, Franka's description chooses the arms; leave out --robot")
    name = {"single": "fer" if robot == "panda" else robot or "fr3", "duo": "fr3_duo"}.get(
        preset.name, "mobile_fr3_duo_v0_2"
    )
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
    given = _by_role("--bind", entries, list(preset.hosts))
    hosts = {role: values.host(given.get(role, _moved(usual, block))) for role, usual in preset.hosts.items()}
    if len(set(hosts.values())) < len(hosts):
        listed = ", ".join(f"{role}={host}" for role, host in hosts.items())
        raise argparse.ArgumentTypeError(f"each robot needs an address of its own, because all use one port: {listed}")
    return hosts


def _initial_q(preset: Preset, groups: Sequence[Sequence[str]]) -> dict[str, list[float]]:
    arms = [role for role in preset.hosts if role != "base"]
    entries = [entry for group in groups for entry in re.split(r"\s+(?=\w+=)", " ".join(group).strip())]
    common = [entry for entry in entries if "=" not in entry]
    if len(common) > 1:
        raise argparse.ArgumentTypeError("--initial-q is given twice without a role")
    texts = {role: text for text in common for role in arms}
    texts |= _by_role("--initial-q", [entry for entry in entries if "=" in entry], arms)
    poses = {role: values.numbers(text) for role, text in texts.items()}
    for role, pose in poses.items():
        if len(pose) != 7:
            raise argparse.ArgumentTypeError(f"--initial-q: {role} needs 7 angles in rad, not {len(pose)}")
    return poses


def _protocol(text: str) -> int:
    if text.lower().removeprefix("v") not in map(str, LIBFRANKA):
        raise argparse.ArgumentTypeError(f"{text!r} is not a version from {min(LIBFRANKA)} to {max(LIBFRANKA)}")
    return int(text.lower().removeprefix("v"))


def _block(text: str) -> str:
    match = re.fullmatch(r"127\.([0-9]{1,3})\.([0-9]{1,3})", text)
    if not match or max(map(int, match.groups())) > 255:
        raise argparse.ArgumentTypeError(f"{text!r} is not the first three numbers of a loopback address, as 127.0.1")
    return f"127.{int(match[1])}.{int(match[2])}"


def _token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise argparse.ArgumentTypeError("a token is printable ASCII, without spaces")
    return text


def _login(text: str) -> list[str]:
    if ":" not in text:
        raise argparse.ArgumentTypeError("expected USER:PASSWORD")
    return text.split(":", 1)


def _switch(text: str) -> bool:
    if re.fullmatch(r"[+-]?\d+", text):
        return int(text) != 0
    if text.lower() in ("true", "t", "yes", "y", "on", "enable", "enabled"):
        return True
    if text.lower() in ("false", "f", "no", "n", "off", "disable", "disabled"):
        return False
    raise argparse.ArgumentTypeError(f"{text!r} is neither on nor off")


def _damping(text: str) -> list[float]:
    damping = values.numbers(text)
    if len(damping) not in (1, 7) or not all(0 <= value <= 30 for value in damping):
        raise argparse.ArgumentTypeError(f"{text!r} is not one value, or seven, from 0 to 30 Nm s/rad")
    return damping * (7 // len(damping))

"""The flags of run-franka-sim-server, and which of them go together."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

from franka_sim.api import requests
from franka_sim.cli import arm_options, values
from franka_sim.cli.server import lab_options
from franka_sim.robot.tools.kinds import KINDS
from franka_sim.world.scene.config import ENGINES, ROBOTS, RigConfig
from franka_sim.world.scene.loader import scene_names
from franka_sim.world.scene.presets import DEFAULT, PRESETS, Preset, mobile_presets
from franka_sim.world.scene.schema import Quality
from franka_sim.world.scene.tool_choice import kind_of

SPINE_HOST, SPINE_PORT = "127.0.0.13", 443
WEB_PORT = 8080
SCALE = values.number(1e-6, 1e6)
OBJECT_WIDTH = values.number(0, 0.08)
_TOOL_FLAGS = {"hand": "--hands", "vacuum": "--vacuum"}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "run-franka-sim-server", description="Serves emulated Franka robots to libfranka clients.", allow_abbrev=False
    )
    switch = argparse.BooleanOptionalAction
    file: dict[str, Any] = {"type": values.path, "metavar": "FILE"}
    many: dict[str, Any] = {"action": "append", "default": []}

    add = parser.add_argument_group(f"rig (by default, {DEFAULT.title})").add_argument
    for preset in _flagged_presets():
        add(preset.flag, action="store_true", help=f"{preset.title}: roles {_listed(list(preset.robots))}")
    add("--scene", metavar="NAME|FILE", help=f"a TOML file, or one of {', '.join(scene_names())}")
    add("--seed", type=values.seed, default=0, metavar="N", help="seeds the first layout and the sensors' errors (0)")
    add("--robot", choices=ROBOTS, help="the kind of arm (fr3 alone, fr3v2 on a duo)")
    add("--urdf", **file, help="the URDF that arms serve to clients; it changes neither the physics nor the limits")
    add("--physics", choices=ENGINES, default=ENGINES[0], help="the engine (%(default)s)")
    arm_options.add_arguments(add)
    qualities = get_args(Quality)
    add("--camera-quality", choices=qualities, help="high adds shadows and anti-aliasing (the scene's, or fast)")
    add("--protocol", type=values.protocol, metavar="N", help="refuse every version but this one, from 4 (or v4) to 10")
    add("--scene-urdf", **file, help="a URDF or xacro file, in place of the built-in description")
    packages = "franka_description, another ROS package, or a folder of them, for package://NAME and $(find NAME)"
    add("--mesh-root", **many, type=values.path, metavar="DIR", help=packages)
    angles = "seven start angles in rad, with commas or spaces (0, -pi/4, 0, -3pi/4, 0, pi/2, pi/4)"
    add("--initial-q", **many, nargs="+", metavar="[ROLE=]Q", help=angles)

    add = parser.add_argument_group("addresses").add_argument
    add("--host", type=values.host, help="the single arm's address (127.0.0.1)")
    add("--bind", **many, metavar="ROLE=HOST", help=f"a robot's address ({_usual_hosts()})")
    moved = "moves every usual address out of 127.0.0, so that several servers can run on one machine"
    add("--address-block", type=values.block, metavar="127.X.Y", help=moved)
    port = "every robot's command port; libfranka dials only 1337, and grippers keep their ports"
    add("--port", type=values.port, default=1337, help=port)

    add = parser.add_argument_group("end effectors").add_argument
    for kind, flag in _TOOL_FLAGS.items():
        add(flag, action="store_true", help=f"short for --tool {kind}")
    add("--robotiq-port", **many, metavar="[ROLE=]PATH", help="a link to a Robotiq's serial port")
    add("--no-gripper", action="store_true", help="leave the grippers' ports closed; the tool's mass stays")
    add("--gripper-physics", action="store_true", help="simulate the fingers, as is always done")
    imaginary = "an imaginary object between the fingers, from 0 to 0.08 m wide"
    add("--gripper-object-width", type=OBJECT_WIDTH, metavar="M", help=imaginary)

    add = parser.add_argument_group("spine").add_argument
    add("--spine", action="store_true", help="serve the lift's HTTPS API, also on the base's address")
    add("--spine-host", type=values.host, metavar="HOST", help=f"its own address ({SPINE_HOST})")
    add("--spine-port", type=values.port, metavar="PORT", help=f"its port ({SPINE_PORT})")
    add("--spine-cert", type=values.path, metavar="PEM", help="a certificate in place of a generated one, for Desk too")
    add("--spine-key", type=values.path, metavar="PEM", help="its key, with no password, if that is in another file")

    add = parser.add_argument_group("Desk").add_argument
    add("--desk", action="store_true", help="serve Desk's page and HTTPS APIs on each robot's address")
    add("--desk-port", type=values.port, metavar="PORT", help="their port (443)")
    add("--desk-login", type=values.login, metavar="USER:PASSWORD", help="the one account (admin:admin)")
    add("--cold-start", action="store_true", help="start with the brakes locked, FCI off and no power for the spine")

    add = parser.add_argument_group("control API").add_argument
    add("--api-host", type=values.host, metavar="HOST", help="its address (127.0.0.1)")
    add("--api-port", type=values.port, metavar="PORT", help=f"its port ({requests.PORT})")
    add("--api-token", type=values.token, metavar="TOKEN", help="what clients must send; off loopback one is made up")
    add("--no-api", action="store_true", help="do not serve it")

    add = parser.add_argument_group("seeing and recording").add_argument
    add("--web", action="store_true", help="serve the browser viewer")
    add("--web-host", type=values.host, metavar="HOST", help="its address (127.0.0.1)")
    add("--web-port", type=values.port, metavar="PORT", help=f"its port ({WEB_PORT})")
    add("-v", "--vis", action="store_true", help="open MuJoCo's window")
    recorded = "record every command, state and event to this new file"
    add("--record", type=values.path, metavar="FILE.mcap", help=recorded)
    add("--spool", nargs=2, type=values.path, help=argparse.SUPPRESS)  # only `eval` gives it
    add("--dataset-dir", type=values.path, metavar="DIR", help="the folder under which /record/start writes (datasets)")

    lab_options.add_arguments(parser)

    add = parser.add_argument_group("time and limits").add_argument
    add("--lockstep", action="store_true", help="run as fast as the clients answer, and stand still between motions")
    add("--start-together", nargs="*", metavar="ROLE", help="in lockstep, start their first motions on one tick (all)")
    rate = "robot seconds per wall second, from 0.01 to 100, as far as the machine and the clients keep up (1)"
    add("--rate", type=values.number(0.01, 100), metavar="R", help=rate)
    add("--enforce-comm-constraints", action=switch, help="hold clients to the 1 ms deadline, or never abort for it")
    add("--enforce-motion-limits", action=switch, help="end a motion with a reflex (the default), or only warn")
    scaled = "scales joint acceleration and jerk limits after IK (1)"
    add("--joint-discontinuity-scale", type=SCALE, metavar="F", help=scaled)
    return parser


def asked_presets(args: argparse.Namespace) -> list[Preset]:
    return [preset for preset in _flagged_presets() if _is_given(args, preset.flag)]


def with_short_tool_flags(args: argparse.Namespace, scene: RigConfig) -> RigConfig:
    """The scene with the tool of --hands or --vacuum. Unlike --tool, those may not contradict the scene's tool."""
    flagged = [kind for kind, flag in _TOOL_FLAGS.items() if _is_given(args, flag)]
    if flagged and any("=" not in entry and entry != flagged[0] for entry in args.tool):
        raise argparse.ArgumentTypeError(f"choose one of {_TOOL_FLAGS[flagged[0]]} and --tool without a role")
    if len({*flagged, scene.tool} & _TOOL_FLAGS.keys()) > 1:
        raise argparse.ArgumentTypeError("--vacuum takes the place of the hand")
    return replace(scene, tool=flagged[0], arm_tools={}) if flagged else scene


def _flagged_presets() -> list[Preset]:
    return [preset for preset in PRESETS.values() if not preset.default]


def _is_given(args: argparse.Namespace, flag: str) -> bool:
    return bool(getattr(args, flag.removeprefix("--").replace("-", "_")))


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def _usual_hosts() -> str:
    """The last number of each address that --bind is needed to change."""
    numbers = {
        role: int(host.rpartition(".")[2]) for preset in _flagged_presets() for role, host in preset.hosts.items()
    }
    return ", ".join(f"{role} .{numbers[role]}" for role in sorted(numbers, key=numbers.__getitem__))


def check_combinations(args: argparse.Namespace, scene: RigConfig) -> None:
    """Raises ArgumentTypeError for flags that do not go together. `scene` has the flags' tools already."""
    preset = scene.preset
    presets = asked_presets(args)
    rig_flags = _listed([each.flag for each in _flagged_presets()])
    mobile_flags = " or ".join(each.flag for each in mobile_presets())
    tools = {kind_of(scene.tools.get(role, preset.tool), scene.scene.tools) for role in preset.arms}
    has_fingers = any(kind.takes_object_width and name in tools for name, kind in KINDS.items())
    spine_flags = args.spine_host or args.spine_port or (not args.desk and (args.spine_cert or args.spine_key))
    for wrong, message in (
        (len(presets) > 1, f"choose one of {rig_flags}"),
        (presets and preset not in presets, f"the scene is for the rig {preset.name}; leave out {rig_flags}"),
        (args.lockstep and args.rate, "--lockstep has no --rate: the clients set the pace"),
        (args.lockstep and args.enforce_comm_constraints, "--lockstep has no deadline for --enforce-comm-constraints"),
        (args.start_together is not None and not args.lockstep, "--start-together needs --lockstep"),
        (
            args.no_api and (args.api_host or args.api_port or args.dataset_dir or (args.api_token and not args.web)),
            "--no-api excludes --dataset-dir and the --api-... flags",
        ),
        ((args.web_host or args.web_port) and not args.web, "the --web-... flags need --web"),
        (args.host and len(preset.robots) > 1, "--host is for the single arm; with more robots use --bind ROLE=HOST"),
        (args.spine and not preset.base, f"--spine needs {mobile_flags}"),
        (spine_flags and not args.spine, f"the --spine-... flags need {mobile_flags} --spine"),
        (args.spine_key and not args.spine_cert, "--spine-key needs --spine-cert"),
        (
            (args.desk_port or args.desk_login or args.cold_start) and not args.desk,
            "--cold-start and --desk-... need --desk",
        ),
        (
            args.robot and (args.scene_urdf or scene.scene_urdf),
            "--robot is for the built-in rigs; with --scene-urdf, the file says which arm it is",
        ),
        *((not root.is_dir(), f"--mesh-root: {root} is not a folder") for root in args.mesh_root),
        (
            args.gripper_object_width is not None and not has_fingers,
            "--gripper-object-width needs --hands, or another gripper with fingers",
        ),
        (args.robotiq_port and args.no_gripper, "--no-gripper excludes --robotiq-port"),
        (args.ros2_station_topics and not preset.station_topics, f"--ros2-station-topics is for {rig_flags}"),
    ):
        if wrong:
            raise argparse.ArgumentTypeError(message)

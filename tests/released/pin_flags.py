"""Lists a release's flags from its --help, each with values that span what it takes."""

import os
import re

from released.running import PROJECT, run
from released.test_commands import refusals

_NEEDS = {
    "franka-sim eval": ["--scene single --seeds 0 -- true"],
    "franka-sim plant": ["--list", "--stdio", "--csv out.csv"],
    "franka-sim replay": ["run.mcap"],
    "franka-sim plot": ["run.mcap"],
    "franka-sim ignore-realtime": ["true"],
    "scripts/generate_mobile_duo_urdf.sh": ["description out.urdf"],
}
"""The lines that a command can end with. The flags in them exclude each other."""

_TIMES = ["1ms", "2", "2s", "1.5min", "0,5s"]
_VALUES = {
    "HOST": ["127.0.0.2", "localhost"],
    "PORT": ["1", "65535"],
    "TIME": _TIMES,
    **dict.fromkeys(("FILE", "FILE.mcap", "DIR", "PEM", "TOML", "PNG", "IN", "OUT"), ("path",)),
    "NAME|FILE": ["single", "duo", "mobile-duo", "pick-place", "handover", "fetch", "scene.toml"],
    "--seed": ["0", str(2**53 - 1)],
    "--protocol": [f"{prefix}{version}" for prefix in ("", "v") for version in range(4, 11)],
    "--initial-q": ["0 -0.5 0 -2 0 1.5 0", "-0.1,-0.5,0,-2,0,1.5,0", "left=0,-0.5,0,-2,0,1.5,0"],
    "--bind": ["left=127.0.0.2"],
    "--address-block": ["127.0.0", "127.255.255"],
    "--gripper-object-width": ["0", "0.08"],
    "--desk-login": ["user:pass:word"],
    "--api-token": ["!token~"],
    "--ros2-namespace": ["one", "/one/two/"],
    "--ros2-rate": [
        *("clock=1", "clock=200"),
        *(f"{name}={hz}" for name in ("joint_states", "tf", "odom", "imu", "lidars", "cameras") for hz in (0, 200)),
    ],
    "--mirror": ["ros2", "ros2:/topic", "fci:127.0.0.2", "run.mcap"],
    "--start-together": ["", "left", "left right"],
    "--rate": ["0.01", "100"],
    "--joint-discontinuity-scale": ["1e-6", "1e6"],
    "--seeds": ["0:1000000", "3,7,20:30", ":5"],
    "--jobs": ["1", "4096"],
    "--min-rate": ["0", "1"],
    "--server-args": ["words"],
    "--ray": ["auto"],
    "--keyframe": ["home"],
    **dict.fromkeys(("--from", "--to"), ("0", *_TIMES)),
    "TIMEOUT": ["0", "0.5", "1e6"],
    "--initial-position": ["0", "0.85"],
}
"""By flag, or else by its placeholder in the help. A new flag that takes values needs an entry."""


def commands():
    tools = re.search(r"\{(.*?)\}", _help("franka-sim"))[1].split(",")
    names = [name for name in PROJECT["scripts"] if name != "franka-sim"] + [f"franka-sim {tool}" for tool in tools]
    found = {}
    for name in [*names, "python -m franka_sim.run_server", "scripts/generate_mobile_duo_urdf.sh"]:
        needs = [line.split() for line in _NEEDS.get(name, [""])]
        exclusive = [line[0] for line in needs] if len(needs) > 1 else []
        flags = {flag: uses for flag, uses in _flags(name) if flag not in ("-h", "--help", *exclusive)}
        found[name] = {"needs": needs, "flags": flags}
    assert not (refused := refusals(found)), refused
    return found


def _help(name):
    return run(name, "--help", env=os.environ | {"COLUMNS": "1000"}).stdout


def _flags(name):
    for entry in re.findall(r"(?m)^  (--?\w.*?)(?:  |$)", _help(name)):
        forms = [form.split() for form in entry.split(", ")]
        placeholder = next(iter(forms[-1][1:]), None)
        if placeholder is None:
            values = [""]
        elif placeholder.startswith("{"):
            values = placeholder.strip("{}").split(",")
        else:
            values = _VALUES.get(forms[-1][0]) or _VALUES[placeholder]
        yield from ((flag, [value.split() for value in values]) for flag, *_ in forms)

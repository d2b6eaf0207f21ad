"""Pins a release: writes its surface as JSON, and has it write a small file of each stored format.

Usage: python tests/released/pin.py CHECKOUT
The folder beside this file is named after that checkout's commit. The environment needs the `test` extra.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def compact(value, indent="", used=0):
    """JSON that breaks only the lines that are too long."""
    text, inner = json.dumps(value), f"{indent}  "
    if len(indent) + used + len(text) < 120 or not isinstance(value, dict | list):
        return text
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + compact(each, inner) for each in value) + f"\n{indent}]"
    lines = (f"{inner}{json.dumps(key)}: {compact(each, inner, len(key) + 4)}" for key, each in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def describe():
    """The content of each JSON file. It writes the stored files into the working folder, which holds the inputs."""
    from released import (
        pin_files,
        pin_flags,
        schemas,
        test_commands,
        test_devices,
        test_files,
        test_plant,
        test_python,
        test_ros,
    )
    from released.running import in_own_network

    return {
        "commands": pin_flags.commands(),
        "action": test_commands.action(),
        "python": test_python.names(),
        "rig_read": test_python.rig_readings(),
        "control_api": schemas.operations(),
        "devices": test_devices.mobile_rig(),
        "panda_desk": test_devices.panda(),
        "plant": test_plant.described(),
        "scenes": {file: test_files.scene_as_read(file) for file in ("scene.toml", "vacuum.toml")},
        "files": pin_files.write_all(),
        "defaults": in_own_network(test_commands.defaults, os.path.abspath("run.mcap")),
        "ros": {
            flags: in_own_network(test_ros.topics, [], *flags.split())
            for flags in ("--scene fetch", "--ros2-namespace lab/one --ros2-rate joint_states=10")
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path, help="a clean checkout of the release")
    checkout = str(parser.parse_args().checkout.resolve())
    commit = subprocess.check_output(["git", "describe", "--always", "--dirty", "--exclude=*"], cwd=checkout, text=True)
    target = HERE / commit.strip()
    if target.name.endswith("-dirty"):
        parser.error(f"{checkout} has changes that are not committed")
    if target.exists():
        parser.error(f"{target} exists, and a pinned release is never written again")
    os.environ |= {"FRANKA_TEST_CHECKOUT": checkout, "PYTHONPATH": checkout}
    sys.path[:1] = [checkout, str(HERE.parent)]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(HERE / "inputs", folder, dirs_exist_ok=True)
        described = describe()
        shutil.copytree(folder, target / "files")
    (target / "files").chmod(0o755)
    for name, content in described.items():
        rounded = json.loads(json.dumps(content), parse_float=lambda text: round(float(text), 4) + 0.0)
        (target / f"{name}.json").write_text(f"{compact(rounded)}\n")
    print(f"wrote {target}")


if __name__ == "__main__":
    main()

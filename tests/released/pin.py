"""Pins a release: has it read and write a small file of each stored format, and notes what a reader must find.

Usage: python tests/released/pin.py CHECKOUT
The folder beside this file is named after that checkout's commit. The environment needs the `test` extra and OSMesa.
First add the release's new scene keys to inputs/, and make its checkout with `git worktree add CHECKOUT COMMIT`.
Afterwards, commit the new folder.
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
    from released import pin_files, test_files

    scenes = [path.name for path in sorted(Path().glob("*.toml")) if "rig = " in path.read_text()]
    return {"files": pin_files.write_all(), "scenes": {file: test_files.scene_as_read(file) for file in scenes}}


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

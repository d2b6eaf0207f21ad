"""URDF text from a file, expanding xacro without ROS."""

import hashlib
import re
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from franka_sim._errors import SetupError
from franka_sim._paths import SCENES, cache_dir
from franka_sim._text import MB, read_text

MOBILE_DUO_XACRO = "robots/mobile_fr3_duo_v0_2/mobile_fr3_duo_v0_2.urdf.xacro"
FRANKA_HAND, COBOT_PUMP = "franka_hand", "cobot_pump"


@dataclass(frozen=True)
class Variant:
    """What a xacro file is asked for."""

    tool: str | None = None
    robot: str | None = None


def package_root(path: Path) -> Path:
    """The ROS package that holds the file, or else the file's folder."""
    return next((folder for folder in path.resolve().parents if (folder / "package.xml").is_file()), path.parent)


def read_urdf(path: Path, package: Path, variant: Variant) -> str:
    """The file's URDF. A xacro file is expanded, with `package` standing for every $(find ...)."""
    text = read_text(path, 10 * MB).lstrip()
    if path.suffix != ".xacro" and not re.search(r"<xacro:\w", text):
        return text
    arguments = {"hand": str(variant.tool is not None).lower(), "ros2_control": "false"}
    if variant.tool:
        arguments["ee_id"] = variant.tool
    if variant.tool == COBOT_PUMP:
        arguments |= {"rpy_ee": "0 0 0", "tcp_xyz": "0 0 0.105"}
    if variant.robot:
        arguments["arm"] = variant.robot
    if path.name == Path(MOBILE_DUO_XACRO).name:
        arguments["robot_types"] = "['tmrv0_2','fr3v2','fr3v2']"  # as franka_ros2's bring-up has it
    if SCENES not in path.parents:
        return _expand(text, path, package, arguments)
    # Expanding takes a tenth of the start-up time, and only for our own files do we know all the inputs.
    sources = b"".join(source.read_bytes() for source in sorted(SCENES.rglob("*.xacro")))
    cached = cache_dir() / f"{path.stem}-{hashlib.sha256(sources + repr(arguments).encode()).hexdigest()[:16]}"
    if not cached.is_file():
        with tempfile.NamedTemporaryFile("w", dir=cached.parent, delete=False, encoding="utf-8") as file:
            file.write(_expand(text, path, package, arguments))
        Path(file.name).replace(cached)
    return cached.read_text(encoding="utf-8")


def _expand(text: str, path: Path, package: Path, arguments: Mapping[str, str]) -> str:
    import xacro

    # xacro asks ROS's package index for $(find ...). This stands in for it, also where ROS is installed.
    index: Any = SimpleNamespace(get_package_share_directory=lambda _name: str(package.resolve()))
    name = "ament_index_python.packages"
    real = sys.modules.get(name)
    sys.modules[name] = index
    try:
        xacro.init_stacks(str(path))
        document = xacro.parse(text)
        xacro.process_doc(document, mappings=dict(arguments))
        return str(document.toprettyxml(indent="  "))
    except Exception as error:  # xacro evaluates the file's own Python expressions
        raise SetupError(
            f"xacro cannot expand it: {error}. $(find ...) stood for {package}; --mesh-root changes that"
        ) from None
    finally:
        del sys.modules[name]
        if real:
            sys.modules[name] = real

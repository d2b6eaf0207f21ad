"""URDF text from a file, expanding xacro without ROS."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from franka_sim._util.cache import cached_files, digest
from franka_sim._util.errors import SetupError
from franka_sim._util.files.text import MB, check_size, read_text
from franka_sim._util.paths import SCENES
from franka_sim.robot.description.packages import Packages
from franka_sim.robot.description.urdf import Urdf

MOBILE_DUO_XACRO = "robots/mobile_fr3_duo_v0_2/mobile_fr3_duo_v0_2.urdf.xacro"
_MOST_BYTES = 10 * MB
_DECLARED_ENCODING = re.compile(r"""^(<\?xml[^>]*?)\s+encoding\s*=\s*["'](?!utf-8)[\w.-]+["']""", re.IGNORECASE)


@dataclass(frozen=True)
class Variant:
    """The arguments with which a xacro file is expanded. `robot` is the type of arm, its argument `arm`."""

    arguments: Mapping[str, str] | None = None
    robot: str | None = None


def built_in_arm(robot: str, prefix: str) -> Urdf:
    """Our URDF of that type of arm, without a tool."""
    return _built_in("single", {"arm": robot, "prefix": prefix})


def built_in_tool(macro: str, prefix: str, flange: str) -> Urdf:
    """Our URDF of a gripper, whose root is an empty link with the flange's name."""
    return _built_in("tool", {"macro": macro, "prefix": prefix, "flange": flange})


def built_in_base() -> Urdf:
    """Our URDF of the mobile rig."""
    return _built_in("mobile-duo", {})


def _built_in(name: str, arguments: Mapping[str, str]) -> Urdf:
    path = SCENES / f"{name}.urdf.xacro"
    return Urdf(read_urdf(path, Packages(path), Variant(arguments)))


def read_urdf(path: Path, packages: Packages, variant: Variant) -> str:
    """The file's URDF. A xacro file is expanded."""
    text = read_text(path, _MOST_BYTES).lstrip()
    if path.suffix != ".xacro" and not re.search(r"<xacro:\w", text):
        return _DECLARED_ENCODING.sub(r"\1", text)  # it is passed on as UTF-8, which is the default of XML
    arguments = {"hand": "false", "ros2_control": "false", **(variant.arguments or {})}
    if variant.robot:
        arguments["arm"] = variant.robot
    if path.name == Path(MOBILE_DUO_XACRO).name:
        arguments.setdefault("robot_types", "['tmrv0_2','fr3v2','fr3v2']")  # as franka_ros2's bring-up has it
    if SCENES not in path.parents:
        return _expand(text, path, packages, arguments)
    # Expanding takes a tenth of the start-up time, and only for our own files do we know all the inputs.
    inputs = [source.read_bytes() for source in sorted(SCENES.rglob("*.xacro"))]
    name = f"description-{digest(text.encode(), repr(arguments).encode(), *inputs)}"
    return cached_files(name, lambda: {"urdf": _expand(text, path, packages, arguments).encode()})["urdf"].decode()


class _FileStack(list[str]):
    """xacro's stack of open files. It adds an included or a YAML file before reading it, so its size is checked."""

    def append(self, file: str) -> None:
        if Path(file).is_file():  # an include may be optional
            check_size(Path(file), _MOST_BYTES)
        super().append(file)


def _expand(text: str, path: Path, packages: Packages, arguments: Mapping[str, str]) -> str:
    import xacro

    # xacro asks ROS's package index for $(find ...). This stands in for it, also where ROS is installed.
    index = ModuleType(name := "ament_index_python.packages")
    vars(index)["get_package_share_directory"] = lambda package: str(packages.folder(package))
    real = sys.modules.get(name)
    sys.modules[name] = index
    try:
        xacro.init_stacks(str(path.absolute()))
        xacro.filestack = _FileStack(xacro.filestack)
        document = xacro.parse(text)
        xacro.process_doc(document, mappings=dict(arguments))
        return str(document.toprettyxml(indent="  "))
    except Exception as error:  # xacro evaluates the file's own Python expressions
        if "codec can't decode" in str(error):  # xacro wraps the error of a YAML file, and lists that file
            file = xacro.filestack[-1] if isinstance(error, UnicodeDecodeError) else xacro.all_includes[-1]
            raise SetupError(f"{file} is not UTF-8, which all that xacro includes must be; save it as UTF-8") from None
        missing = " and ".join(sorted(packages.missing))
        advice = f". No package is named {missing}; give --mesh-root a folder that holds it" if missing else ""
        raise SetupError(f"xacro cannot expand it: {error}{advice}") from None
    finally:
        del sys.modules[name]
        if real:
            sys.modules[name] = real

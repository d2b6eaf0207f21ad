"""What `tool` may name, in a scene file and in --tool: a kind, none, a table of [tools], or a file."""

import os
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path

from franka_sim._util.paths import in_folder
from franka_sim._util.schema import Invalid, one_of
from franka_sim.robot.description.end_effectors.tool import NO_TOOL
from franka_sim.robot.description.files import DESK_SUFFIX, MESH_SUFFIXES, MJCF_SUFFIXES, OwnTool
from franka_sim.robot.tools.kinds import KINDS

_SUFFIXES = (*MESH_SUFFIXES, ".urdf", ".xacro", *MJCF_SUFFIXES, DESK_SUFFIX)


def checked_choice(key: str, choice: str, tables: Mapping[str, OwnTool], folder: Path) -> str:
    """The choice, with a file's path made absolute."""
    if choice not in tables and Path(choice).suffix:
        return _checked_file(key, choice, folder)
    one_of(key, choice, [*KINDS, NO_TOOL, *tables])
    return choice


def checked_table(name: str, tool: OwnTool, folder: Path) -> OwnTool:
    if name in (*KINDS, NO_TOOL):
        raise Invalid(f"tools.{name}", "the name is that of a built-in tool; choose another")
    file = _checked_file(f"tools.{name}.file", tool.file, folder)
    if Path(file).suffix.lower() == DESK_SUFFIX:
        for key in (each.name for each in fields(tool) if each.name not in ("file", "gripper")):
            if getattr(tool, key) != getattr(OwnTool(file), key):
                raise Invalid(f"tools.{name}.{key}", "leave it out, because Desk's file gives the mass and the frames")
        if tool.gripper is not None:
            one_of(f"tools.{name}.gripper", tool.gripper, KINDS)
    elif tool.gripper is not None:
        raise Invalid(f"tools.{name}.gripper", "it is for Desk's endeffector-config.json; any other file is rigid")
    if tool.scale != 1 and Path(file).suffix.lower() not in MESH_SUFFIXES:
        raise Invalid(f"tools.{name}.scale", "it is for a mesh; a URDF or MJCF file has its own")
    return replace(tool, file=file)


def chosen(choice: str, tables: Mapping[str, OwnTool]) -> str | OwnTool:
    return choice if choice in (*KINDS, NO_TOOL) else tables.get(choice) or OwnTool(choice)


def kind_of(choice: str | None, tables: Mapping[str, OwnTool]) -> str | None:
    """The kind of gripper that the choice brings, if any."""
    if choice in KINDS:
        return choice
    return tables[choice].gripper if choice and choice in tables else None


def _checked_file(key: str, file: str, folder: Path) -> str:
    path = in_folder(folder, file)
    if path.suffix.lower() not in _SUFFIXES:
        raise Invalid(key, f"a tool's file must end in one of {', '.join(_SUFFIXES)}")
    if not os.path.isfile(path):
        raise Invalid(key, f"there is no file {path}")
    return str(path)

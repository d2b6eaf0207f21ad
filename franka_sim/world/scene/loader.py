"""Finds, reads and checks a scene file."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

from franka_sim._util.errors import SetupError
from franka_sim._util.files.text import MB, read_text
from franka_sim._util.paths import SCENES, in_folder
from franka_sim._util.schema import Invalid, one_of, parse
from franka_sim.api.variations import NAMES, REAL, ranges_of
from franka_sim.robot.tools.robotiq import RobotiqKind
from franka_sim.world.physics.props import Furniture
from franka_sim.world.scene.cell import CELL, check_cell, preset_of
from franka_sim.world.scene.checks import check_scene
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.presets import PRESETS
from franka_sim.world.scene.schema import EVERY, VERSION, Scene, SensorKind
from franka_sim.world.scene.sights import check_sights, with_photos
from franka_sim.world.scene.tasks.task import check_task
from franka_sim.world.scene.tool_choice import checked_choice, checked_table, kind_of

_Prop = TypeVar("_Prop", bound=Furniture)


def scene_names() -> list[str]:
    return [*PRESETS, *sorted(path.stem for path in SCENES.glob("*.toml"))]


def load_scene(source: str | Path) -> RigConfig:
    """The rig for a built-in scene's name, or for a file."""
    source = str(source)
    if source in PRESETS:
        return RigConfig(PRESETS[source])
    path = SCENES / f"{source}.toml" if source in scene_names() else Path(os.path.expanduser(source))
    advice = f". Give a TOML file, or one of {', '.join(scene_names())}"
    with blaming(source):
        own = read_toml(path, VERSION, advice)
        table = _extended(own)
        tool = table.get("tool", "")
        if not all(isinstance(each, str) for each in (tool.values() if isinstance(tool, dict) else [tool])):
            raise Invalid("tool", 'it must be a name or a file in quotes, as tool = "hand" or tool.left = "hand"')
        if isinstance(kind := table.get("sensors"), str):
            table["sensors"] = {"kind": kind}
        if isinstance(arguments := table.get("xacro"), dict):  # xacro takes all as text
            table["xacro"] = {
                name: each if isinstance(each, str) else str(each).lower() for name, each in arguments.items()
            }
        for_all = table.pop("dynamics") if isinstance(table.get("dynamics"), str) else None
        if isinstance(randomize := table.get("randomize"), dict):
            table["randomize"] = _with_ranges(randomize)
        scene = parse(Scene, table)
        one_of("rig", scene.rig, [*PRESETS, CELL])
        check_cell(scene)
        preset = preset_of(scene.rig, scene)
        if for_all is not None:
            scene = replace(scene, dynamics=dict.fromkeys(preset.arms, str(for_all)))
        check_scene(scene := _located(scene, path.parent), preset)
        check_sights(scene := with_photos(scene, path.parent), preset)
        description = Path(scene.description) if scene.description else None
        roots = [*map(Path, scene.mesh_roots)]
        config = _with_tools(RigConfig(preset, description, roots, scene=scene, scene_name=source), path.parent)
        kinds = [kind_of(tool, scene.tools) for tool in config.tools.values()]
        if own.get("robotiq") and RobotiqKind.name not in kinds and not description:
            raise Invalid("robotiq", f'no arm has a 2F-85; remove the table, or set tool = "{RobotiqKind.name}"')
        config = with_arms(config, scene.sensors.kind, scene.dynamics)
        check_task(config)
        if scene.safety:
            from franka_sim.world.scene.safety.table import read_safety  # loads MuJoCo, which --help should not

            read_safety(config)
    return config


def with_arms(config: RigConfig, sensors: str | None, dynamics: str | Path | Mapping[str, str | Path]) -> RigConfig:
    """The configuration with this kind of sensors, and with a dynamics file for all arms or one for each given role."""
    if isinstance(dynamics, str | Path):
        dynamics = dict.fromkeys(config.preset.arms, dynamics)
    kind = config.sensors if sensors is None else sensors
    one_of("sensors", kind, get_args(SensorKind))
    for role in dynamics:
        one_of("dynamics", role, config.preset.arms)
    files = {role: Path(os.path.expanduser(file)) for role, file in dynamics.items()}
    return replace(config, sensors=cast(SensorKind, kind), dynamics={**config.dynamics, **files})


@contextlib.contextmanager
def blaming(source: str) -> Iterator[None]:
    """Turns Invalid into a SetupError that names the file or the scene."""
    try:
        yield
    except Invalid as error:
        raise SetupError(f"{source}: {error}") from None


def read_toml(path: Path, newest: int, advice: str = "") -> dict[str, object]:
    """Reads a TOML file in one of our formats, of which this release knows the versions up to `newest`."""
    text = re.sub("\r\n?", "\n", read_text(path, MB, advice))
    try:
        data = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; a URDF goes with --scene-urdf" if text.lstrip().startswith("<") else ""
        if stray := re.search("[\u2018\u2019\u201c\u201d\u00a0\u2212]", text):
            hint = f"; it has {stray[0]!a} from a word processor, where TOML needs plain quotes, spaces and hyphens"
        raise SetupError(f"{path} is not TOML: {error}{hint}") from None
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise Invalid("version", f"the file must start with `version = {newest}`")
    if version > newest:
        raise Invalid("version", f"this release reads version {newest}, not {version}; upgrade franka-rig-sim")
    return data


def _extended(table: dict[str, Any]) -> dict[str, Any]:
    """The file's table, laid over that of the built-in scene which it `extends`. A task replaces the other's whole."""
    if "extends" not in table:
        return table
    one_of("extends", name := str(table.pop("extends")), [each for each in scene_names() if each not in PRESETS])
    base = _extended(read_toml(SCENES / f"{name}.toml", VERSION))
    for prop in (*base.get("furniture", {}).values(), *base.get("objects", {}).values()):
        if "mjcf" in prop:
            prop["mjcf"] = str(SCENES / prop["mjcf"])
    if "task" in table:
        base.pop("task", None)
    return _merged(base, table)


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    tables = [key for key in over if isinstance(over[key], dict) and isinstance(base.get(key), dict)]
    return base | over | {key: _merged(base[key], over[key]) for key in tables}


def _with_ranges(randomize: dict[str, object]) -> dict[str, dict[str, object]]:
    """The `randomize` table with its variations checked, each as a range, and those without a subject under EVERY."""
    tables = {subject: dict(each) for subject, each in randomize.items() if isinstance(each, dict)}
    asked = {name: given for name, given in randomize.items() if name not in tables}
    for name in asked.keys() - {*NAMES, REAL}:
        names = ", ".join([*NAMES, REAL])
        raise Invalid(f"randomize.{name}", f"it must be a table, as {name}.x = [0, 0.1], or one of {names}")
    for subject, each in tables.items():
        asked |= {f"{subject}.{name}": each.pop(name) for name in NAMES if name in each}
    try:
        ranges = ranges_of(asked)
    except Invalid as error:
        raise Invalid(error.key.replace("vary", "randomize", 1), error.problem) from None
    for key, span in ranges.items():
        subject, _, name = key.rpartition(".")
        tables.setdefault(subject or EVERY, {})[name] = span
    return tables


def _located(scene: Scene, folder: Path) -> Scene:
    """The scene with each relative path resolved against that folder."""

    def full(file: str) -> str:
        return str(in_folder(folder, file))

    def located(props: dict[str, _Prop]) -> dict[str, _Prop]:
        return {
            name: replace(prop, mjcf=prop.mjcf and full(prop.mjcf), mesh=prop.mesh and full(prop.mesh))
            for name, prop in props.items()
        }

    return replace(
        scene,
        furniture=located(scene.furniture),
        objects=located(scene.objects),
        dynamics={role: full(file) for role, file in scene.dynamics.items()},
        tools={name: checked_table(name, tool, folder) for name, tool in scene.tools.items()},
        description=scene.description and full(scene.description),
        mesh_roots=tuple(map(full, scene.mesh_roots)),
    )


def _with_tools(config: RigConfig, folder: Path) -> RigConfig:
    scene = config.scene
    by_role = (
        {role: (f"tool.{role}", tool) for role, tool in scene.tool.items()} if isinstance(scene.tool, dict) else {}
    )
    by_role |= {role: (f"arms.{role}.tool", arm.tool) for role, arm in scene.arms.items() if arm.tool is not None}
    for role in by_role:
        one_of("tool", role, config.preset.arms)
    return replace(
        config,
        tool=checked_choice("tool", scene.tool, scene.tools, folder) if isinstance(scene.tool, str) else None,
        arm_tools={role: checked_choice(key, tool, scene.tools, folder) for role, (key, tool) in by_role.items()},
    )

"""Finds, reads and checks a scene file."""

import contextlib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast, get_args

from franka_sim._util.errors import SetupError
from franka_sim._util.paths import SCENES
from franka_sim._util.schema import Invalid, one_of, parse
from franka_sim._util.text import MB, read_text
from franka_sim.physics.props import MOUNT, SIZES, Camera, Furniture, Light, LooseObject
from franka_sim.scene.config import RigConfig
from franka_sim.scene.presets import PRESETS
from franka_sim.scene.schema import VERSION, Randomization, Scene, SensorKind
from franka_sim.scene.tasks.task import check_task
from franka_sim.tools.kinds import KINDS

MOST_ENTRIES = 500
NOISY = (
    "q",
    "dq",
    "theta",
    "dtheta",
    "tau_J",
    "dtau_J",
    "tau_ext_hat_filtered",
    "O_F_ext_hat_K",
    "K_F_ext_hat_K",
    "O_T_EE",
)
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
        table = read_toml(path, VERSION, advice)
        _check_choice(table, "rig", list(PRESETS))
        _check_choice(table, "tool", list(KINDS))
        preset = PRESETS.get(str(table.get("rig")))
        if isinstance(kind := table.get("sensors"), str):
            table["sensors"] = {"kind": kind}
        if preset and isinstance(file := table.get("dynamics"), str):
            table["dynamics"] = dict.fromkeys(preset.arms, file)
        scene = _located(parse(Scene, table), path.parent)
        _check(scene)
        config = RigConfig(PRESETS[scene.rig], tool=scene.tool, scene=scene, scene_name=source)
        config = with_arms(config, scene.sensors.kind, scene.dynamics)
        check_task(config)
    return config


def with_arms(config: RigConfig, sensors: str | None, dynamics: Mapping[str, str | Path]) -> RigConfig:
    """The configuration with this kind of sensors, and with these dynamics files by role. The rest stays as it is."""
    kind = config.sensors if sensors is None else sensors
    one_of("sensors", kind, get_args(SensorKind))
    for role in dynamics:
        one_of("dynamics", role, config.preset.arms)
    files = {role: Path(os.path.expanduser(file)) for role, file in dynamics.items()}
    return replace(config, sensors=cast(SensorKind, kind), dynamics={**config.dynamics, **files})


@contextlib.contextmanager
def blaming(source: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise SetupError(f"{source}: {error}") from None


def read_toml(path: Path, newest: int, advice: str = "") -> dict[str, object]:
    """A file in one of our formats, of which this release knows the versions up to `newest`."""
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


def _check_choice(table: Mapping[str, object], key: str, valid: Sequence[str]) -> None:
    if key in table and table[key] not in valid:
        *others, last = map(repr, valid)
        given = json.dumps(table[key], default=str)[:80]
        raise Invalid(key, f"it must be {', '.join(others)} or {last}; got {given}")


def _located(scene: Scene, folder: Path) -> Scene:
    def full(file: str) -> str:
        return str((folder / os.path.expanduser(file)).absolute())

    def located(props: dict[str, _Prop]) -> dict[str, _Prop]:
        return {name: replace(prop, mjcf=full(prop.mjcf)) if prop.mjcf else prop for name, prop in props.items()}

    dynamics = {role: full(file) for role, file in scene.dynamics.items()}
    return replace(scene, furniture=located(scene.furniture), objects=located(scene.objects), dynamics=dynamics)


def _check(scene: Scene) -> None:
    """All that needs no description. The rig checks the keyframes' joints and the cameras' links."""
    seen: set[str] = set()
    reserved = ["floor", MOUNT, *sorted({role for preset in PRESETS.values() for role in preset.robots})]
    for table in ("furniture", "objects", "lights", "cameras"):
        if len(getattr(scene, table)) > MOST_ENTRIES:
            raise Invalid(table, f"it may have {MOST_ENTRIES} entries at most")
        for name, entry in getattr(scene, table).items():
            key = f"{table}.{name}"
            if not re.fullmatch(r"\w[\w-]{0,63}", name):
                raise Invalid(key, "a name has 1 to 64 letters, digits, underscores and, after the first, hyphens")
            if table != "cameras" and (name in seen or name in reserved):
                raise Invalid(key, f"the name is taken, by another entry or as one of {', '.join(reserved)}")
            seen.add(name)
            if not isinstance(entry, Camera | Light):
                _check_prop(key, entry)
            elif entry.position == entry.look_at:
                raise Invalid(f"{key}.look_at", "it must differ from position")
    one_of("start", scene.start, scene.all_keyframes)
    for name, keyframe in scene.keyframes.items():
        for moved in keyframe.objects:
            one_of(f"keyframes.{name}.objects", moved, scene.objects)
    for name, ranges in scene.randomize.items():
        one_of("randomize", name, [*scene.furniture, *scene.objects, *scene.lights])
        _check_ranges(f"randomize.{name}", ranges, name in scene.lights)
    for name in scene.sensors.noise:
        one_of("sensors.noise", name, NOISY)
    if abs(scene.sensors.latency * 1000 - round(scene.sensors.latency * 1000)) > 1e-6:
        raise Invalid("sensors.latency", "it must be whole milliseconds, in seconds, such as 0.002")


def _check_prop(key: str, prop: Furniture) -> None:
    if prop.damping and not prop.stiffness:
        raise Invalid(f"{key}.damping", "it is for a soft surface; give its stiffness too, in N/m")
    if prop.contact == "own" and (prop.stiffness or not prop.mjcf):
        raise Invalid(f"{key}.contact", "'own' keeps the settings of an MJCF file, so it needs mjcf, and no stiffness")
    if prop.mjcf:
        for name in ("shape", "size", "mass") if isinstance(prop, LooseObject) else ("shape", "size"):
            if getattr(prop, name):
                raise Invalid(f"{key}.{name}", "leave it out, because the MJCF file gives it")
        if not Path(prop.mjcf).is_file():
            raise Invalid(f"{key}.mjcf", f"there is no file {prop.mjcf}; a path counts from the scene file's folder")
    elif not prop.shape:
        raise Invalid(f"{key}.shape", f"give one of {', '.join(SIZES)}, or a file as mjcf")
    elif len(prop.size) != len(SIZES[prop.shape]):
        raise Invalid(f"{key}.size", f"a {prop.shape} needs [{', '.join(SIZES[prop.shape])}] in m")


def _check_ranges(key: str, ranges: Randomization, is_light: bool) -> None:
    for name in ("x", "y", "z", "yaw", "intensity"):
        if (bounds := getattr(ranges, name)) and bounds[0] > bounds[1]:
            raise Invalid(f"{key}.{name}", "a range is [lowest, highest]")
    if is_light and (ranges.colour or any(ranges.yaw)):
        raise Invalid(f"{key}.{'colour' if ranges.colour else 'yaw'}", "a light takes x, y, z and intensity")
    if ranges.intensity and not is_light:
        raise Invalid(f"{key}.intensity", "it is for lights; this takes x, y, z, yaw and colour")

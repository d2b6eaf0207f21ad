"""What a rig looks like, as JSON: for the processes that draw it, and for recordings. So it must stay readable."""

import dataclasses
from pathlib import Path
from typing import Any

from franka_sim._util.schema import parse
from franka_sim.scene.config import PRESETS, RigConfig
from franka_sim.scene.schema import Scene

_PLAIN = ("hands", "vacuum", "robot", "scene_name")
_PATHS = ("scene_urdf", "mesh_root")


def export_rig(config: RigConfig) -> dict[str, Any]:
    paths = {name: str(path.absolute()) if (path := getattr(config, name)) else None for name in _PATHS}
    plain = {name: getattr(config, name) for name in _PLAIN}
    return {"rig": config.preset.name, **plain, **paths, "scene": dataclasses.asdict(config.scene)}


def import_rig(data: dict[str, Any]) -> RigConfig:
    fields: Any = {name: data[name] for name in _PLAIN}
    fields |= {name: data[name] and Path(data[name]) for name in _PATHS}
    return RigConfig(PRESETS[data["rig"]], scene=parse(Scene, data["scene"]), **fields)

"""What a rig looks like, as JSON: for the processes that draw it, and for recordings. So it must stay readable."""

import dataclasses
from pathlib import Path
from typing import Any

from franka_sim._util.schema import parse
from franka_sim.scene.config import RigConfig
from franka_sim.scene.presets import PRESETS
from franka_sim.scene.schema import Scene

_TOOL_KEYS = {"hands": "hand", "vacuum": "vacuum"}
"""The tools that have a true-or-false key of their own. Any other is named by the key `tool`."""
_PLAIN = ("robot", "scene_name")
_PATHS = ("scene_urdf", "mesh_root")


def export_rig(config: RigConfig) -> dict[str, Any]:
    paths = {name: str(path.absolute()) if (path := getattr(config, name)) else None for name in _PATHS}
    plain = {name: getattr(config, name) for name in _PLAIN}
    tool: dict[str, object] = {key: config.tool == kind for key, kind in _TOOL_KEYS.items()}
    if config.tool and not any(tool.values()):
        tool["tool"] = config.tool
    return {"rig": config.preset.name, **tool, **plain, **paths, "scene": dataclasses.asdict(config.scene)}


def import_rig(data: dict[str, Any]) -> RigConfig:
    fields: Any = {name: data[name] for name in _PLAIN}
    fields |= {name: data[name] and Path(data[name]) for name in _PATHS}
    tool = next((kind for key, kind in _TOOL_KEYS.items() if data[key]), data.get("tool"))
    return RigConfig(PRESETS[data["rig"]], tool=tool, scene=parse(Scene, data["scene"]), **fields)

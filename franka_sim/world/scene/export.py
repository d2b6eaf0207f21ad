"""A rig's configuration as JSON, for the processes that draw it. Recordings store it, so older forms are migrated."""

import dataclasses
from pathlib import Path
from typing import Any

from franka_sim._util.schema import parse
from franka_sim.world.scene.cell import preset_of
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.presets import mobile_presets
from franka_sim.world.scene.schema import Scene

_TOOL_KEYS = {"hands": "hand", "vacuum": "vacuum"}
"""The tools that have a true-or-false key of their own, which is all that older recordings say of them."""
_PLAIN = ("robot", "scene_name")


def export_rig(config: RigConfig) -> dict[str, Any]:
    roots = [str(root.absolute()) for root in config.mesh_roots]
    return {
        "rig": config.preset.name,
        **{key: config.tool == kind for key, kind in _TOOL_KEYS.items()},
        "tool": config.tool,
        "arm_tools": dict(config.arm_tools),
        "scene_urdf": config.scene_urdf and str(config.scene_urdf.absolute()),
        "mesh_root": next(iter(roots), None),
        "more_mesh_roots": roots[1:],
        "has_ideal_sensors": config.sensors == "ideal",
        "scene": dataclasses.asdict(config.scene),
        **{name: getattr(config, name) for name in _PLAIN},
    }


def import_rig(data: dict[str, Any]) -> RigConfig:
    data = _migrated(data)
    scene = parse(Scene, data["scene"])
    return RigConfig(
        preset_of(data["rig"], scene),
        scene_urdf=data["scene_urdf"] and Path(data["scene_urdf"]),
        mesh_roots=[Path(root) for root in (data["mesh_root"], *data["more_mesh_roots"]) if root],
        tool=next((kind for key, kind in _TOOL_KEYS.items() if data[key]), data["tool"]),
        arm_tools=data["arm_tools"],
        scene=scene,
        **{name: data[name] for name in _PLAIN},
    )


def _migrated(data: dict[str, Any]) -> dict[str, Any]:
    """Adds the keys that older releases lack. A rig without a base drops its limits, which were only their defaults."""
    data = {"tool": None, "arm_tools": {}, "more_mesh_roots": []} | data
    if data["rig"] not in (preset.name for preset in mobile_presets()):
        data["scene"] = {**data["scene"], "limits": {}}
    return data

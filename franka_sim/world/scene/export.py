"""What a rig looks like, as JSON: for the processes that draw it, and for recordings. So it must stay readable."""

import dataclasses
from pathlib import Path
from typing import Any

from franka_sim._util.schema import parse
from franka_sim.world.scene.cell import preset_of
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.schema import Limits, Scene

_TOOL_KEYS = {"hands": "hand", "vacuum": "vacuum"}
"""The tools that have a true-or-false key of their own. Any other is named by the key `tool`."""
_PLAIN = ("robot", "scene_name")


def export_rig(config: RigConfig) -> dict[str, Any]:
    roots = [str(root.absolute()) for root in config.mesh_roots]
    paths = {
        "scene_urdf": config.scene_urdf and str(config.scene_urdf.absolute()),
        "mesh_root": next(iter(roots), None),
    }
    plain = {name: getattr(config, name) for name in _PLAIN}
    tool: dict[str, object] = {key: config.tool == kind for key, kind in _TOOL_KEYS.items()}
    if config.tool and not any(tool.values()):
        tool["tool"] = config.tool
    more = {"arm_tools": dict(config.arm_tools), "more_mesh_roots": roots[1:]}
    return {"rig": config.preset.name, **tool, **plain, **paths, **more, "scene": dataclasses.asdict(config.scene)}


def import_rig(data: dict[str, Any]) -> RigConfig:
    scene = parse(Scene, data["scene"])
    if not (preset := preset_of(data["rig"], scene)).base:
        scene = dataclasses.replace(scene, limits=Limits())  # they are only the defaults of the release that wrote them
    return RigConfig(
        preset,
        scene_urdf=data["scene_urdf"] and Path(data["scene_urdf"]),
        mesh_roots=[Path(root) for root in (data["mesh_root"], *data.get("more_mesh_roots", ())) if root],
        tool=next((kind for key, kind in _TOOL_KEYS.items() if data[key]), data.get("tool")),
        arm_tools=data.get("arm_tools", {}),
        scene=scene,
        **{name: data[name] for name in _PLAIN},
    )

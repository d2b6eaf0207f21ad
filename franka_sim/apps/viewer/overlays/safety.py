"""A scene's safety rules in the browser viewer: each box or field with its name, and the spheres on the tools.

A box to stay inside is green, a box or a field to keep clear is red, and a field that slows the base is amber.
"""

import itertools
from collections import Counter

import numpy as np
import viser

from franka_sim._util.rigid import Matrix
from franka_sim.api.poses import pose_json
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.world.scene.safety.table import FACTORY, read_safety
from franka_sim.world.sensors.scenery import Scenery

_COLOURS = {"inside": (20, 150, 60), "outside": (230, 30, 30), "clear": (230, 30, 30), "slow": (235, 170, 0)}
_CORNERS = np.array([*itertools.product((-0.5, 0.5), repeat=3)])
_EDGES = _CORNERS[[(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]]
_LINE = 0.07  # m between the labels at an arm's base


class SafetyShapes:
    """Outlines that follow their robots. They have no faces, so they hide nothing and take no clicks."""

    def __init__(self, scene: viser.SceneApi, scenery: Scenery) -> None:
        self._scene = scene
        self._scenery = scenery
        self._frames: dict[str, viser.FrameHandle] = {}
        self._shown: dict[str, Matrix] = {}
        arms = scenery.description.arms
        entries, spheres, _ = read_safety(scenery.config)
        lines = Counter[str]()
        for entry in (each for each in entries if each.setting is not FACTORY):
            path = f"{self._frame(arms[entry.role].link(0) if entry.role in arms else BASE_LINK)}/{entry.name}"
            if shape := entry.kind.shape(entry.setting):
                edges = (_EDGES * shape.size) @ shape.pose[:3, :3].T + shape.pose[:3, 3]
                scene.add_line_segments(f"{path}/edges", edges, _COLOURS[shape.keeps], thickness=0.006)
            if shape and shape.keeps != "inside":
                place = shape.pose[:3] @ [0.0, 0.0, shape.size[2] / 2, 1.0]
            else:  # the faces of a box around the arm are often out of view
                lines[entry.role] += 1
                place = np.array([-0.2, 0.0, _LINE * lines[entry.role]])
            scene.add_label(f"{path}/name", str(entry), position=place, anchor="bottom-center")
        for role, own in spheres.items():
            for number, sphere in enumerate(own):
                path = f"{self._frame(arms[role].link(8))}/{number}"
                scene.add_icosphere(
                    path, sphere.radius, _COLOURS["slow"], subdivisions=2, wireframe=True, position=sphere.position
                )

    def show(self) -> None:
        """Follows the scenery's present pose."""
        for link, frame in self._frames.items():
            pose = self._scenery.pose(link)
            if link not in self._shown or not np.allclose(pose, self._shown[link], 0, 1e-4):
                self._shown[link] = pose
                placed = pose_json(pose)
                frame.position, frame.wxyz = np.array(placed["position"]), np.array(placed["quaternion"])

    def _frame(self, link: str) -> str:
        if link not in self._frames:
            self._frames[link] = self._scene.add_frame(f"/safety/{len(self._frames)}", show_axes=False)
        return str(self._frames[link].name)

"""The safety rules' outlines in the browser viewer."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.rigs import scene_file

from franka_sim.world.scene.loader import load_scene
from franka_sim.world.sensors.scenery import Scenery

safety = pytest.importorskip("franka_sim.apps.viewer.overlays.safety")


class Scene(dict):
    """Keeps what is added to a viser scene, by name."""

    def __getattr__(self, _):
        return lambda name, *given, **options: self.setdefault(name, SimpleNamespace(name=name, given=given, **options))


def test_a_box_is_drawn_in_its_arm_s_base_frame_and_every_rule_is_named(tmp_path):
    rules = """safety.rules.a = { robot = "left", keep_outside = { size = [0.2, 0.4, 0.6], position = [1, 0, 0] } }
        safety.rules.b = { robot = "left", max_speed = 0.25, while_open = ["x33"] }
        safety.rules.c = { robot = "left", standstill = {}, while_open = ["x32"] }"""
    scenery = Scenery(load_scene(scene_file(tmp_path, rules, "duo")))
    safety.SafetyShapes(scene := Scene(), scenery).show()
    corners = scene["/safety/0/a/edges"].given[0].reshape(-1, 3)
    assert np.allclose([corners.min(axis=0), corners.max(axis=0)], [[0.9, -0.2, -0.3], [1.1, 0.2, 0.3]])
    assert np.allclose(scene["/safety/0"].position, scenery.pose(scenery.description.arms["left"].link(0))[:3, 3])
    assert np.allclose(scene["/safety/0/a/name"].position, [1, 0, 0.3])
    labels = [node.given[0] for name, node in scene.items() if name.endswith("/name")]
    assert labels == ["a: keep_outside", "b: max_speed 0.25 m/s, while x33 is open", "c: standstill, while x32 is open"]

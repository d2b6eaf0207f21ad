"""The photographs that the browser viewer is sent, and a replay that lacks one."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from PIL import Image
from support.process import Process, Server, script
from support.rigs import scene_file

from franka_sim.apps.viewer.scene import WebScene
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.sensors.scenery import Scenery

SCENE = """
floor.texture = "none"
room = { size = [3, 3, 2], pictures.back = "magenta.png" }
furniture.crate = { shape = "box", size = [0.4, 0.4, 0.4], position = [0.6, -0.4, 0.2], texture = "cyan.png" }
randomize.crate.texture = ["yellow.png"]
"""
COLOURS = {"cyan": (0, 255, 255), "magenta": (255, 0, 255), "yellow": (255, 255, 0)}


@pytest.fixture
def scene(tmp_path):
    for name, colour in COLOURS.items():
        Image.new("RGB", (8, 8), colour).save(tmp_path / f"{name}.png")
    return scene_file(tmp_path, SCENE)


def test_a_photograph_is_sent_again_only_when_a_seed_draws_another(scene):
    scenery, page = Scenery(load_scene(scene), textured=True), MagicMock()
    viewer, own = WebScene(page, scenery, None), scenery.stage.appearance()
    for draw, expected in ((0, ["magenta", "yellow"]), (0, []), (-1, ["cyan"])):
        page.scene.add_mesh_trimesh.reset_mock()
        viewer.show(SimpleNamespace(positions=scenery.model.qpos0, appearance=[*own, draw]))
        sent = [call.args[1].visual.material.baseColorTexture for call in page.scene.add_mesh_trimesh.call_args_list]
        assert sorted(image.getpixel((0, 0)) for image in sent) == [COLOURS[name] for name in expected]


@pytest.mark.slow
def test_a_replay_names_a_photograph_that_is_gone(scene, tmp_path):
    with Server("--scene", scene, "--lockstep", "--record", recording := tmp_path / "run.mcap") as server:
        server.api.advance(50)
    (tmp_path / "cyan.png").unlink()
    with Process([script("franka-sim"), "replay", recording, "--web-port", "18081"]) as replay:
        replay.expect(r"shows no textures, because there is no photograph .*cyan\.png")
        replay.expect("ready")

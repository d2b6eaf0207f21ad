"""Rooms, and the photographs and effects that a scene file names."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support.rigs import idle, scene_file

from franka_sim._util.errors import SetupError
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.export import export_rig, import_rig
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.sensors import lidar
from franka_sim.world.sensors.scenery import Scenery

BOX = 'furniture.box = { shape = "box", size = [0.1, 0.1, 0.1], position = [1, 0, 0], %s }\n'
CAMERA = "cameras.side = { position = [1, 1, 1], look_at = [0, 0, 0], %s }\n"
LENS = "size = [640, 480], fx = 400, fy = 400, cx = 320, cy = 240, distortion = "


@pytest.fixture
def load(tmp_path):
    for name in "ab":
        Image.new("RGB", (9, 5)).save(tmp_path / f"{name}.jpg")
    return lambda text, rig="single": load_scene(scene_file(tmp_path, text, rig))


@pytest.mark.parametrize("solid", [True, False])
def test_a_solid_wall_stops_a_ball(load, solid):
    ball = 'objects.ball = { shape = "sphere", size = [0.05], position = [0.9, 0, 0.05] }\n'
    rig = SimulatedRig(load(f"{ball}room = {{ size = [2, 2, 2], solid = {str(solid).lower()} }}"))
    rig.plant.data.joint("prop/ball").qvel[0] = 1
    touched = set()
    for _ in range(300):
        idle(rig, 1)
        touched |= rig.plant.stage.touching("ball")
    assert ("walls" in touched) == solid == (rig.plant.stage.pose("ball")[0, 3] < 0.96)


def test_a_task_can_forbid_the_walls(load):
    ball = 'objects.ball = { shape = "sphere", size = [0.05], position = [0.9, 0, 0.05] }\n'
    task = 'task = { near.ball.position = [0.5, 0, 0.05], never_touch.ball = "walls" }\n'
    rig = SimulatedRig(load(f"{ball}{task}room.size = [2, 2, 2]"))
    rig.plant.data.joint("prop/ball").qvel[0] = 1
    idle(rig, 300)
    assert "walls" in rig.referee.status()["failure"]


def test_lidars_see_the_walls(load):
    rig = SimulatedRig(config := load("room.size = [4, 4, 2.5]", "mobile-duo"))
    (scenery := Scenery(config)).show(rig.plant.positions, rig.appearance())
    assert lidar.measure(scenery, "front", 0, None).min() == pytest.approx(2 - 0.3275, abs=0.005)


@pytest.mark.parametrize("name", ["pick-place", "drawer", "wipe", "peg-insertion", "handover"])
def test_a_shipped_room_adds_nothing_to_the_physics(name):
    assert not load_scene(name).scene.room.solid


def test_a_seed_draws_among_photographs_and_a_recording_names_one_that_is_gone(load, tmp_path):
    ranges = """
    randomize.box.texture = ["a.jpg", "wood", "none"]
    randomize.side = { background = ["a.jpg", "b.jpg"], exposure = [-1, 1] }
    randomize.walls = { texture = ["a.jpg", "b.jpg"], colour = true }
    """
    rig = SimulatedRig(config := load("room = {}\n" + BOX % 'texture = "b.jpg"' + CAMERA % "blur = 1" + ranges))
    recorded = import_rig(export_rig(config))
    assert recorded.scene == config.scene
    scenery, seen = Scenery(recorded, textured=True), []
    for seed in (*range(12), 0):
        rig.reset(seed)
        scenery.show(rig.plant.positions, rig.appearance())
        looks, skin = scenery.looks, scenery.stage.geoms("box")[-1]
        assert (scenery.model.geom_rgba[skin, 0] == 1) == looks.textures.get("box", "").endswith(".jpg")
        seen.append(
            (
                scenery.model.geom_matid[skin],
                looks.textures["walls"],
                looks.backgrounds["side"],
                looks.exposures["side"],
            )
        )
    assert [len(set(each)) for each in zip(*seen, strict=True)] == [3, 2, 2, 12] and seen[0] == seen[-1]
    (tmp_path / "b.jpg").unlink()
    with pytest.raises(SetupError, match=r"there is no photograph .*b\.jpg"):
        Scenery(recorded, textured=True)
    assert Scenery(recorded).in_room.any()


def test_a_room_leaves_the_overview_on_the_rig(load):
    config = load("room.bench = {}")
    views = []
    for each in (config, replace(config, scene=replace(config.scene, room=None))):
        (scenery := Scenery(each)).show(scenery.model.qpos0, scenery.stage.appearance())
        views.append(np.append(*scenery.overview()))
    assert views[0] == pytest.approx(views[1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOX % 'texture = "wod"', "furniture.box.texture: .*did you mean wood"),
        (BOX % 'texture = "c.jpg"', "furniture.box.texture: there is no photograph .*c.jpg; a path counts"),
        (BOX % 'texture = "wood", texture_size = [1, 1]', "furniture.box.texture_size: it is for a photograph"),
        ('floor.texture = "scene.toml"', "floor.texture: .* is not a picture"),
        ('room.pictures.north = "a.jpg"', "room.pictures.north: it must be 'front'"),
        ("room.position = [3, 0]", "room.position: the rig is outside"),
        ("room = { size = [3, 3, 1], bench = {} }", "room.bench.height"),
        ("room = {}\n" + BOX.replace(".box", ".walls") % "rpy = [0, 0, 0]", "furniture.walls: the name is taken"),
        ("randomize.floor.texture = []", "randomize.floor.texture: the list is empty"),
        ("randomize.walls.colour = true", "randomize: 'walls' is unknown"),
        ('randomize.wrist.background = ["a.jpg"]', "randomize.wrist.background: .*fixed in the world"),
        (CAMERA % 'link = "arm", background = "a.jpg"', "cameras.side.background: .*fixed in the world"),
        (CAMERA % 'background = "a.jpg", background_shows = ["desk"]', "background_shows: 'desk' is unknown"),
        (CAMERA % "distortion = [0.1, 0, 0, 0]", "distortion: it is part of a calibration"),
        (CAMERA % f"{LENS}[0.1, 0]", "distortion: it has 4, 5 or 8"),
        (CAMERA % f"{LENS}[-0.5, 0, 0, 0]", "distortion: no ray"),
        ("camera_effects.depth_range = [2, 1]", "camera_effects.depth_range"),
        ("camera_effects.baseline = 0\n" + CAMERA % "depth_noise = 0.1", "side.depth_noise: .*baseline"),
        ("camera_effects.depth_noise = 0.1\n" + CAMERA % "baseline = 0", "side.depth_noise: .*baseline"),
        ('sensors = "ideal"\ncamera_effects.noise = 0.01', "camera_effects.noise: ideal sensors have none"),
    ],
)
def test_what_cannot_be_drawn_is_refused(load, text, message):
    with pytest.raises(SetupError, match=message):
        load(text)

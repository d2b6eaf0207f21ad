"""What a seed varies beside poses: masses, friction, textures and cameras."""

import numpy as np
import pytest
from support.rigs import idle, scene_file

from franka_sim._util.errors import SetupError
from franka_sim.server.rig import report
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.sensors.scenery import Scenery

SCENE = """
furniture.ramp = { shape = "box", size = [1, 1, 0.02], position = [2, 0, 0.5], rpy = [0, 0.4, 0], texture = "wood" }
objects.cube = { shape = "box", size = [0.1, 0.1, 0.02], mass = 1, position = [2.0078, 0, 0.5184], rpy = [0, 0.4, 0] }
cameras.side = { position = [2, -1, 1], look_at = [2, 0, 0.5] }
[randomize]
"""


def test_a_drawn_mass_and_friction_act_and_come_back_with_a_snapshot(tmp_path):
    rig = SimulatedRig(load_scene(scene_file(tmp_path, SCENE + "cube = { mass = [0.5, 2], friction = [0.1, 0.8] }")))
    slid = set()
    for seed in range(6):
        rig.reset(seed)
        cube, restore = report.scene(rig)["objects"]["cube"], rig.snapshot()
        rig.reset(randomize=False)
        assert [report.scene(rig)["objects"]["cube"][key] for key in ("mass", "friction")] == [1, 0.5]
        restore()
        idle(rig, 200)
        slides = np.linalg.norm(rig.plant.stage.motion("cube")[1]) > 0.01
        assert slides == (cube["friction"] < np.tan(0.4))
        if not slides:
            forces = [each.force for each in rig.plant.contact_log.now() if {*each.owners} == {"ramp", "cube"}]
            assert np.linalg.norm(np.sum(forces, axis=0)) == pytest.approx(9.81 * cube["mass"], rel=0.02)
        slid.add(bool(slides))
    assert slid == {True, False}


def test_textures_and_cameras_reach_what_draws(tmp_path):
    ranges = (
        "ramp.texture = true\nfloor = { texture = true, colour = true }\nside.x = [0.1, 0.2]\nwrist.pitch = [0.1, 0.2]"
    )
    rig = SimulatedRig(config := load_scene(scene_file(tmp_path, SCENE + ranges)))
    scenery, seen = Scenery(config, textured=True), []
    for randomize in (True, True, True, True, False):
        rig.reset(randomize=randomize)
        scenery.show(rig.plant.positions, rig.appearance())
        model, side = scenery.model, scenery.stage.camera("side")[0][:3, 3]
        assert side == pytest.approx(report.scene(rig)["cameras"]["side"]["position"])
        assert (2.1 < side[0] < 2.2) == randomize
        ramp = model.material(model.geom_matid[scenery.stage.geoms("ramp")[0]]).name
        seen.append((ramp, model.geom("floor").rgba[0], model.camera("wrist").quat[1]))
    assert seen[-1][0].endswith("wood") and all(len(set(each)) > 2 for each in zip(*seen, strict=True))


def test_a_seed_draws_the_start_of_the_base_clear_of_the_furniture(tmp_path):
    scene = """
    keyframes.home.base = [1, 0, 0]
    furniture.post = { shape = "box", size = [0.2, 0.2, 0.2], position = [1, 0.3, 0.1] }
    randomize.base = { y = [-0.3, 0.3], yaw = [0.1, 0.2] }
    """
    rig, starts = SimulatedRig(load_scene(scene_file(tmp_path, scene, rig="mobile-duo"))), []
    for seed in (0, 1, 2, 0):
        rig.reset(seed)
        x, y, yaw = start = rig.plant.chassis.placement()
        assert x == pytest.approx(1, abs=0.002) and -0.3 < y < -0.08 and 0.1 < yaw < 0.2
        starts.append(start)
    assert starts[0] == starts[3] and len(set(starts)) == 3
    rig.reset_objects(1)
    rig.reset(1, home_arms=False)
    assert rig.plant.chassis.placement() == pytest.approx(starts[0], abs=0.002)


def test_an_object_that_starts_in_a_drawn_floor_is_reported(tmp_path, caplog):
    scene = """
    objects.ball = { shape = "sphere", size = [0.1], position = [1, 0, 0.05] }
    randomize.floor.colour = true
    """
    SimulatedRig(load_scene(scene_file(tmp_path, scene)))
    assert "floor and ball start inside each other" in caplog.text


@pytest.mark.parametrize("ranges", ["ramp.mass = [1, 2]", "side.colour = true", "floor.x = [0, 1]"])
def test_what_cannot_vary_is_refused(tmp_path, ranges):
    with pytest.raises(SetupError, match=f"randomize.{ranges.split()[0]}: .* takes "):
        load_scene(scene_file(tmp_path, SCENE + ranges))

"""The lidars against geometry, and their scans in robot time."""

import numpy as np
import pytest
from support.rigs import idle, scene_file

import franka_sim
from franka_sim._util.rigid import transform
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.sensors.lidar import BEAMS, measure
from franka_sim.world.sensors.mounts import LIDARS
from franka_sim.world.sensors.scenery import Scenery

SCENE = """
furniture.wall = { shape = "box", size = [0.2, 100, 8], position = [15.1, 0, 4] }
objects.ball = { shape = "sphere", size = [0.2], position = [2, 0, 0.2], mass = 1 }
randomize.ball.y = [-1, 1]
randomize.wall.x = [0, 1]
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    config = load_scene(scene_file(tmp_path_factory.mktemp("lidars"), SCENE, "mobile-duo"))
    return SimulatedRig(config), Scenery(config)


@pytest.fixture
def rig(built):
    built[0].reset(3, randomize=False)
    return built[0]


@pytest.fixture
def scan(built):
    def take(name="front", exact=False):
        capture = built[0].senses.for_lidars()
        built[1].show(capture.positions, capture.appearance)
        return measure(built[1], name, capture.time, None if exact else capture.seed)

    return take


def hits(frame, ranges):
    """The points in the world at which the beams end."""
    met = np.isfinite(ranges)
    return (np.column_stack([np.cos(BEAMS), np.sin(BEAMS)])[met] * ranges[met, None]) @ frame[:3, :2].T + frame[:3, 3]


def test_it_has_the_steps_and_the_range_of_a_nanoscan3(rig, scan):
    assert np.degrees(BEAMS[[0, 1, -1]]) == pytest.approx([-135, -135 + 1 / 6, 135]) and len(BEAMS) == 1621
    ranges = scan(exact=True)
    points = hits(rig.plant.pose("base_link") @ LIDARS["front"], ranges)
    assert points[points[:, 0] > 3, 0] == pytest.approx(15, abs=1e-3)
    assert 39.5 < ranges[np.isfinite(ranges)].max() <= 40
    assert np.linalg.norm(points[points[:, 0] < 3] - (2, 0, 0.2), axis=1) == pytest.approx(0.2, abs=2e-3)


def test_its_noise_is_6_mm_in_whole_millimetres_and_new_in_each_scan(rig, scan):
    errors = []
    for _ in range(4):
        idle(rig, 30)
        near = (exact := scan(exact=True)) < 30
        noisy = scan()[near]
        assert noisy * 1000 == pytest.approx(np.rint(noisy * 1000))
        errors.append((noisy - exact[near])[:500])
    assert np.std(errors) == pytest.approx(0.006, rel=0.1) and abs(np.mean(errors)) < 0.0005
    assert np.abs(np.corrcoef(errors) - np.eye(4)).max() < 0.2


def test_a_scan_shows_the_start_of_its_period_whenever_it_is_read(rig, scan):
    rig.plant.data.qvel[-6] = -1.5  # the ball rolls towards the base
    idle(rig, 200)
    first, positions = scan(), rig.plant.positions.tolist()
    idle(rig, 29)
    capture = rig.senses.for_lidars()
    assert (capture.time, capture.positions, capture.elapsed) == (0.3, positions, rig.elapsed - 29)
    assert np.array_equal(scan(), first)
    idle(rig, 1)
    assert rig.senses.for_lidars().time == 0.33 and scan().min() < first.min() - 0.01


def test_a_seed_and_a_time_give_one_scan_after_any_reads_resets_and_snapshots(rig, scan):
    idle(rig, 65)
    first, restore = scan(), rig.snapshot()
    rig.reset(4, randomize=False)
    idle(rig, 65)
    assert not np.array_equal(scan(), first)
    restore()
    assert np.array_equal(scan(), first) and rig.senses.for_lidars().elapsed == rig.elapsed
    rig.reset(3, randomize=False)
    for _ in range(65):
        scan("rear")
        rig.tick()
    assert np.array_equal(scan(), first)


@pytest.mark.parametrize("reset", ["reset", "reset_objects"])
def test_no_scan_shows_the_layout_from_before_a_reset(rig, scan, reset):
    idle(rig, 65)
    before = scan(exact=True)
    getattr(rig, reset)(8)
    after = scan(exact=True)
    idle(rig, 60)
    near = after < 30
    assert (
        scan(exact=True)[near] == pytest.approx(after[near], abs=0.02) and np.abs(before[near] - after[near]).max() > 1
    )


@pytest.mark.parametrize("pitch", [0.006, 0.05, -0.05])
def test_a_tilted_lidar_sees_the_floor_as_far_as_it_reaches(built, rig, pitch, monkeypatch):
    """Far from the origin too, where the floor is not drawn."""
    scenery = built[1]
    scenery.show(rig.plant.positions, rig.appearance())
    base = transform((-70, 60, 0), (0, pitch, 1))
    monkeypatch.setattr(scenery, "pose", lambda _: base)
    ranges = measure(scenery, "front", 0, None)
    frame = base @ LIDARS["front"]
    assert np.isfinite(ranges).sum() > 300 and hits(frame, ranges)[:, 2] == pytest.approx(0, abs=1e-9)
    assert ranges.min() == pytest.approx(frame[2, 3] / np.sin(abs(pitch)), rel=1e-4)


def test_a_rig_in_this_process_reads_its_sensors_and_sees_an_obstacle_move(tmp_path):
    box = 'furniture.box = { shape = "box", size = [0.2, 2, 1], position = [3.1, 0, 0.5] }'
    rig = franka_sim.Rig(scene_file(tmp_path, box, "mobile-duo"), sensors="ideal")
    rig.move_obstacle("box", [{"position": [1, 0, 0.5]}], speed=1)
    rig.tick(ticks=200)
    ahead, face = 1080, rig.scene()["furniture"]["box"]["position"][0] - 0.1
    rig.tick(ticks=29)
    scan = rig.lidar("front")
    assert face < 2.99 and (scan["time"], scan["ranges"][ahead]) == (0.3, pytest.approx(face - 0.3275, abs=1e-3))
    assert scan["ranges"][0] is None and rig.imu()["linear_acceleration"][2] == pytest.approx(-9.81, abs=1e-3)
    for refused, message in (
        (lambda: rig.lidar("top"), "valid: front, rear"),
        (franka_sim.Rig().imu, "only the mobile"),
    ):
        with pytest.raises(ValueError, match=message):
            refused()

"""Which tick the cameras show."""

from dataclasses import replace

import numpy as np
import pytest
from support.rigs import idle, scene_file

from franka_sim._util.errors import SetupError
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene

FALLING = 'objects.ball = { shape = "sphere", size = [0.02], position = [2, 0, 30], mass = 1 }\n'


def build(folder, sensors, kind="real"):
    return SimulatedRig(replace(load_scene(scene_file(folder, f"{FALLING}sensors = {{ {sensors} }}")), sensors=kind))


def ages(rig, ticks):
    """The age in ms of the image at each tick. Each must show the poses that the rig had at its time."""
    past = {}
    found = []
    for _ in range(ticks):
        past[rig.time] = rig.plant.positions.tolist()
        capture = rig.senses.for_cameras()
        found.append(rig.time - round(capture.time * 1000))
        assert capture.positions == past[rig.time - found[-1]] and capture.elapsed == rig.elapsed - found[-1]
        rig.tick()
    return found


def test_an_image_is_as_old_as_the_delay_but_not_older_than_the_reset(tmp_path):
    rig = build(tmp_path, "camera_delay = 0.14")
    for _ in range(2):
        assert ages(rig, 400) == [min(tick, 140) for tick in range(400)]
        rig.reset()


def test_jitter_is_seeded_covers_its_range_and_never_goes_back_in_time(tmp_path):
    rig = build(tmp_path, "camera_delay = 0.1, camera_jitter = 0.04")
    runs = []
    for seed in (1, 2, 1):
        rig.reset(seed)
        runs.append(ages(rig, 2000)[140:])
    assert runs[0] == runs[2] != runs[1]
    assert 60 <= np.min(runs) < 70 and 130 < np.max(runs) <= 140 and np.diff(runs).max() <= 1


def test_a_snapshot_brings_back_the_images_that_were_on_their_way(tmp_path):
    rig = build(tmp_path, "camera_delay = 0.1, camera_jitter = 0.04")
    idle(rig, 300)
    first, restore = rig.senses.for_cameras(), rig.snapshot()
    rig.reset(9)
    restore()
    assert rig.senses.for_cameras() == replace(first, elapsed=rig.elapsed)


@pytest.mark.parametrize(("sensors", "kind"), [("", "real"), ("camera_delay = 0.1", "ideal")])
def test_without_the_setting_and_with_ideal_sensors_there_is_no_delay(tmp_path, sensors, kind):
    rig = build(tmp_path, sensors, kind)
    assert not any(ages(rig, 200)) and rig.senses.after_step() == []


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        ("camera_delay = 100", "sensors.camera_delay: it must be less than or equal to 1"),
        ("camera_delay = 0.0005", "camera_delay: it must be whole milliseconds"),
        ("camera_jitter = 0.04", "camera_jitter: it must not exceed camera_delay"),
        ('camera_delay = 0.1, kind = "ideal"', "ideal sensors have none"),
    ],
)
def test_a_bad_delay_is_refused(tmp_path, sensors, message):
    with pytest.raises(SetupError, match=message):
        build(tmp_path, sensors)

"""When a rig may doze, and that nobody can tell afterwards."""

from dataclasses import replace

import numpy as np
import pytest
from support.rigs import idle

from franka_sim.api.requests import Push
from franka_sim.server.realtime.time.idleness import CHECK_EVERY, Idleness
from franka_sim.server.rig import faults
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene


class Watched:
    def __init__(self, scene, **config):
        self.rig, self.attended, self.calls = SimulatedRig(replace(load_scene(scene), **config)), False, 0
        self.idleness = Idleness(self.rig, lambda: self.attended, lambda: self.calls)

    def dozes_within(self, looks):
        return any(idle(self.rig, CHECK_EVERY) or self.idleness.has_set_in() for _ in range(looks))


@pytest.mark.parametrize("scene", ["single", "mobile-duo", "pick-place", "handover", "fetch"])
@pytest.mark.parametrize(("sensors", "still"), [("ideal", 1e-6), ("real", 3.2e-6)])
def test_every_shipped_scene_comes_to_doze_and_loses_nothing_by_it(scene, sensors, still):
    """With real sensors the joints tremble, by less than one step of their encoders."""
    watched = Watched(scene, sensors=sensors)
    assert watched.dozes_within(12)
    rig, restore = watched.rig, watched.rig.snapshot()
    idle(rig, 1000)
    time, positions = rig.time, rig.plant.positions.copy()
    restore()
    for _ in range(1000):
        rig.doze()
    assert {rig.time, *(int(robot.state["message_id"]) for robot in rig.robots.values())} == {time}
    assert np.abs(rig.plant.positions - positions).max() < still


def test_a_client_a_request_or_a_push_keeps_it_awake():
    watched = Watched("single")
    assert watched.dozes_within(12)
    watched.calls += 1
    assert not watched.idleness.lasts()
    watched.attended = True
    assert not watched.dozes_within(4)
    watched.attended = False
    faults.push(watched.rig, watched.rig.robots["arm"], Push(force=(0, 0, 1), duration=10))
    assert not watched.dozes_within(6)


def test_it_stays_awake_while_an_object_falls(tmp_path):
    ball = '[objects.ball]\nshape = "sphere"\nsize = [0.02]\nposition = [2, 0, 50]'
    (tmp_path / "fall.toml").write_text(f'version = 1\nrig = "single"\n{ball}')
    assert not Watched(tmp_path / "fall.toml").dozes_within(5)

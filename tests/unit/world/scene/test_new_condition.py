"""A task's condition is one class and one entry in the list. docs/development.md shows this one."""

import math

import pytest
from support.rigs import idle

from franka_sim._util.errors import SetupError
from franka_sim._util.schema import one_of
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.scene.tasks import task
from franka_sim.world.scene.tasks.condition import HOLD, Condition, Gauged, Measured


class Below(Condition):
    """`below = { cube = 0.1 }`: each object's origin is under that height."""

    KEY, SETTING = "below", dict[str, float] | None

    def __init__(self, setting, world):
        self.subjects, self._heights, self._stage = list(setting), setting, world.stage

    @staticmethod
    def check(setting, config):
        for name in setting:
            one_of("task.below", name, config.scene.objects)

    def is_met(self, subject, time):
        return self._stage.pose(subject)[2, 3] < self._heights[subject]

    def status(self, held):
        return {"below": {name: ticks > 0 for name, ticks in held.items()}}

    @staticmethod
    def unmet(status):
        return {name: "is too high" for name, low in status.get("below", {}).items() if not low}


class MeasuredBelow(Measured):
    KEY, SETTING, check = "below", Below.SETTING, staticmethod(Below.check)

    def reason(self, subject):
        return "" if self._stage.pose(subject)[2, 3] < self._setting[subject] else "is too high"


class GaugedBelow(Gauged):
    KEY, SETTING, check = "below", Below.SETTING, staticmethod(Below.check)

    def measure(self, subject, height, gauge):
        gauge.require(self._stage.frame(subject).position[2:], -math.inf, height, "is too high")
        return f"lower {subject}"


@pytest.fixture
def scene(monkeypatch, tmp_path):
    monkeypatch.setattr(task, "CONDITIONS", (*task.CONDITIONS, Below))

    def load(below):
        cube = 'objects.cube = { shape = "box", size = [0.04, 0.04, 0.04], mass = 0.1, position = [1, 0, 0.5] }'
        (path := tmp_path / "drop.toml").write_text(f'version = 1\nrig = "single"\n{cube}\ntask.below = {below}')
        return load_scene(path)

    return load


def test_it_is_read_judged_and_explained(scene):
    rig = SimulatedRig(scene("{ cube = 0.1 }"))
    assert task.unmet(rig.referee.status()) == "cube is too high"
    idle(rig, 300 + HOLD)
    assert rig.referee.success and rig.referee.status()["below"] == {"cube": True}
    rig.reset()
    assert not rig.referee.success


def test_each_base_class_gives_success_in_the_same_tick(scene, monkeypatch):
    times = set()
    for kind in (Below, MeasuredBelow, GaugedBelow):
        monkeypatch.setattr(task, "CONDITIONS", (*task.CONDITIONS[:-1], kind))
        rig = SimulatedRig(scene("{ cube = 0.1 }"))
        assert task.unmet(rig.referee.status()) == "cube is too high"
        while not rig.referee.success and rig.time < 2000:
            rig.tick()
        times.add(rig.time)
    assert len(times) == 1 and times.pop() < 2000


@pytest.mark.parametrize(("below", "message"), [("{ ball = 0.1 }", "'ball' is unknown"), ("3", "task.below")])
def test_a_wrong_setting_is_refused_by_its_key(scene, below, message):
    with pytest.raises(SetupError, match=message):
        scene(below)

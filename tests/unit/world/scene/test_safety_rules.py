"""A scene's safety table, and its rules under `Rig` and the environments."""

import sys

import pytest
from support.rigs import scene_file

from franka_sim import Rig, SafetyStopError, SetupError
from franka_sim._util.compiled.program import call
from franka_sim._util.jit import PLAIN_PYTHON, kernel
from franka_sim.robot.firmware.arm.points import PointData
from franka_sim.robot.firmware.safety.functions import Reading, note
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.scene.safety import table
from franka_sim.world.scene.safety.rule import Rule

BOX = "{ size = [2, 2, 0.7], position = [0, 0, 0.35] }"
WALL = f'safety.rules.wall = {{ robot = "arm", keep_inside = {BOX} }}'
RISE = {"fr3_joint4.position": -1.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('safety.rules.r = { robot = "arm" }', "safety.rules.r: a rule has exactly one of keep_inside"),
        (f'safety.rules.r = {{ robot = "arm", max_speed = 1, keep_inside = {BOX} }}', "exactly one"),
        ('safety.rules.r = { robot = "arn", max_speed = 1 }', "safety.rules.r.robot: .* valid: arm"),
        ('safety.rules.r = { robot = "arm", max_sped = 1 }', "safety.rules.r.max_sped: .* did you mean max_speed"),
        ('safety.rules.r = { robot = "arm", max_speed = nan }', "safety.rules.r.max_speed: "),
        ('safety.rules.r = { robot = "arm", keep_inside = { sise = 1 } }', "keep_inside.sise: .* did you mean size"),
        ('safety.rules.r = { robot = "arm", protective_field = { size = [1, 1] } }', "is for the mobile base"),
        ('safety.rules.r = { robot = "arm", max_speed = 1, while_open = ["x4"] }', r"while_open\[0\]: .*x32"),
        ('safety.rules.r = { robot = "arm", max_speed = 1, while_open = ["x33"] }', "r.while_open: .* standstill"),
        ("safety.tool_spheres.left = []", "safety.tool_spheres: 'left' is unknown"),
        ("safety.tool_spheres.arm = [{ position = [0, 0, 0], radios = 1 }]", "did you mean radius"),
        ('safety.system = "new"', "safety.system: it must be a version"),
        ("safety.system = 5.10", "safety.system: "),
        ("safety.rule = {}", "did you mean rules"),
    ],
)
def test_a_bad_table_is_refused_by_its_key(tmp_path, text, message):
    with pytest.raises(SetupError, match=message):
        load_scene(scene_file(tmp_path, text))


def test_a_rig_raises_until_it_has_recovered(tmp_path):
    rig = Rig(scene_file(tmp_path, WALL))
    with pytest.raises(SafetyStopError, match=r"rule wall .* the wrist"):
        rig.tick(RISE, 2000)
    rig.tick(ticks=10)
    with pytest.raises(SafetyStopError, match="awaits its recovery"):
        rig.tick(RISE)
    assert rig.margins()["arm"][0]["rule"] == "safety.wall"
    rig.recover_safety("arm")
    rig.tick({"fr3_joint4.position": -2.6}, 1000)
    assert rig.state()["robots"]["arm"]["safety"]["stop"] is None


def test_a_recovery_may_begin_while_the_arm_still_brakes(tmp_path):
    rig = Rig(scene_file(tmp_path, WALL))
    with pytest.raises(SafetyStopError):
        rig.tick(RISE, 2000)
    rig.recover_safety("arm")
    rig.tick({"fr3_joint4.position": -2.6}, 100)
    rig.emergency_stop("arm")
    rig.emergency_stop("arm", False)
    rig.recover_safety("arm")
    rig.tick({"fr3_joint4.position": -2.6}, 1500)
    assert rig.read("arm")["q"][3] == pytest.approx(-2.6, abs=0.01)


def test_a_safety_stop_ends_an_episode(tmp_path):
    scene = scene_file(tmp_path, 'safety.rules.slow = { robot = "arm", max_speed = 0.01 }')
    env = pytest.importorskip("gymnasium").make("franka_sim.gym:FrankaSim/Scene-v0", scene=str(scene))
    env.reset(seed=0)
    *_, terminated, _, info = env.step(env.action_space.high)
    assert terminated and "rule slow (max_speed)" in info["reflex"]


def test_a_hand_without_power_drops_its_object(tmp_path):
    cube = 'objects.cube = { shape = "box", size = [0.04, 0.04, 0.04], mass = 0.05, position = [0.307, 0, 0.48] }'
    post = 'furniture.post = { shape = "box", size = [0.02, 0.02, 0.46], position = [0.307, 0, 0.23] }'
    rig = Rig(scene_file(tmp_path, f'tool = "hand"\n{cube}\n{post}'))
    rig.tick({next(name for name in rig.controls if "finger" in name): 0.0}, 2000)
    rig.place("post", [1, 0, 0.23])
    rig.tick(ticks=300)
    assert rig.state()["objects"]["cube"]["position"][2] > 0.45
    rig.tool_power("arm", False)
    rig.tick(ticks=500)
    assert rig.state()["objects"]["cube"]["position"][2] < 0.1 and not rig.state()["robots"]["arm"]["grasped"]


def mobile(folder, speed, shape='shape = "cylinder", size = [0.1, 1]', position="1.2, 0, 0.5"):
    field = f'safety.rules.f = {{ robot = "base", protective_field = {{ size = [2, 1], speed = {speed} }} }}'
    return Rig(scene_file(folder, f"{field}\nfurniture.leg = {{ {shape}, position = [{position}] }}", "mobile-duo"))


def x_of(rig):
    return rig.state()["robots"]["base"]["base"]["position"][0]


def test_a_field_stops_the_base_where_the_lidars_meet_something_in_it(tmp_path):
    rig = mobile(tmp_path, 0)
    with pytest.raises(SafetyStopError, match=r"rule f \(protective_field\): leg is .* mm in the field"):
        rig.tick({"base.vx": 0.2}, 3000)
    assert x_of(rig) == pytest.approx(0.105, abs=0.01)
    rig.recover_safety("base")
    rig.tick(ticks=600)  # standing, it ignores the field
    for twist in ({"base.vx": 0.2}, {"base.vx": 0, "base.wz": 0.2}):
        with pytest.raises(SafetyStopError):
            rig.tick(twist, 100)
        rig.recover_safety("base")
    rig.tick({"base.vx": -0.2, "base.wz": 0}, 1500)  # the way out
    assert x_of(rig) < 0.1
    rig.place("leg", [x_of(rig) + 0.8, 0, 0.5])
    with pytest.raises(SafetyStopError):  # which has ended with the intrusion
        rig.tick(ticks=100)
    rig.tick(ticks=1000)
    rig.place("leg", [3, 0, 0.5])
    rig.recover_safety("base")
    rig.tick({"base.vx": 0.2}, 300)


def test_a_base_that_backs_away_from_a_wall_stops_for_what_is_behind_it(tmp_path):
    text = """safety.rules.f = { robot = "base", protective_field = { size = [2, 1] } }
        furniture.wall = { shape = "box", size = [0.1, 4, 0.3], position = [0.7, 0, 0.15] }
        furniture.leg = { shape = "box", size = [0.1, 0.1, 1], position = [-1.1, 0, 0.5] }"""
    rig = Rig(scene_file(tmp_path, text, "mobile-duo"))
    with pytest.raises(SafetyStopError, match="wall is"):
        rig.tick({"base.vx": -0.2}, 100)
    rig.recover_safety("base")
    with pytest.raises(SafetyStopError, match="leg is"):
        rig.tick({"base.vx": -0.2}, 2000)
    assert x_of(rig) == pytest.approx(-0.053, abs=0.006)


def test_a_field_slows_the_base_while_it_is_occupied_and_the_emergency_stop_brakes_all_at_once(tmp_path):
    rig = mobile(tmp_path, 0.05, 'shape = "box", size = [0.1, 0.1, 1]', "-0.9, 0.3, 0.5")
    rig.tick({"base.vx": 0.2}, 1000)
    assert rig.read("base")["O_dP_EE_d"][0] == pytest.approx(0.05)
    assert [each["kind"] for each in rig.events()["events"] if "rule f" in each["message"]] == ["limit_warning"]
    rig.place("leg", [-3, 0, 0.5])
    rig.tick({next(name for name in rig.controls if "spine" in name): 0.5}, 600)
    assert rig.read("base")["O_dP_EE_d"][0] == pytest.approx(0.2)
    x, height = x_of(rig), rig.state()["spine"]["position"]
    rig.emergency_stop("left")
    with pytest.raises(SafetyStopError, match=r"(?s)base: .*left: .*right: "):
        rig.tick()
    rig.tick(ticks=400)
    assert x_of(rig) - x < 0.015 and rig.state()["spine"]["position"] == pytest.approx(height, abs=0.001)


@pytest.mark.skipif(PLAIN_PYTHON, reason="kernels are Python")
def test_rules_add_no_python_to_a_tick(tmp_path):
    rules = """safety.rules.a = { robot = "left", keep_inside = { size = [4, 4, 4], position = [0, 0, 0] } }
        safety.rules.b = { robot = "left", max_speed = 1 }
        safety.rules.c = { robot = "base", protective_field = { size = [2, 2], speed = 0.1 } }
        furniture.leg = { shape = "box", size = [0.1, 0.1, 1], position = [-0.9, 0, 0.5] }"""
    rig = Rig(scene_file(tmp_path, rules, "mobile-duo"))
    rig.tick({"base.vx": 0.2}, 50)
    called = []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_filename))
    rig.tick(ticks=100)
    sys.setprofile(None)
    assert not [name for name in called if "/world/scene/" in name or "/robot/firmware/" in name]
    assert "safety.b" in [each["rule"] for each in rig.margins()["left"]]


@kernel
def _heights(reading: Reading, points: PointData) -> None:
    note(reading, points.at[0, 2] / 0.6, 0, points.at[0, 2])


class Low(Rule[bool]):
    KEY, SETTING, ADVICE = "low", bool, "stay low"

    def measuring(self):
        return call(_heights, self.reading, self.points.data)

    def quantity(self, index):
        return "the flange's height"

    def finding(self):
        return f"the flange is at {self.reading.value:.2f} m"


def test_a_new_kind_is_one_class(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "KINDS", (*table.KINDS, Low))
    rig = Rig(scene_file(tmp_path, 'safety.rules.r = { robot = "arm", low = true }'))
    with pytest.raises(SafetyStopError, match=r"rule r \(low\): the flange is at 0.60 m"):
        rig.tick(RISE, 2000)

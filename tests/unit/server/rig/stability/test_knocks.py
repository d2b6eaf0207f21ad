"""Hard contacts of the chassis and of parked arms, and what must not count as one."""

import pytest
from support.rigs import scene_file

from franka_sim import IncidentError, ReflexError, Rig
from franka_sim._util.rigid import quaternion
from franka_sim.server.rig.mirror import Mirror

SCENE = """
tool = "hand"
start = "folded"
furniture.wall = { shape = "box", size = [0.1, 3, 2], position = [1.2, 0, 1] }
furniture.bench = { shape = "box", size = [0.1, 3, 0.3], position = [-0.6, 0, 0.15] }
objects.crate = { shape = "box", size = [0.2, 0.3, 0.1], mass = 30, position = [-0.25, 0, 0.41] }
[keyframes.folded.arms]
left = [-0.29, -0.62, 0.47, -2.62, 1.17, 1.67, 1.51]
right = [0.29, -0.62, -0.47, -2.62, -1.17, 1.67, 0.06]
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Rig(scene_file(tmp_path_factory.mktemp("knocks"), SCENE, "mobile-duo"))


@pytest.fixture
def rig(built):
    built.reset()
    built.seen = built.events(2**52)["last_id"]
    return built


def incidents(rig):
    return [event for event in rig.events(rig.seen)["events"] if event["kind"] == "incident"]


def run(rig, controls, ticks):
    """Ticks on through incidents."""
    end = rig.state()["time"] + ticks / 1000
    while (left := round(1000 * (end - rig.state()["time"]))) > 0:
        try:
            rig.tick(controls, left)
        except IncidentError:
            continue


def test_a_parked_arm_that_is_driven_into_a_wall_is_told_of_once_and_no_robot_has_an_error(rig, caplog):
    with pytest.raises(IncidentError, match=r"(?s)(left|right): incident: hard_contact.*has met wall.*fold the arms"):
        rig.tick({"base.vx": 0.2}, 4000)
    assert "incident: hard_contact" in caplog.text
    run(rig, {}, 2500)
    told = incidents(rig)
    assert sorted(event["role"] for event in told) == ["left", "right"]
    for event in told:
        assert event["errors"] == ["hard_contact"] and event["breach"]["value"] > event["breach"]["limit"] == 100
    robots = rig.state()["robots"]
    assert [(robot["mode"], robot["errors"]) for robot in robots.values()] == [("Move", []), ("Idle", []), ("Idle", [])]
    rig.reset()
    rig.tick(ticks=300)
    assert incidents(rig) == told


def test_the_chassis_is_told_of_anew_after_it_has_backed_off(rig):
    for speed, ticks in ((-0.2, 1800), (0.1, 2000), (-0.2, 2000)):
        run(rig, {"base.vx": speed}, ticks)
    first, second = incidents(rig)
    assert first["role"] == second["role"] == "base"
    assert "base_link has met bench at [-0.55" in first["message"] and "drive at 0.20 m/s" in first["message"]


def test_an_arm_in_a_motion_has_its_reflex_instead(rig):
    holding = {f"{side}_fr3v2_joint1.velocity": 0.0 for side in ("left", "right")}
    with pytest.raises(ReflexError) as raised:
        rig.tick({"base.vx": 0.05, **holding}, 9000)
    assert not isinstance(raised.value, IncidentError) and not incidents(rig)


def test_what_a_motion_has_left_pressing_is_excused_until_the_force_grows(rig):
    def pressing():
        return sum(
            abs(each["force"][0]) for each in rig.contacts()["contacts"] if {*each["owners"]} == {"left", "wall"}
        )

    rig.save_snapshot("gentle")
    rig.set_collision_behavior("left", 90, 90, 300, 300)
    rig.tick({"right_fr3v2_joint1": 0.9, "left_fr3v2_joint1.velocity": 0.0}, 1500)
    while not pressing():
        rig.tick({"base.vx": 0.05}, 10)
    while pressing() < 60:
        rig.tick({"base.vx": 0.01}, 20)
    rig.save_snapshot()
    rig.restore_snapshot()  # which ends the motions
    rig.tick(ticks=1000)
    assert (left_behind := pressing()) > 50 and rig.state()["robots"]["left"]["mode"] == "Idle"
    with pytest.raises(IncidentError, match="left: incident: hard_contact"):
        rig.tick({"base.vx": 0.1}, 1000)
    assert incidents(rig)[0]["breach"]["limit"] == pytest.approx(left_behind + 100, abs=20)
    rig.restore_snapshot("gentle")


def test_cargo_and_its_landing_are_no_hard_contact(rig):
    rig.tick({"base.vx": 0.05}, 1000)
    assert rig.state()["objects"]["crate"]["touching"] == ["base"] and not incidents(rig)


def test_a_snapshot_brings_a_knock_back_at_the_same_tick(rig):
    while not any("bench" in peak["bodies"] for peak in rig.contacts()["peaks"]):
        rig.tick({"base.vx": -0.3}, 10)
    rig.save_snapshot()
    for _ in range(2):
        rig.restore_snapshot()
        run(rig, {}, 1000)
    first, second = incidents(rig)
    assert first | {"id": 0} == second | {"id": 0}


def test_a_mirror_may_go_through_a_wall(rig):
    inner = rig._rig
    mirror = Mirror(inner, kinematic=True)
    inner.add_driver(mirror)
    for step in range(10):
        mirror.follow({"base.x": -0.02 * step, "base.y": 0.0, "base.yaw": 0.0}, 50)
        for _ in range(50):
            inner.tick()
    assert max(peak["force"] for peak in rig.contacts()["peaks"] if "bench" in peak["bodies"]) > 1000
    assert not incidents(rig)


@pytest.mark.parametrize(("tool", "closed", "ahead"), [("robotiq-2f85", 0.0, 0.0), ("vacuum", 1000, 0.0205)])
def test_a_firm_hold_on_an_object_is_no_hard_contact(tmp_path, tool, closed, ahead):
    scene = f'tool = "{tool}"\nobjects.cube = {{ shape = "box", size = [0.04, 0.04, 0.04], position = [2, 0, 0.02] }}'
    rig = Rig(scene_file(tmp_path, scene, "mobile-duo"))
    inner = rig._rig
    tip = inner.readout.end_effector("left")
    inner.tools["left"].go_to(closed)
    for _ in range(150):  # holds it there until the gripper does
        rig.place("cube", (tip @ (0, 0, ahead, 1))[:3].tolist(), quaternion=quaternion(tip))
        rig.tick(ticks=5)
    rig.tick({"base.vx": 0.2}, 1000)
    assert rig.state()["objects"]["cube"]["touching"] == ["left"]
    assert max(peak["force"] for peak in rig.contacts()["peaks"]) > 100

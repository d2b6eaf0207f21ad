import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rigs import client, idle, scene_with

from franka_sim.firmware.mobile.spine import Spine
from franka_sim.ipc.channel import Answer
from franka_sim.scene.config import MOBILE_DUO

pytestmark = pytest.mark.conformance

MOVE = {"position": 400, "velocity": 100, "acceleration": 200, "deceleration": 200}


def call(spine, route, body=None):
    answers = []
    spine.call(route, body, answers.append)
    return answers


def switched_on(position=0.0):
    spine = Spine(0, 0.85, 0.1, position)
    assert call(spine, "spine:switch-on") == [Answer(200, "SwitchedOn")]
    return spine


def path(spine, answers):
    positions = [spine.position]
    while not answers:
        spine.tick()
        positions.append(spine.position)
    return np.array(positions)


def test_a_move_blocks_for_the_length_of_its_trapezoid():
    spine = switched_on()
    answers = call(spine, "motion-mm:start", MOVE)
    assert len(path(spine, answers)) == pytest.approx(4500, abs=2)
    assert answers == [Answer(200, "Finished")]
    assert call(spine, "position-mm")[0].body == {"position": 400}


@given(st.integers(0, 200), st.integers(20, 300), st.integers(20, 3000), st.integers(20, 3000))
def test_a_move_keeps_its_speed_and_both_ramps(target, velocity, acceleration, deceleration):
    spine = switched_on(0.1)
    body = {"position": target, "velocity": velocity, "acceleration": acceleration, "deceleration": deceleration}
    positions = path(spine, call(spine, "motion-mm:start", body)) * 1000
    speeds = np.abs(np.diff(positions, prepend=100, append=target)) * 1000
    assert positions[-1] == pytest.approx(target)
    assert speeds.max() < min(velocity, 100) + 1e-6
    assert -deceleration - 0.01 < np.diff(speeds).min() * 1000 <= np.diff(speeds).max() * 1000 < acceleration + 0.01


def test_a_move_in_the_wrong_state_or_while_busy_gets_424():
    assert call(Spine(0, 0.85, 0.1), "motion-mm:start", MOVE)[0].status == 424
    spine = switched_on()
    assert call(spine, "motion-mm:start", MOVE) == []
    assert call(spine, "motion-mm:start", MOVE)[0].status == 424


@pytest.mark.parametrize(
    "change", [{"position": 851}, {"position": 0.4}, {"velocity": 0}, {"acceleration": None}, {"deceleration": True}]
)
def test_a_bad_move_gets_400_naming_the_field(change):
    (answer,) = call(switched_on(), "motion-mm:start", MOVE | change)
    assert (answer.status, answer.body["message"].split()[0]) == (400, *change)


@pytest.mark.parametrize(
    ("route", "reply", "reason", "final"),
    [
        ("motion:quick-stop", "QuickStopActive", "QuickStop", "SwitchedOff"),
        ("motion:halt", "SwitchedOn", "Halt", "SwitchedOn"),
        ("spine:switch-off", "SwitchedOff", "SwitchedOff", "SwitchedOff"),
    ],
)
def test_stops_ramp_down_and_answer_the_open_move(route, reply, reason, final):
    spine = switched_on()
    answers = call(spine, "motion-mm:start", MOVE)
    idle(spine, 1000)
    assert call(spine, route)[0].body == reply
    assert np.ptp(path(spine, answers)) == pytest.approx(0.005, abs=1e-4)
    assert (answers[0].body, call(spine, "state")[0].body) == (reason, final)


def test_a_quick_stop_at_rest_ends_switched_off():
    spine = switched_on()
    call(spine, "motion:quick-stop")
    spine.tick()
    assert call(spine, "state")[0].body == "SwitchedOff"


def lift_to(rig, position):
    call(rig.lift, "spine:switch-on")
    answers = call(rig.lift, "motion-mm:start", MOVE | {"position": position})
    while not answers:
        rig.tick()
    return answers[0].body


def test_the_lift_carries_head_and_arms_and_holds_still():
    rig = client(MOBILE_DUO).rig
    links = ("head_link", "left_fr3v2_link8", "right_fr3v2_link8")
    before = [rig.plant.pose(link)[:3, 3] for link in links]
    assert lift_to(rig, 150) == "Finished"
    call(rig.lift, "spine:switch-off")
    for _ in range(5):
        assert call(rig.lift, "position-mm")[0].body == {"position": 150}
        idle(rig, 100)
    for link, start in zip(links, before, strict=True):
        assert rig.plant.pose(link)[:3, 3] - start == pytest.approx([0, 0, 0.15], abs=1e-4)


def test_a_blocked_lift_faults_until_it_is_reset(tmp_path):
    beam = """<link name="world"><xacro:block size="0.15 0.3 0.1" at="0.45 0 0.95" solid="true"/></link>
        <xacro:weld child="base_link" parent="world"/>"""
    rig = client(MOBILE_DUO, scene_urdf=scene_with(tmp_path, MOBILE_DUO, beam)).rig
    assert lift_to(rig, 200) == "Fault"
    assert call(rig.lift, "spine:switch-on")[0].status == 424
    assert call(rig.lift, "spine:fault-reset")[0].body == "SwitchedOff"
    assert lift_to(rig, 0) == "Finished"

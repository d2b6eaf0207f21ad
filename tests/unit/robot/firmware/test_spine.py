import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.calls import send, status
from support.rigs import client, idle, scene_file, scene_with

from franka_sim import Rig
from franka_sim.api.devices import SpineCommand
from franka_sim.robot.firmware.mobile.spine import Spine
from franka_sim.server.ipc.messages.spine import CommandSpine, GetSpinePosition, GetSpineState, MoveSpine
from franka_sim.server.realtime.handlers.spine import spine_handlers
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.mirror import Mirror
from franka_sim.world.scene.config import MOBILE_DUO

pytestmark = pytest.mark.conformance

MOVE = {"position": 400, "velocity": 100, "acceleration": 200, "deceleration": 200}
JOINT, CARRIAGE = "franka_spine_vertical_joint", "franka_spine_mounting_point"


def call(spine, message):
    return send(spine_handlers(spine), message)


def command(spine, which):
    return call(spine, CommandSpine(which, ""))


def move(spine, body):
    return call(spine, MoveSpine(body, ""))


def switched_on(position=0.0):
    spine = Spine(0, 0.85, 0.1, position)
    assert command(spine, SpineCommand.SWITCH_ON) == ["SwitchedOn"]
    return spine


def path(spine, answers):
    positions = [spine.position]
    while not answers:
        spine.tick()
        positions.append(spine.position)
    return np.array(positions)


def test_a_move_blocks_for_the_length_of_its_trapezoid():
    spine = switched_on()
    answers = move(spine, MOVE)
    assert len(path(spine, answers)) == pytest.approx(4500, abs=2)
    assert answers == ["Finished"]
    assert call(spine, GetSpinePosition())[0] == 400


@given(st.integers(0, 200), st.integers(20, 300), st.integers(20, 3000), st.integers(20, 3000))
def test_a_move_keeps_its_speed_and_both_ramps(target, velocity, acceleration, deceleration):
    spine = switched_on(0.1)
    body = {"position": target, "velocity": velocity, "acceleration": acceleration, "deceleration": deceleration}
    positions = path(spine, move(spine, body)) * 1000
    speeds = np.abs(np.diff(positions, prepend=100, append=target)) * 1000
    assert positions[-1] == pytest.approx(target)
    assert speeds.max() < min(velocity, 100) + 1e-6
    assert -deceleration - 0.01 < np.diff(speeds).min() * 1000 <= np.diff(speeds).max() * 1000 < acceleration + 0.01


def test_a_move_in_the_wrong_state_or_while_busy_gets_424():
    assert status(move(Spine(0, 0.85, 0.1), MOVE)[0]) == 424
    spine = switched_on()
    assert move(spine, MOVE) == []
    assert status(move(spine, MOVE)[0]) == 424


@pytest.mark.parametrize(
    "change", [{"position": 851}, {"position": 0.4}, {"velocity": 0}, {"acceleration": None}, {"deceleration": True}]
)
def test_a_bad_move_gets_400_naming_the_field(change):
    (answer,) = move(switched_on(), MOVE | change)
    assert (status(answer), str(answer).split()[0]) == (400, *change)


@pytest.mark.parametrize(
    ("stop", "reply", "reason", "final"),
    [
        (SpineCommand.QUICK_STOP, "QuickStopActive", "QuickStop", "SwitchedOff"),
        (SpineCommand.SWITCH_OFF, "SwitchedOff", "SwitchedOff", "SwitchedOff"),
    ],
)
def test_stops_ramp_down_and_answer_the_open_move(stop, reply, reason, final):
    spine = switched_on()
    answers = move(spine, MOVE)
    idle(spine, 1000)
    assert command(spine, stop)[0] == reply
    assert np.ptp(path(spine, answers)) == pytest.approx(0.005, abs=1e-4)
    assert (answers[0], call(spine, GetSpineState())[0]) == (reason, final)


def test_a_quick_stop_at_rest_ends_switched_off():
    spine = switched_on()
    command(spine, SpineCommand.QUICK_STOP)
    spine.tick()
    assert call(spine, GetSpineState())[0] == "SwitchedOff"


def lift_to(rig, position):
    command(rig.lift, SpineCommand.SWITCH_ON)
    answers = move(rig.lift, MOVE | {"position": position})
    while not answers:
        rig.tick()
    return answers[0]


def test_the_lift_carries_head_and_arms_and_holds_still():
    rig = client(MOBILE_DUO).rig
    links = ("head_link", "left_fr3v2_link8", "right_fr3v2_link8")
    before = [rig.plant.pose(link)[:3, 3] for link in links]
    assert lift_to(rig, 150) == "Finished"
    command(rig.lift, SpineCommand.SWITCH_OFF)
    for _ in range(5):
        assert call(rig.lift, GetSpinePosition())[0] == 150
        idle(rig, 100)
    for link, start in zip(links, before, strict=True):
        assert rig.plant.pose(link)[:3, 3] - start == pytest.approx([0, 0, 0.15], abs=1e-4)


def test_a_blocked_lift_faults_until_it_is_reset(tmp_path):
    beam = """<link name="world"><xacro:block size="0.15 0.3 0.1" at="0.45 0 0.95" solid="true"/></link>
        <xacro:weld child="base_link" parent="world"/>"""
    rig = client(MOBILE_DUO, scene_urdf=scene_with(tmp_path, MOBILE_DUO, beam)).rig
    assert lift_to(rig, 200) == "Fault"
    assert status(command(rig.lift, SpineCommand.SWITCH_ON)[0]) == 424
    assert command(rig.lift, SpineCommand.FAULT_RESET)[0] == "SwitchedOff"
    assert lift_to(rig, 0) == "Finished"


@pytest.mark.parametrize(
    ("table", "upper", "warns"),
    [
        ("", 0.77, False),
        ("limits.lift.speed = 0.2", 0.77, False),
        ("limits.lift.upper = 0.85", 0.85, False),
        ("keyframes.home.lift = 0.3\nkeyframes.up.lift = 0.82", 0.82, True),
        ("keyframes.home.lift = 0.85", 0.85, True),
        ("limits.lift.lower = 0.8", 0.85, True),
    ],
)
def test_the_lift_travels_to_770_mm_unless_its_scene_goes_higher(tmp_path, caplog, table, upper, warns):
    rig = Rig(scene_file(tmp_path, table, "mobile-duo"))
    assert ("set limits.lift.upper" in caplog.text) == warns
    rig.tick({"franka_spine_vertical_joint": upper})
    with pytest.raises(ValueError, match=f"{upper:g}"):
        rig.tick({"franka_spine_vertical_joint": upper + 0.001})


def test_a_move_or_a_goal_above_the_user_limit_does_not_pass_it(caplog):
    rig = client(MOBILE_DUO).rig
    command(rig.lift, SpineCommand.SWITCH_ON)
    (answer,) = move(rig.lift, MOVE | {"position": 771})
    assert status(answer) == 400 and "0 to 770 mm" in str(answer) and "limits.lift" in str(answer)
    for height in (0.77, 0.84, 0.85):
        rig.lift.head_for(height)
    assert rig.lift.telemetry()[2] == 0.77 and caplog.text.count("it stops at 770 mm") == 1


def spare_kilograms(rig):
    """By statics: the thrust of 670 N, less the weight of all that the engine has on the carriage."""
    return 670 / 9.81 - rig.plant.model.body(CARRIAGE).subtreemass.item()


@pytest.mark.parametrize(("excess", "ending"), [(-0.5, "Finished"), (0.5, "Fault")])
def test_the_heaviest_load_that_it_lifts_is_that_of_statics(tmp_path, excess, ending):
    mass = spare_kilograms(client(MOBILE_DUO).rig) + excess
    load = f"""<link name="load"><xacro:weight kg="{mass}" at="0 0 0" inertia="0.1 0 0 0.1 0 0.1"/></link>
        <xacro:weld child="load" parent="{CARRIAGE}"/>"""
    rig = client(MOBILE_DUO, scene_urdf=scene_with(tmp_path, MOBILE_DUO, load)).rig
    command(rig.lift, SpineCommand.SWITCH_ON)
    answers = move(rig.lift, MOVE | {"position": 30, "acceleration": 50})  # which takes 0.35 kg of the thrust
    idle(rig, 1500)
    assert 30 < mass < 33 and answers == [ending]
    assert rig.lift.height == pytest.approx(0.03 if excess < 0 else 0, abs=5e-4)


@pytest.mark.parametrize("way", ["a long move", "a short move", "a goal"])
def test_too_heavy_a_load_stalls_it_with_an_explanation_but_is_held_and_can_be_lowered(way, caplog):
    rig = client(MOBILE_DUO).rig
    lift_to(rig, 30)
    rig.plant.push(CARRIAGE, [0, 0, -9.81 * (spare_kilograms(rig) + 10)])
    idle(rig, 300)
    if way == "a goal":
        rig.lift.head_for(0.2)
    else:
        assert lift_to(rig, 200 if way == "a long move" else 32) == "Fault"
    idle(rig, 1000)
    assert (rig.lift.state.value, rig.lift.height) == ("Fault", pytest.approx(0.03, abs=5e-4))
    (event,) = [event for event in rig.journal.since(0)["events"] if event["kind"] == "fault"]
    assert "stalled at 30 mm on its way up" in event["message"] and "670 N" in event["message"]
    assert event["message"] in caplog.text
    command(rig.lift, SpineCommand.FAULT_RESET)
    assert lift_to(rig, 10) == "Finished" and rig.lift.height == pytest.approx(0.01, abs=5e-4)


def test_a_stop_ends_a_move_that_cannot_go_on():
    rig = client(MOBILE_DUO).rig
    rig.plant.push(CARRIAGE, [0, 0, -400])
    command(rig.lift, SpineCommand.SWITCH_ON)
    answers = move(rig.lift, MOVE)
    idle(rig, 250)
    command(rig.lift, SpineCommand.QUICK_STOP)
    idle(rig, 100)
    rig.plant.push(CARRIAGE, [0, 0, 0])
    idle(rig, 200)
    assert answers == ["QuickStop"] and rig.lift.height == pytest.approx(0, abs=5e-4)


def by_mirror(rig):
    rig.add_driver(mirror := Mirror(rig, kinematic=False))
    return lambda: mirror.follow({JOINT: 0.02}, 300)


def by_controls(rig):
    controls = Controls(rig)
    return lambda: (controls.set({JOINT: 0.02}), controls.tick())


def by_move(rig):
    command(rig.lift, SpineCommand.SWITCH_ON)
    return lambda: move(rig.lift, MOVE | {"position": 20})


@pytest.mark.parametrize("way", [by_move, by_controls, by_mirror, lambda rig: lambda: rig.lift.head_for(0.02)])
def test_after_a_cold_start_nothing_moves_it_until_the_bases_desk_powers_it(way, caplog):
    rig = client(MOBILE_DUO, desk=True, cold_start=True).rig
    ask = way(rig)
    for height in (0.0, 0.02):
        ask()
        idle(rig, 900)
        assert rig.lift.height == pytest.approx(height, abs=2e-4)
        rig.desks["base"].set_spine_power(True)
    assert caplog.text.count("/api/spine/power:on") == (way not in (by_move, by_mirror))


def test_power_outlasts_resets_and_snapshots_but_not_the_bases_reboot():
    rig = client(MOBILE_DUO, desk=True, cold_start=True).rig
    desk, restore = rig.desks["base"], rig.snapshot()
    rig.reset()
    assert command(rig.lift, SpineCommand.SWITCH_ON) == ["SwitchedOn"]
    (refusal,) = move(rig.lift, MOVE)
    assert (status(refusal), refusal.code, rig.lift.state.value) == (424, "NoPower", "SwitchedOn")
    desk.set_spine_power(True)
    for jump in (rig.reset, restore, rig.desks["left"].reboot):
        jump()
        assert desk.status().spine_powered
    command(rig.lift, SpineCommand.SWITCH_ON)
    answers = move(rig.lift, MOVE)
    idle(rig, 600)
    desk.reboot()
    idle(rig, 200)
    assert (answers, rig.lift.state.value) == (["SwitchedOff"], "SwitchedOn") and rig.lift.height < 0.045
    assert status(move(rig.lift, MOVE)[0]) == 424


def test_a_kinematic_mirror_shows_the_lift_without_power_and_without_straining_it():
    rig = client(MOBILE_DUO, desk=True, cold_start=True).rig
    rig.add_driver(mirror := Mirror(rig, kinematic=True))
    for height in (0.3, 0.31):
        mirror.follow({JOINT: height}, 100)
        idle(rig, 50)
    assert rig.lift.height == pytest.approx(0.305, abs=1e-3)
    assert rig.lift.telemetry()[1] == pytest.approx(rig.lift.drive.weight, abs=5)


def test_a_mirror_that_is_far_off_is_reached_at_a_spines_speed():
    rig, heights = client(MOBILE_DUO).rig, []
    rig.add_driver(mirror := Mirror(rig, kinematic=False))
    mirror.follow({JOINT: 0.15}, 10)
    for _ in range(1500):
        rig.tick()
        heights.append(rig.lift.height)
    assert np.diff(heights).max() < 0.35e-3 and max(heights) == pytest.approx(0.15, abs=1e-3)

import numpy as np
import pytest
from support.process import PHYSICS
from support.rigs import client, contacts, cube, errors, idle, move_by, move_joints, scene_with

from franka_sim._util.compiled.program import Program
from franka_sim._util.errors import SetupError
from franka_sim.robot.fci.gripper import GRIPPER, GripperCommand, GripperStatus
from franka_sim.robot.tools.fci_tool import MOST_OPEN
from franka_sim.robot.tools.kind import HandSettings
from franka_sim.server.rig.controls import Controls
from franka_sim.world.scene.config import SINGLE
from franka_sim.world.scene.schema import Scene

pytestmark = pytest.mark.conformance


def send(rig, command, **fields):
    layout, answers = GRIPPER.requests[command], []
    rig.tools["arm"].request(command, layout.parse(layout.build(fields)), answers.append)
    return answers


def answer(rig, answers):
    while not answers:
        rig.tick()
    return answers[0]


def call(rig, command, **fields):
    return answer(rig, send(rig, command, **fields))


def with_hand(object_width=None, **settings):
    return client(scene=Scene(1, "single", hand=HandSettings(**settings)), gripper_object_width=object_width).rig


def grasp(rig, width, force=40, inner=0.005, outer=0.005):
    return call(
        rig, GripperCommand.Grasp, width=width, epsilon={"inner": inner, "outer": outer}, speed=0.1, force=force
    )


@pytest.fixture
def around_cube(tmp_path):
    return at_cube(tmp_path)


def at_cube(folder, **config):
    arm = client(scene_urdf=scene_with(folder, SINGLE, cube("fr3_link0", "0.45 0.003 0.02")), **config)
    move_by(arm, [0.45, 0, 0.1] - arm.state["O_T_EE"][12:15], 2)
    move_by(arm, [0, 0, -0.078])
    return arm


@pytest.mark.parametrize(
    ("width", "speed", "ticks"), [(0.078, 0.1, 1000), (0, 0.1, 1390), (0, 5, 1390), (0.04, 0.02, 2590)]
)
def test_a_move_starts_late_keeps_its_speed_and_answers_in_the_reported_time(width, speed, ticks):
    rig = client().rig
    began, answers = rig.time, send(rig, GripperCommand.Move, width=width, speed=speed)
    idle(rig, 575)
    assert rig.tools["arm"].width == pytest.approx(0.08, abs=1e-5)
    assert answer(rig, answers) is GripperStatus.Success
    assert rig.time - began == pytest.approx(ticks, abs=10)
    assert rig.tools["arm"].width == pytest.approx(width, abs=2e-4)


@pytest.mark.parametrize(("delay", "ticks"), [(0, 27), (0.29, 500)])
def test_a_scene_sets_the_delay(delay, ticks):
    rig = with_hand(delay=delay)
    began = rig.time
    call(rig, GripperCommand.Move, width=0.078, speed=0.1)
    assert rig.time - began == pytest.approx(ticks, abs=3)


def test_a_scene_without_a_hand_cannot_set_one():
    with pytest.raises(SetupError, match="hand: no arm has a Franka Hand"):
        client(tool="vacuum", scene=Scene(1, "single", hand=HandSettings(delay=0)))


def test_commands_wait_for_their_turn_up_to_a_limit(caplog):
    rig = client().rig
    answers = [send(rig, GripperCommand.Move, width=0.07 - n / 1000, speed=0.1) for n in range(MOST_OPEN + 1)]
    idle(rig, 2100)
    assert answers == [[GripperStatus.Success]] * 2 + [[]] * (MOST_OPEN - 2) + [[GripperStatus.Fail]]
    assert rig.tools["arm"].width == pytest.approx(0.069, abs=2e-4)
    assert caplog.text.count("cannot be steered in real time") == 1


@pytest.mark.parametrize("driver", ["controls", "owners"])
def test_our_own_drivers_have_the_delay_and_send_only_the_newest_set_point(driver):
    rig = client().rig
    hand, controls, widths = rig.tools["arm"], Controls(rig), []
    for step in range(2600):
        width = [0.08, 0.06, 0.01, 0.04][min(3, step // 100)]
        controls.set({"fr3_finger_joint1": width / 2}) if driver == "controls" else rig.owners.grip("arm", width)
        assert hand.telemetry()[2] == pytest.approx(width)
        rig.tick()
        widths.append(hand.width)
    assert [widths[tick] for tick in (670, 900, 1670, 1900)] == pytest.approx([0.08, 0.06, 0.06, 0.04], abs=2e-4)
    assert (min(widths), hand.busy) == (pytest.approx(0.04, abs=2e-4), False)


def test_a_hand_without_delay_that_is_interruptible_follows_set_points():
    rig = with_hand(delay=0, interruptible=True)
    for width, ticks, reached in ((0.01, 200, 0.06), (0.07, 120, 0.07)):
        rig.owners.grip("arm", width)
        idle(rig, ticks)
        assert rig.tools["arm"].width == pytest.approx(reached, abs=5e-4)


def test_a_set_point_that_a_snapshot_has_lost_can_be_sent_again():
    rig = client().rig
    rig.owners.grip("arm", 0.03)
    idle(rig, 100)
    rig.snapshot()()
    rig.owners.grip("arm", 0.03)
    idle(rig, 1200)
    assert rig.tools["arm"].width == pytest.approx(0.03, abs=2e-4)


def test_a_new_hand_has_no_width_and_stays_still_until_it_is_homed(caplog):
    rig = with_hand(homed=False)
    hand = rig.tools["arm"]
    assert (call(rig, GripperCommand.Move, width=0.04, speed=0.1), grasp(rig, 0)) == (GripperStatus.Unsuccessful,) * 2
    assert (hand.state()["max_width"], hand.width) == (0, pytest.approx(0.08, abs=1e-5))
    assert "call homing" in caplog.text
    call(rig, GripperCommand.Homing)
    assert (hand.max_width, call(rig, GripperCommand.Move, width=0.04, speed=0.1)) == (0.08, GripperStatus.Success)


@pytest.mark.parametrize("speed", [0.02, 0.1])
def test_every_state_after_a_moves_answer_has_its_width(speed):
    rig = client().rig
    for width in (0.03, 0.06):
        call(rig, GripperCommand.Move, width=width, speed=speed)
        for _ in range(70):
            assert rig.tools["arm"].width == pytest.approx(width, abs=2e-5)
            rig.tick()


def test_homing_closes_and_opens():
    rig = client().rig
    answers, widths = send(rig, GripperCommand.Homing), []
    while not answers:
        rig.tick()
        widths.append(rig.tools["arm"].width)
    assert (min(widths), widths[-1], rig.tools["arm"].max_width) == pytest.approx((0, 0.08, 0.08), abs=2e-4)


@pytest.mark.parametrize(
    ("interruptible", "status", "width"), [(False, GripperStatus.Success, 0.01), (True, GripperStatus.Aborted, 0.06)]
)
def test_a_move_runs_to_its_end_in_spite_of_a_stop_unless_the_scene_says_otherwise(interruptible, status, width):
    rig = with_hand(interruptible=interruptible)
    answers = send(rig, GripperCommand.Move, width=0.01, speed=0.05)
    idle(rig, 980)
    assert call(rig, GripperCommand.Stop) is GripperStatus.Success
    idle(rig, 400)
    assert (answers, rig.tools["arm"].width) == ([status], pytest.approx(width, abs=2e-4))


def test_a_grasp_of_air_closes_and_fails():
    rig = client().rig
    assert grasp(rig, 0.04) is GripperStatus.Unsuccessful
    assert rig.tools["arm"].width == pytest.approx(0, abs=2e-4)


@pytest.mark.parametrize(
    ("width", "inner", "outer", "holds"),
    [(0.05, 0.011, 0, True), (0.05, 0.009, 1, False), (0, 0, 0.041, True), (0, 1, 0.039, False)],
)
def test_a_grasp_compares_the_width_with_its_epsilons(width, inner, outer, holds):
    rig = client(gripper_object_width=0.04).rig
    assert (grasp(rig, width, inner=inner, outer=outer) is GripperStatus.Success) == holds
    assert rig.tools["arm"].is_grasped == holds


def pressing(rig):
    return sum(pressure for point, pressure in contacts(rig) if point[2] > 0.001) / 2


@pytest.mark.parametrize(("asked", "force"), [(1, 30), (70, 70)])
def test_each_finger_presses_with_the_commanded_force_or_its_least(around_cube, asked, force):
    rig = around_cube.rig
    assert grasp(rig, 0.04, asked) is GripperStatus.Success
    idle(rig, 200)
    assert pressing(rig) == pytest.approx(force, rel=0.05)


@pytest.mark.parametrize("force", [30, 140])
def test_a_failed_grasp_lets_go_after_a_second(around_cube, force):
    rig = around_cube.rig
    assert grasp(rig, 0.01, force) is GripperStatus.Unsuccessful
    idle(rig, 950)
    assert (pressing(rig), rig.tools["arm"].is_settled) == (pytest.approx(force, rel=0.05), False)
    idle(rig, 150)
    assert (pressing(rig), rig.tools["arm"].is_settled) == (0, True)
    assert rig.tools["arm"].width == pytest.approx(0.04, abs=0.001)


@pytest.mark.parametrize(("settings", "width", "force"), [({}, 0.08, 0), ({"repeated_grasp": "holds"}, 0.04, 50)])
def test_a_second_grasp_is_unsuccessful_and_opens_the_fingers(tmp_path, settings, width, force):
    rig = at_cube(tmp_path, scene=Scene(1, "single", hand=HandSettings(**settings))).rig
    assert [grasp(rig, 0.04, 50), grasp(rig, 0.04, 70)] == [GripperStatus.Success, GripperStatus.Unsuccessful]
    idle(rig, 1200)
    assert (rig.tools["arm"].width, pressing(rig)) == (pytest.approx(width, abs=1e-3), pytest.approx(force, rel=0.05))
    assert rig.tools["arm"].is_grasped == bool(force)
    call(rig, GripperCommand.Stop)
    assert grasp(rig, 0.04, 70) is GripperStatus.Success


@pytest.mark.parametrize("holds", [False, True])
def test_a_scene_sets_the_stall_and_what_follows_it(tmp_path, holds):
    rig = at_cube(tmp_path, scene=Scene(1, "single", hand=HandSettings(stall=0.5, holds_after_stall=holds))).rig
    began = rig.time
    assert call(rig, GripperCommand.Move, width=0.01, speed=0.1) is GripperStatus.Unsuccessful
    assert rig.time - began == pytest.approx(580 + 400 + 50 + 500, abs=40)
    idle(rig, 200)
    assert (pressing(rig) > 35) == holds


def test_a_blocked_move_stalls_for_100_seconds_and_the_log_says_why_at_once(caplog):
    rig = client(gripper_object_width=0.04).rig
    answers = send(rig, GripperCommand.Move, width=0.01, speed=0.1)
    later = send(rig, GripperCommand.Move, width=0.08, speed=0.1)
    idle(rig, 1100)
    assert "the move to 0.0100 m is blocked at 0.0400 m" in caplog.text
    ticks, hand_alone = 0, Program(rig.tools["arm"].before_step())
    while not answers:  # the fingers stand still, so the physics need not run
        hand_alone()
        ticks += 1
    assert (answers, ticks) == ([GripperStatus.Unsuccessful], pytest.approx(100_000, rel=0.01))
    assert (caplog.text.count("is blocked"), later) == (1, [])


@pytest.mark.parametrize("freed", [True, False])
def test_a_blocked_move_goes_on_when_freed_and_ends_at_a_stop(around_cube, freed):
    rig = around_cube.rig
    answers = send(rig, GripperCommand.Move, width=0.01, speed=0.1)
    idle(rig, 1500)
    assert (answers, pressing(rig)) == ([], pytest.approx(40, rel=0.1))
    if freed:
        rig.plant.push("cube", [200, 0, 0])
        idle(rig, 20)
        rig.plant.push("cube", [0, 0, 0])
        idle(rig, 500)
    else:
        call(rig, GripperCommand.Stop)
    assert answers == [GripperStatus.Success if freed else GripperStatus.Aborted]


def test_our_own_drivers_do_not_wait_for_a_blocked_move():
    rig = client(gripper_object_width=0.04).rig
    Controls(rig).set({"fr3_finger_joint1": 0.005})
    idle(rig, 1100)
    assert not rig.busy
    rig.owners.grip("arm", 0.06)
    idle(rig, 1010)
    assert (rig.busy, rig.tools["arm"].width) == (False, pytest.approx(0.06, abs=2e-4))


def test_a_grasped_cube_stays_held_through_a_fast_move_and_drops_when_let_go(around_cube):
    arm, rig = around_cube, around_cube.rig
    in_hand = lambda: np.linalg.inv(rig.plant.pose("fr3_hand")) @ rig.plant.pose("cube")  # noqa: E731
    assert grasp(rig, 0.04, 30) is GripperStatus.Success
    move_by(arm, [0, 0, 0.3], 1.5)
    before, here = in_hand(), arm.state["q_d"].copy()
    for goal in (here + np.array([1, -0.4, 0, 0.4, 1, 0.5, 1]), here):
        assert np.abs(move_joints(arm, goal, 0.85)["dq"]).max() > 2.3
    idle(rig, 5000)
    assert (errors(arm), rig.tools["arm"].is_grasped) == (set(), True)
    assert in_hand() == pytest.approx(before, abs=5e-4 if PHYSICS == "mujoco" else 0.02)  # docs/genesis.md
    assert arm.state["O_F_ext_hat_K"][2] == pytest.approx(0.981, abs=0.05)
    call(rig, GripperCommand.Move, width=0.08, speed=0.1)
    idle(rig, 500)
    assert rig.plant.pose("cube")[2, 3] < 0.04

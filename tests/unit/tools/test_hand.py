import numpy as np
import pytest
from support.process import PHYSICS
from support.rigs import client, contacts, cube, errors, idle, move_by, move_joints, scene_with

from franka_sim._util.compiled.program import Program
from franka_sim.fci.gripper import GRIPPER, GripperCommand, GripperStatus
from franka_sim.rig.drivers.controls import Controls
from franka_sim.scene.config import SINGLE

pytestmark = pytest.mark.conformance


def send(rig, command, **fields):
    layout, answers = GRIPPER.requests[command], []
    rig.tools["arm"].request(command, layout.parse(layout.build(fields)), answers.append)
    return answers


def call(rig, command, **fields):
    answers = send(rig, command, **fields)
    while not answers:
        rig.tick()
    return answers[0]


def grasp(rig, width, force=40, inner=0.005, outer=0.005):
    return call(
        rig, GripperCommand.Grasp, width=width, epsilon={"inner": inner, "outer": outer}, speed=0.1, force=force
    )


@pytest.fixture
def around_cube(tmp_path):
    arm = client(scene_urdf=scene_with(tmp_path, SINGLE, cube("fr3_link0", "0.45 0.003 0.02")))
    move_by(arm, [0.45, 0, 0.1] - arm.state["O_T_EE"][12:15], 2)
    move_by(arm, [0, 0, -0.078])
    return arm


@pytest.mark.parametrize(("speed", "ticks"), [(0.02, 2000), (0.1, 400), (5, 400)])
def test_a_move_keeps_its_speed_and_answers_on_arrival(speed, ticks):
    rig = client().rig
    began = rig.time
    assert call(rig, GripperCommand.Move, width=0.04, speed=speed) is GripperStatus.Success
    assert rig.time - began == pytest.approx(ticks, abs=10)
    assert rig.tools["arm"].width == pytest.approx(0.04, abs=2e-4)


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


def test_stop_aborts_the_action_and_halts_in_place():
    rig = client().rig
    answers = send(rig, GripperCommand.Move, width=0, speed=0.05)
    idle(rig, 400)
    assert call(rig, GripperCommand.Stop) is GripperStatus.Success
    idle(rig, 400)
    assert (answers, rig.tools["arm"].width) == ([GripperStatus.Aborted], pytest.approx(0.06, abs=2e-4))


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


def test_a_second_grasp_is_unsuccessful_until_the_hand_has_stopped(around_cube):
    rig = around_cube.rig
    assert [grasp(rig, 0.04, 50), grasp(rig, 0.04, 70)] == [GripperStatus.Success, GripperStatus.Unsuccessful]
    idle(rig, 1200)
    assert (rig.tools["arm"].is_grasped, pressing(rig)) == (True, pytest.approx(50, rel=0.05))
    call(rig, GripperCommand.Stop)
    assert grasp(rig, 0.04, 70) is GripperStatus.Success


def test_a_blocked_move_stalls_for_100_seconds_and_the_log_says_why_at_once(caplog):
    rig = client(gripper_object_width=0.04).rig
    answers = send(rig, GripperCommand.Move, width=0.01, speed=0.1)
    idle(rig, 600)
    assert "the move to 0.0100 m is blocked at 0.0400 m" in caplog.text
    ticks, hand_alone = 0, Program(rig.tools["arm"].before_step())
    while not answers:  # the fingers stand still, so the physics need not run
        hand_alone()
        ticks += 1
    assert (answers, ticks) == ([GripperStatus.Unsuccessful], pytest.approx(100_000, rel=0.01))
    assert caplog.text.count("is blocked") == 1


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
    idle(rig, 600)
    assert not rig.busy
    rig.owners.grip("arm", 0.02)
    idle(rig, 200)
    assert not rig.busy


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

"""Reports from real robots that show only through a client. The rules themselves are tested in memory."""

import itertools
import re

import pytest
from support.process import Server


@pytest.fixture(scope="module")
def lockstep():
    with Server("--lockstep", "--gripper-object-width", 0.04) as server:
        yield server


def test_a_finish_at_speed_in_lockstep_reports_no_lost_packets(lockstep, connect, franka):
    robot = connect(lockstep.hosts["arm"])
    control = robot.start_joint_velocity_control(franka.ControllerMode.JointImpedance)
    with pytest.raises(franka.ControlException, match="still moving") as raised:
        for tick in range(301):
            control.readOnce()
            command = franka.JointVelocities([0.002 * tick] + [0] * 6)
            command.motion_finished = tick == 300
            control.writeOnce(command)
    assert not re.search("success_rate: -|packets lost", str(raised.value))
    robot.automatic_error_recovery()


def test_the_hand_s_time_rises_while_time_stands_and_across_a_reset(lockstep, franka):
    hand, times = franka.Gripper(lockstep.hosts["arm"]), []
    for between in (lambda: lockstep.api.step(500), lambda: None, lockstep.api.reset, lambda: lockstep.api.step(500)):
        between()
        hand.read_once()  # one state may have been on its way
        times.append(hand.read_once().time.to_sec())
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert min(gaps) > 0 and gaps[-1] >= 0.5


def test_a_second_grasp_returns_false_and_opens_the_fingers(lockstep, franka):
    hand = franka.Gripper(lockstep.hosts["arm"])
    assert [hand.grasp(0.04, 0.1, 40), hand.grasp(0.04, 0.1, 40), hand.read_once().is_grasped] == [True, False, False]
    assert hand.read_once().width == pytest.approx(0.08, abs=2e-4)


def test_a_small_move_takes_a_second(lockstep, franka):
    began = lockstep.api.state()["time"]
    assert franka.Gripper(lockstep.hosts["arm"]).move(0.078, 0.1)
    assert lockstep.api.state()["time"] - began == pytest.approx(1, abs=0.005)


@pytest.mark.slow
def test_a_blocked_move_answers_after_100_seconds_of_robot_time(lockstep, franka):
    began = lockstep.api.state()["time"]
    assert not franka.Gripper(lockstep.hosts["arm"]).move(0.01, 0.1)
    assert lockstep.api.state()["time"] - began == pytest.approx(0.58 + 100.5, abs=1)
    lockstep.expect("is blocked at 0.0400 m")

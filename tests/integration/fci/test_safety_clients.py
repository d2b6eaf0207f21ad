"""Safety stops as pylibfranka and franky see them, and the recovery through Desk and the control API."""

import subprocess
from pathlib import Path

import pytest
from support.interpreter import python_call
from support.process import ROOT, Server, script
from support.rigs import scene_file
from support.wire_client import WireClient

from franka_sim.client import SimError
from franka_sim.robot.fci.enums import Command
from franka_sim.robot.fci.robot import CARTESIAN_LIMIT

pytestmark = pytest.mark.slow
WALL = 'safety.rules.wall = { robot = "arm", keep_inside = { size = [2, 2, 0.7], position = [0, 0, 0.35] } }'


def turn_elbow(franka, robot, acceleration):
    control = robot.start_joint_velocity_control(franka.ControllerMode.JointImpedance)
    for tick in range(601):
        control.readOnce()
        command = franka.JointVelocities([0, 0, 0, acceleration * min(tick, 600 - tick) / 1000, 0, 0, 0])
        command.motion_finished = tick == 600
        control.writeOnce(command)


def test_pylibfranka_is_preempted_then_rejected_and_explain_says_why(tmp_path, franka, connect):
    recording = tmp_path / "run.mcap"
    with Server("--scene", scene_file(tmp_path, WALL), "--lockstep", "--record", recording) as server:
        robot = connect(server.hosts["arm"])
        with pytest.raises(franka.ControlException, match="preempted due to activated safety function"):
            turn_elbow(franka, robot, 1)
        state = robot.read_once()
        assert state.robot_mode == franka.RobotMode.Other and not state.current_errors
        with pytest.raises(franka.CommandException, match="manual error recovery required"):
            robot.automatic_error_recovery()
        with pytest.raises(franka.ControlException, match="rejected due to activated safety function"):
            turn_elbow(franka, robot, -1)
        server.api.recover_safety("arm")
        turn_elbow(franka, robot, -1)
        server.api.emergency_stop("arm")
        with pytest.raises(franka.ControlException, match=r'current mode \("Other"\)'):
            turn_elbow(franka, robot, -1)
        with pytest.raises(SimError, match="emergency stop is pressed"):
            server.api.recover_safety("arm")
    told = subprocess.run([script("franka-sim"), "explain", recording], capture_output=True, text=True).stdout
    assert "rule wall (keep_inside): the wrist is" in told and "the emergency stop (x31) is pressed" in told


def test_in_real_time_an_arm_stops_at_the_box(tmp_path, franka, connect):
    with Server("--scene", scene_file(tmp_path, WALL), "--no-enforce-comm-constraints") as server:
        with pytest.raises(franka.ControlException, match="preempted due to activated safety function"):
            turn_elbow(franka, connect(server.hosts["arm"]), 1)
        server.api.recover_safety("arm")
        assert server.api.state()["robots"]["arm"]["mode"] == "Idle"


def test_on_system_5_8_a_rule_refuses_every_move_as_user_stopped(tmp_path, franka, connect):
    with Server("--scene", scene_file(tmp_path, f'{WALL}\nsafety.system = "5.8"'), "--lockstep") as server:
        robot = connect(server.hosts["arm"])
        assert robot.read_once().robot_mode == franka.RobotMode.UserStopped
        with pytest.raises(franka.ControlException, match=r'current mode \("User stopped"\)'):
            turn_elbow(franka, robot, -1)
        server.expect("this system is older than 5.10")


def test_on_system_5_9_a_rule_fails_the_connection(tmp_path, franka, connect):
    with Server("--scene", scene_file(tmp_path, f'{WALL}\nsafety.system = "5.9.1"')) as server:
        with pytest.raises(franka.CommandException, match="Get Robot Model command rejected"):
            connect(server.hosts["arm"])
        server.expect("GetRobotModel rejected: this system is older than 5.10")


def test_franky_recovers_through_desk(tmp_path):
    with Server("--scene", scene_file(tmp_path, WALL), "--lockstep", "--desk", "--desk-port", 8443) as server:
        program = Path(__file__).with_name("programs") / "franky_safety.py"
        done = subprocess.run(python_call(program, "recover", server.hosts["arm"]), capture_output=True, timeout=120)
        assert done.returncode == 0, done.stderr.decode()


def test_a_panda_s_client_reads_a_virtual_wall():
    with Server("--scene", str(ROOT / "tests/matrix/panda_safety.toml"), "--robot", "panda") as server:
        wire = WireClient(server.hosts["arm"], 5)
        wire.response()
        wall, none = (CARTESIAN_LIMIT.parse(wire.call(Command.GetCartesianLimit, id=each)[1:]) for each in (1, 2))
        assert wall.object_activation and wall.object_world_size == [0.1, 1, 1] and not none.object_activation

"""What franka_ros2 relies on, through the real libfranka."""

import json
import signal
import subprocess
import sys
import time

import pytest
from support.libfranka import CppRobot
from support.process import ROOT, Server, wait_until

pytestmark = pytest.mark.usefixtures("franka")
both_clocks = pytest.mark.parametrize("flags", [(), ("--lockstep",)], ids=["real time", "lockstep"])


@both_clocks
def test_a_forbidden_move_throws_control_exception_and_names_the_present_mode(flags, connect, franka):
    with Server(*flags) as server:
        robot, api = connect(server.hosts["arm"]), server.api
        for mode, cause, cure in (
            ("Reflex", lambda: api.reflex("arm", "joint_reflex"), robot.automatic_error_recovery),
            ("User stopped", lambda: api.user_stop("arm"), lambda: api.user_stop("arm", False)),
            ("Guiding", lambda: api.guide("arm"), lambda: api.guide("arm", False)),
        ):
            time.sleep(0.3)  # the client's socket fills up with states of the old mode
            cause()
            with pytest.raises(franka.ControlException, match=f'current mode \\("{mode}"\\)'):
                robot.start_torque_control()
            cure()
            assert robot.start_torque_control().readOnce()[0].robot_mode == franka.RobotMode.Move


def test_a_setter_in_reflex_names_the_mode_that_the_client_last_read(single, connect, franka):
    robot = connect(single.hosts["arm"])
    single.api.reflex("arm", "cartesian_reflex")
    wait_until(lambda: robot.read_once().robot_mode == franka.RobotMode.Reflex)
    with pytest.raises(franka.CommandException, match='"Reflex"'):
        robot.set_joint_impedance([2000.0] * 7)
    robot.automatic_error_recovery()


@pytest.mark.slow
@both_clocks
def test_one_thread_may_read_while_another_starts_a_motion(flags):
    with Server(*flags) as server:
        with CppRobot(server.hosts["arm"]) as robot:
            for _ in range(20):
                robot.start_beside_a_reader()
        assert server.log.count("finished after") == 20


@pytest.mark.slow
def test_commands_on_the_wall_clock_survive_stalls_of_either_side_and_a_real_step_trips():
    with Server("--mobile-duo") as server:
        clients = [
            subprocess.Popen(
                [sys.executable, ROOT / "scripts/faults/asynchronous.py", host, "base" if role == "base" else "arm"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            for role, host in server.hosts.items()
        ]
        assert [client.stdout.readline() for client in clients] == ["moving\n"] * 3
        for process in (server.process, *clients):
            time.sleep(0.3)
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.12)
            process.send_signal(signal.SIGCONT)
        time.sleep(0.3)
        for ended in [json.loads(client.communicate(timeout=60)[0]) for client in clients]:
            assert ended["stepped"] and "velocity_discontinuity" in ended["error"], ended
        server.expect("base: .* jumps in its commands were put down to our clock")


@pytest.mark.slow
def test_the_log_and_the_health_route_tell_of_time_that_is_given_up():
    with Server() as server:
        assert server.api.health()["clock"]["given_up_s"] == 0
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        server.process.send_signal(signal.SIGCONT)
        server.expect(r"the clock is over 2 s behind, and has given up \d")
        assert server.api.health()["clock"]["given_up_s"] >= 0.49

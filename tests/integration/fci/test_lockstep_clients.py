"""Lockstep with unmodified clients."""

import math
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.interpreter import CPU_HOG, python_call
from support.process import ROOT, Process, Server, wait_until

PROGRAMS = Path(__file__).with_name("programs")
pytestmark = pytest.mark.usefixtures("franka")


def digest(pause, *hosts):
    command = [sys.executable, PROGRAMS / "lockstep.py", str(pause), *hosts]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=90).stdout


def test_states_are_bit_identical_on_a_fresh_server_after_a_reset_and_on_a_busy_host():
    flags = ("--lockstep", "--scene", "pick-place", "--seed", 5)
    with Server(*flags) as server:
        first = digest(0, server.hosts["arm"]), server.api.state()["objects"]
        assert "reflex" in server.log
        assert digest(0, server.hosts["arm"]) != first[0]
        server.api.reset(5)
        assert (digest(0.03, server.hosts["arm"]), server.api.state()["objects"]) == first
    with Server(*flags) as server, Process(CPU_HOG), Process(CPU_HOG), Process(CPU_HOG):
        assert (digest(0.2, server.hosts["arm"]), server.api.state()["objects"]) == first


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--lockstep"], []], ids=["lockstep", "real time"])
def test_a_varied_network_and_payload_stop_a_real_client_until_the_next_reset(flags):
    with Server(*flags) as server:
        command = [sys.executable, ROOT / "examples" / "move_arm.py", server.hosts["arm"]]
        for vary, error in (({"packet_burst": 20}, "communication_constraints"), ("payload=4:5", "cartesian_reflex")):
            assert server.api.reset(1, vary=vary)["varied"] == server.api.scene()["varied"] != {}
            assert error in subprocess.run(command, capture_output=True, text=True, timeout=60).stderr
        server.api.reset()
        subprocess.run(command, check=True, timeout=60)


def test_two_programs_start_on_one_tick_whichever_is_late():
    with Server("--duo", "--lockstep", "--start-together") as server:
        results = []
        for order in (("left", "right"), ("right", "left")):
            command = [sys.executable, ROOT / "examples" / "move_arm.py"]
            with Process([*command, server.hosts[order[0]]]) as early:
                wait_until(lambda: server.api.health()["waiting_for"] == [order[1]])  # noqa: B023
                assert server.api.state()["time"] == 0.1
                subprocess.run([*command, server.hosts[order[1]]], check=True, timeout=60)
                assert early.process.wait(60) == 0
            results.append(server.api.state()["joints"])
            server.api.reset()
        starts = {event["time"] for event in server.api.events()["events"] if event["kind"] == "motion_started"}
        assert results[0] == results[1] and starts == {0.1}


def test_one_thread_drives_two_arms_without_a_lost_packet():
    with Server("--duo", "--lockstep") as server:
        digest(0.01, *server.hosts.values())
        assert [(each["cycles"], each["lost"]) for each in server.api.health()["packets"].values()] == [(315, 0)] * 2


def test_a_command_gets_its_tick_before_the_stop_that_follows_it(franka, connect):
    with Server("--lockstep", "--sensors", "ideal") as server:
        robot = connect(server.hosts["arm"])
        for _ in range(100):
            control = robot.start_torque_control()
            for _ in range(3):
                control.readOnce()
                control.writeOnce(franka.Torques([0] * 7))
            del control  # which sends StopMove
        assert server.api.state()["time"] == 0.4


def test_a_client_may_think_for_longer_than_libfrankas_timeout(franka, connect):
    with Server("--lockstep") as server:
        robot = connect(server.hosts["arm"])
        control, periods = robot.start_torque_control(), []
        for pause in (1.2, 0, 1.2, 0):
            periods.append(control.readOnce()[1].to_sec())
            time.sleep(pause)
            control.writeOnce(franka.Torques([0] * 7))
        assert periods == [0, 0.001, 0.001, 0.001]
        with pytest.raises(franka.ControlException, match="communication_constraints_violation"):
            for _ in range(30):  # reading without writing loses packets, as on the robot
                control.readOnce()


def test_the_hand_and_the_spine_run_on_the_same_clock(franka):
    requests = pytest.importorskip("requests")
    with Server("--mobile-duo", "--hands", "--spine", "--lockstep") as server:
        hand = franka.Gripper(server.hosts["left"])
        assert hand.move(0.03, 0.1) and hand.read_once().width == pytest.approx(0.03, abs=2e-4)
        assert server.api.state()["time"] == pytest.approx(0.1 + 0.58 + 0.5, abs=0.01)
        session = requests.Session()
        session.trust_env, session.verify = False, server.expect(r"certificate +(\S+)")[1]
        session.post(f"https://{server.spine}/spine/api/spine:switch-on")
        move = {"position": 100, "velocity": 100, "acceleration": 100, "deceleration": 100}
        assert session.post(f"https://{server.spine}/spine/api/motion-mm:start", json=move).json() == "Finished"
        assert server.api.state()["time"] == pytest.approx(1.188 + 2, abs=0.01)
        server.api.spine_fault()
        assert session.get(f"https://{server.spine}/spine/api/state").json() == "Fault"


def test_lost_states_show_in_the_period_and_repeat_with_their_seed(franka, connect):
    with Server("--lockstep") as server:
        robot, runs = connect(server.hosts["arm"]), []
        for _ in range(2):
            server.api.packets("arm", drop_states=0.2, seed=3)
            control, periods = robot.start_torque_control(), []
            for cycle in range(300):
                periods.append(control.readOnce()[1].to_sec())
                command = franka.Torques([0] * 7)
                command.motion_finished = cycle == 299
                control.writeOnce(command)
            runs.append(periods)
        assert runs[0] == runs[1] and math.fsum(runs[0]) == pytest.approx(0.3 / 0.8, rel=0.1)


def test_franky_moves_in_lockstep():
    with Server("--lockstep") as server:
        program = python_call(PROGRAMS / "franky_client.py", "move_the_arm_and_the_hand", server.hosts["arm"])
        outputs = []
        for _ in range(2):
            server.api.reset()
            outputs.append(subprocess.check_output(program, timeout=60))
        assert outputs[0] == outputs[1]
        assert server.api.state()["robots"]["arm"]["q"] == pytest.approx([0.3, -0.5, 0, -2, 0, 1.5, 0.7], abs=2e-3)

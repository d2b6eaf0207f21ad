"""The official Python client, as its users call it."""

import math
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support.interpreter import python_call
from support.process import Process, Server
from support.rigs import smooth, unit

CLIENT = Path(__file__).with_name("programs") / "pylibfranka_client.py"
OLD_CLIENT = Path(os.environ.get("OLD_PYLIBFRANKA", Path(sys.prefix) / "pylibfranka-0.20.2"))


def stream(control, kind, values, seconds, finish=True):
    """Writes `values(t, state)` until `seconds` of robot time have passed. Returns the last state."""
    t = 0.0
    while t < seconds:
        state, period = control.readOnce()
        t += period.to_sec()
        command = kind(list(values(t, state)))
        command.motion_finished = finish and t >= seconds
        control.writeOnce(command)
    return state


def test_the_model_agrees_with_the_state(every_arm, connect):
    robot = connect(every_arm)
    state = robot.read_once()
    assert robot.load_model().gravity(state) == pytest.approx(state.tau_J, abs=0.01)
    assert np.linalg.norm(state.O_ddP_O) == pytest.approx(9.81)


def test_zero_torque_floats(every_arm, connect, franka):
    robot = connect(every_arm)
    start = robot.read_once().q
    state = stream(robot.start_torque_control(), franka.Torques, lambda *_: [0] * 7, 0.5)
    assert state.q == pytest.approx(start, abs=1e-3)
    assert state.control_command_success_rate == 1


@pytest.mark.conformance
def test_async_positions(every_arm, connect, franka):
    robot, Handler = connect(every_arm), franka.AsyncPositionControlHandler
    start = np.array(robot.read_once().q)
    handler = Handler.configure(robot, Handler.Configuration([0.3] * 7, 0.001)).handler
    for goal in (start + 0.15, start):
        assert handler.set_joint_position_target(Handler.JointPositionTarget(list(goal))).was_successful
        speeds = []
        while handler.get_target_feedback(state := robot.read_once()).status.name != "kTargetReached":
            speeds.append(np.abs(state.dq_d).max())
        assert max(speeds) == pytest.approx(0.3)
    handler.stop_control()
    state = robot.read_once()
    assert state.robot_mode == franka.RobotMode.Idle
    assert state.q == pytest.approx(start, abs=0.002)


def test_settings_show_in_the_next_state_and_outlive_the_connection(connect, franka):
    offset = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0.05, 1]
    with Server("--sensors", "ideal") as server:
        robot = connect(server.hosts["arm"])
        before = robot.read_once()
        robot.set_EE(offset)
        assert robot.read_once().O_T_EE[14] == pytest.approx(before.O_T_EE[14] - 0.05, abs=1e-5)
        robot.set_K(offset)
        robot.set_load(0.5, [0, 0, 0.1], [1e-3, 0, 0, 0, 1e-3, 0, 0, 0, 1e-3])
        with pytest.raises(franka.CommandException, match="invalid argument"):
            robot.set_joint_impedance([20000] * 7)
        server.expect(r"K_theta\[0\] is 20000, outside 0 to 14250")
        del robot
        robot = connect(server.hosts["arm"])
        while (state := robot.read_once()).time.to_sec() < before.time.to_sec() + 0.3:
            pass
        assert (state.m_total, *state.EE_T_K, *state.NE_T_EE) == pytest.approx([1.23, *offset, *offset])
        assert state.O_F_ext_hat_K[2] == pytest.approx(-0.5 * 9.81, abs=0.05)  # the declared load is not there


def test_back_to_back_motions_cancelled_at_speed(single, connect, franka):
    """What franka_ros2 does at each controller switch."""
    robot = connect(single.hosts["arm"])
    for direction in (1, -1) * 10:
        control = robot.start_joint_velocity_control(franka.ControllerMode.JointImpedance)
        stream(control, franka.JointVelocities, lambda t, _: direction * t * unit(0), 0.1, finish=False)  # noqa: B023
        del control
        control = robot.start_joint_position_control(franka.ControllerMode.JointImpedance)
        here = control.readOnce()[0].q
        stream(control, franka.JointPositions, lambda *_: here, 0.01, finish=False)  # noqa: B023
        del control
    assert robot.read_once().robot_mode == franka.RobotMode.Idle


def test_stop_preempts_the_control_loop(single, connect, franka):
    robot = connect(single.hosts["arm"])
    control = robot.start_torque_control()
    stream(control, franka.Torques, lambda *_: [0] * 7, 0.02, finish=False)
    robot.stop()
    with pytest.raises(franka.ControlException, match="preempted"):
        control.readOnce()


@pytest.mark.parametrize("stagger", [0, 0.02])
def test_one_thread_drives_three_robots_and_starts_and_ends_them_in_turn(connect, franka, stagger):
    impedance = franka.ControllerMode.JointImpedance
    with Server("--mobile-duo") as server:
        robots = {role: connect(host) for role, host in server.hosts.items()}
        running = {}

        def cycle(seconds, finish=None):
            for _ in range(round(seconds * 1000) or 1):
                states = [control.readOnce()[0] for control, _ in running.values()]
                for role, (control, command) in running.items():
                    command.motion_finished = role == finish
                    control.writeOnce(command)
            return states

        for role in ("left", "right", "base"):
            if role == "base":
                running[role] = (
                    robots[role].start_cartesian_velocity_control(impedance),
                    franka.CartesianVelocities([0] * 6),
                )
            else:
                running[role] = robots[role].start_torque_control(), franka.Torques([0] * 7)
            if stagger:
                cycle(stagger)
        assert [state.control_command_success_rate for state in cycle(0.5)] == [1, 1, 1]
        for role in ("left", "base", "right"):
            cycle(0, finish=role)
            del running[role]
            cycle(0.02)
        server.expect(r"(?s)( finished after.*){3}")


def test_a_reflex_explains_itself_and_outlives_the_connection(single, connect, franka):
    robot = connect(single.hosts["arm"])
    far = robot.read_once().q + 0.2 * unit(2)
    control = robot.start_joint_position_control(franka.ControllerMode.JointImpedance)
    with pytest.raises(franka.ControlException, match="joint_position_motion_generator_start_pose_invalid"):
        stream(control, franka.JointPositions, lambda *_: far, 1)
    single.expect(
        r"(?s)joint 3 is 0\.2 rad; the limit is 0\.02 rad.*the first command is 0\.2 rad from the arm.*q_c \["
    )
    del control, robot
    robot = connect(single.hosts["arm"])
    assert robot.read_once().robot_mode == franka.RobotMode.Reflex
    with pytest.raises(franka.ControlException, match="Reflex"):
        robot.start_torque_control()
    robot.automatic_error_recovery()
    state = robot.read_once()
    assert (state.robot_mode, bool(state.current_errors)) == (franka.RobotMode.Idle, False)
    assert state.last_motion_errors.joint_position_motion_generator_start_pose_invalid


@pytest.mark.parametrize(
    ("flags", "pause", "aborts"),
    [
        ([], 0.003, False),
        ([], 0.6, True),
        (["--lockstep"], 0.6, False),
        (["--enforce-comm-constraints"], 0.1, True),
        (["--no-enforce-comm-constraints"], 0.6, False),
    ],
)
def test_the_clock_s_modes(connect, franka, flags, pause, aborts):
    with Server(*flags) as server:
        robot = connect(server.hosts["arm"])
        control = robot.start_torque_control()
        control.readOnce()
        control.writeOnce(franka.Torques([0] * 7))
        time.sleep(pause)
        if aborts:
            with pytest.raises(franka.ControlException, match="communication_constraints_violation"):
                stream(control, franka.Torques, lambda *_: [0] * 7, 1)
        else:
            stream(control, franka.Torques, lambda *_: [0] * 7, 1)
            late = int(server.expect(r"finished after .*; (\d+) of \d+ answers would have been late")[1])
            assert late > 0 or pause < 0.1 or "--lockstep" in flags


def test_a_loop_that_sleeps_and_then_steps_meets_a_reflex_that_blames_it(connect, franka):
    with Server() as server:
        robot = connect(server.hosts["arm"])
        control = robot.start_joint_velocity_control(franka.ControllerMode.JointImpedance)
        with pytest.raises(franka.ControlException, match="communication_constraints_violation"):
            for cycle in range(200):
                control.readOnce()
                time.sleep(0.2) if cycle == 100 else None
                control.writeOnce(franka.JointVelocities([float(cycle >= 100)] + [0] * 6))
        server.expect("the scheduler's figures show that the client slept")


def test_the_base_drives_sideways_and_stops_when_its_client_is_killed(mobile, connect, franka):
    with Process(python_call(CLIENT, "drive_the_base_until_killed", mobile.hosts["base"])) as driver:
        driver.expect("rolling")
        driver.process.kill()
    mobile.expect("the client left while the robot moved")
    robot = connect(mobile.hosts["base"])
    robot.automatic_error_recovery()
    control = robot.start_cartesian_velocity_control(franka.ControllerMode.JointImpedance)
    start = control.readOnce()[0]
    assert not any(start.dq_d) and start.dq == pytest.approx([0] * 7, abs=0.03)  # it may still rock on its tyres
    speed = lambda t: 0.4 * (smooth(t, 1.5) - smooth(t - 2.5, 1.5))  # noqa: E731
    end = stream(control, franka.CartesianVelocities, lambda t, _: [0, speed(t), 0, 0, 0, 0], 4)
    # It loses 7 cm, because it steers for 0.5 s and this ramp leaves it little acceleration to catch up with.
    assert math.dist(end.O_T_EE[12:14], [start.O_T_EE[12], start.O_T_EE[13] + 0.93]) < 0.005
    with pytest.raises(Exception, match=r"(?i)mobile"):
        robot.load_model()


@pytest.mark.skipif(not OLD_CLIENT.is_dir(), reason="scripts/test.sh installs pylibfranka 0.20.2")
def test_pylibfranka_0_20_connects_to_every_robot_and_drives_the_base(mobile):
    mobile.api.reset()  # which steers the wheels straight ahead
    program = python_call(CLIENT, "load_each_model_and_drive_the_last_robot", list(mobile.hosts.values())[::-1])
    environment = os.environ | {"PYTHONPATH": str(OLD_CLIENT)}
    output = subprocess.check_output(program, env=environment, text=True, timeout=60)
    assert output.split() == ["0.20.2", "0.1"]


def test_one_thread_streams_positions_to_both_arms_from_a_state_behind_and_finishes_in_turn(duo, connect, franka):
    robots = [connect(host) for host in duo.hosts.values()]
    controls = [robot.start_joint_position_control(franka.ControllerMode.JointImpedance) for robot in robots]
    starts = [np.array(control.readOnce()[0].q_d) for control in controls]
    times, lags = [0.0, 0.0], []
    while min(times) < 1:
        read = {}
        for index, control in enumerate(controls):
            if times[index] < 1:
                read[index] = control.readOnce()
                time.sleep(0 if lags else 0.003)  # before the first commands, the clock runs on between the two reads
        lags.append(np.ptp([state.time.to_sec() for state, _ in read.values()]))
        for index, (_, period) in read.items():
            times[index] = min(1.0, times[index] + period.to_sec() * (len(lags) > 1))
            command = franka.JointPositions(starts[index] + 0.05 * (1 - math.cos(math.tau * times[index])))
            command.motion_finished = times[index] == 1
            controls[index].writeOnce(command)
    assert lags[0] > 0
    assert not any(lags[20:900])
    for robot, start in zip(robots, starts, strict=True):
        assert robot.read_once().q == pytest.approx(start, abs=1e-3)

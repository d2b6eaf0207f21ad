"""The deadline margin of an unmodified client. Only lower bounds are checked, which hold on any host."""

import os
import time

import pytest
from support.process import Server

pytestmark = pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="needs Linux's schedstat")


def spin():
    until = time.thread_time() + 0.0015
    while time.thread_time() < until:
        pass


def test_a_slow_loop_shows_in_lockstep_and_changes_nothing_else(franka, connect):
    runs = []
    with Server("--lockstep") as server:
        for delay in (lambda: None, spin, lambda: time.sleep(0.003)):
            server.api.reset(0)
            assert server.api.deadline()["arm"]["share"] is None
            robot = connect(server.hosts["arm"])
            control = robot.start_joint_velocity_control(franka.ControllerMode.JointImpedance)
            for cycle in range(200):
                state, _ = control.readOnce()
                delay()
                command = franka.JointVelocities([0.0] * 7)
                command.motion_finished = cycle == 199
                control.writeOnce(command)
            runs.append((server.api.deadline()["arm"], list(state.q), server.api.margins()))
            del control, robot
        assert "too slow for a robot" in server.log
        assert "deadline" not in str(server.api.events())
    (quick, *result), (spinning, *spun), (sleeping, *slept) = runs
    assert result == spun == slept
    assert quick["answers"] >= 50 and spinning["value"] > 1400 and sleeping["value"] > 2000
    assert spinning["late"] > spinning["answers"] / 2

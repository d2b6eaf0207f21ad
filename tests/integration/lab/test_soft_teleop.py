"""Teleoperation under DROID's controller, with a leader that a real client drives."""

import numpy as np
import pytest
from support.process import Server, wait_until

from franka_sim.client import SimError

pytestmark = pytest.mark.slow


def test_a_follower_sends_torques_and_gives_way_to_a_push(franka, connect):
    with Server("--duo") as server:
        api = server.api
        leader = {"source": "arm", "arm_name": "left"}
        with pytest.raises(SimError, match="gains: they act only if control is joint_impedance"):
            api.teleop_start(leader, "right", gains={"Kq": [50] * 7})
        api.teleop_start(leader, "right", control="joint_impedance", gains={"Kq": [80] * 7})
        follower, mover = connect(server.hosts["right"]), connect(server.hosts["left"])
        control = mover.start_joint_velocity_control(franka.ControllerMode.JointImpedance)
        for cycle in range(1001):
            control.readOnce()
            command = franka.JointVelocities([0, 0, 0, 0.6 * np.sin(np.pi * cycle / 1000) ** 2, 0, 0, 0])
            command.motion_finished = cycle == 1000
            control.writeOnce(command)

        def gap():
            return np.abs(np.subtract(follower.read_once().q, mover.read_once().q)).max()

        wait_until(lambda: gap() < 0.03)
        assert any(follower.read_once().tau_J_d)
        api.push("right", force=(0, 30, 0), duration=2)
        wait_until(lambda: gap() > 0.06)
        wait_until(lambda: gap() < 0.03)
        api.teleop_stop()
        wait_until(lambda: follower.read_once().robot_mode == franka.RobotMode.Idle)

"""The log lines for what a robot does in silence."""

import numpy as np
import pytest
from support.rigs import client, idle, move_joints, run

from franka_sim.api import requests
from franka_sim.robot.fci.enums import Command, Controller, Generator
from franka_sim.server.rig import faults


@pytest.mark.parametrize(
    ("stiffness", "controller", "lines"),
    [
        (500, Controller.JointImpedance, 1),
        (500, Controller.CartesianImpedance, 0),
        (3000, Controller.JointImpedance, 0),
    ],
)
def test_a_cartesian_stiffness_does_nothing_under_joint_impedance(caplog, stiffness, controller, lines):
    arm = client()
    arm.call(Command.SetCartesianImpedance, K_x=[stiffness] * 3 + [300] * 3)
    for _ in range(2):
        assert arm.start(Generator.JointVelocity, controller).name == "MotionStarted"
        arm.step(dq_c=np.zeros(7))
        arm.call(Command.StopMove)
    assert caplog.text.count("setCartesianImpedance does nothing") == lines


@pytest.mark.parametrize("sensors", ["ideal", "real"])
@pytest.mark.parametrize(("elbow", "is_zero"), [(-1.15, False), (-0.95, True), (-0.6, True)])
def test_the_wrench_is_zero_below_a_singular_value_of_0_08(caplog, sensors, elbow, is_zero):
    arm = client(robot="panda", sensors=sensors, initial_q={"arm": [0, 0.2, 0, elbow, 0, 1.7, 0.785]})
    faults.payload(arm.rig, arm.robot, requests.Payload(0.5))
    move_joints(arm, arm.state["q_d"].copy(), 0.3)
    least = np.linalg.svd(arm.robot.data["measured"]["J"], compute_uv=False)[-1]
    assert (least < 0.08, not arm.state["O_F_ext_hat_K"].any(), not arm.state["K_F_ext_hat_K"].any()) == (is_zero,) * 3
    assert abs(arm.state["tau_ext_hat_filtered"][1]) > 1
    assert caplog.text.count("the wrench is zero near a singularity") == is_zero


def float_freely(arm, seconds=1.5):
    run(arm, Generator.NoGenerator, lambda t: np.zeros(7), seconds)


def test_a_joint_that_turns_by_itself_has_a_sensor_offset(caplog, tmp_path):
    (path := tmp_path / "arm.toml").write_text('version = 1\nrobot = "fr3"\ntorque_offset = [0, 0, 0, 0, 0, 0, 0.8]')
    float_freely(client(sensors="real", dynamics={"arm": path}), 0.4)
    assert caplog.text.count("joint 7 turns by itself under zero torque") == 1
    assert "the torque sensor's offset" in caplog.text


@pytest.mark.parametrize(("force", "seconds"), [(0, 0.1), (4, 1.5), (20, 0.03)])
def test_a_joint_that_stands_or_is_pushed_gets_no_such_line(caplog, force, seconds):
    arm = client()
    idle(arm.rig, 100)
    start = arm.state["q"].copy()
    faults.push(arm.rig, arm.robot, requests.Push(seconds + 0.021, (0, force, 0)))
    float_freely(arm, 0.8)
    assert (np.abs(arm.state["q"] - start).max() > 0.02) == bool(force)
    assert "turns by itself" not in caplog.text

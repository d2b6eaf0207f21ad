"""`--sensors real`: noise, steps and offsets, and where they show."""

import numpy as np
import pytest
from support.rigs import client, errors, idle, move_joints, run, set_thresholds

from franka_sim.robot.fci.enums import Error, Generator
from franka_sim.world.scene.config import DUO

pytestmark = pytest.mark.conformance


def at_rest(arm, ticks):
    states = []
    for _ in range(ticks):
        arm.rig.tick()
        states.append(arm.state.array.copy())
    return np.concatenate(states)


def test_the_noise_at_rest_is_that_of_a_panda():
    states = at_rest(client(robot="panda", sensors="real"), 2000)
    assert states["tau_J"].std(axis=0) == pytest.approx([0.025, 0.024, 0.027, 0.024, 0.006, 0.006, 0.02], rel=0.15)
    assert 1000 * states["dq"].std(axis=0) == pytest.approx([0.65, 0.6, 1.23, 0.61, 0.25, 0.26, 1.04], rel=0.5)


def test_readings_come_in_steps():
    arm = client(robot="fr3v2_1", sensors="real")
    states = move_joints(arm, arm.state["q"] + 0.05, 0.5)
    for name, large, wrist in (("tau_J", 0.025, 0.0065), ("theta", 3.196e-6, 4.794e-6)):
        steps = states[name] / ([large] * 4 + [wrist] * 3)
        assert steps == pytest.approx(np.rint(steps), abs=1e-6)


def test_ideal_sensors_are_silent_and_read_no_force():
    states = at_rest(client(), 300)
    assert np.ptp(states["tau_J"], axis=0).max() < 1e-4
    assert np.abs(states["O_F_ext_hat_K"]).max() < 1e-4


def test_each_seed_is_another_plausible_arm():
    arm, forces = client(sensors="real"), []
    for seed in range(12):
        arm.rig.reset(seed)
        idle(arm.rig, 100)
        forces.append(np.linalg.norm(arm.state["O_F_ext_hat_K"][:3]))
        start = arm.state["q"].copy()
        run(arm, Generator.NoGenerator, lambda t: np.zeros(7), 1.5)
        assert (errors(arm), arm.state["q"]) == (set(), pytest.approx(start, abs=0.03))
    assert 1 < np.median(forces) < 4.3
    assert len(set(np.round(forces, 2))) > 9


def test_the_arms_of_a_rig_differ():
    robots = client(DUO, sensors="real").rig.robots
    assert (
        np.abs(robots["left"].state["tau_ext_hat_filtered"] - robots["right"].state["tau_ext_hat_filtered"]).max() > 0.2
    )


def test_a_seed_and_a_snapshot_repeat_bit_for_bit():
    arm = client(sensors="real", seed=5)
    first = at_rest(arm, 50)["tau_J"]
    restore = arm.rig.snapshot()
    second = at_rest(arm, 50)["tau_J"]
    restore()
    assert np.array_equal(at_rest(arm, 50)["tau_J"], second)
    arm.rig.reset(5)
    assert np.array_equal(at_rest(arm, 50)["tau_J"], first)


@pytest.mark.parametrize(("sensors", "expected"), [("ideal", set()), ("real", {Error.joint_reflex})])
def test_an_offset_reaches_the_estimate_and_the_reflexes(tmp_path, sensors, expected):
    (path := tmp_path / "arm.toml").write_text('version = 1\nrobot = "fr3"\ntorque_offset = [0, 0.8, 0, 0, 0, 0, 0]')
    arm = client(sensors=sensors, dynamics={"arm": path})
    assert arm.state["tau_ext_hat_filtered"][1] == pytest.approx(0.8 * (sensors == "real"), abs=0.25)
    set_thresholds(arm, 0.5, 0.5, force=100)
    run(arm, Generator.JointVelocity, lambda t: np.zeros(7), 0.1)
    assert errors(arm) == expected

"""The flexing joints: how the state is made, and what a client feels of friction, ripple and delay."""

import numpy as np
import pytest
from support.rigs import KD, KP, client, idle, move_joints, run, smooth, unit

from franka_sim.robot.fci.enums import Generator
from franka_sim.world.scene.dynamics import shipped_dynamics

pytestmark = pytest.mark.conformance


def with_figures(folder, robot="fr3", **figures):
    """An arm whose dynamics differ from the shipped ones by these."""
    path = folder / "arm.toml"
    path.write_text("\n".join(["version = 1", f'robot = "{robot}"', *(f"{k} = {v}" for k, v in figures.items())]))
    return client(robot=robot, dynamics={"arm": path})


@pytest.mark.parametrize("sensors", ["ideal", "real"])
@pytest.mark.parametrize(
    ("robot", "large", "wrist"), [("panda", 14250, 9000), ("fr3", 13600, 8550), ("fr3v2_1", 22590, 14000)]
)
def test_q_and_dq_are_made_from_theta_and_tau_j(robot, large, wrist, sensors):
    arm = client(robot=robot, sensors=sensors)
    states = move_joints(arm, arm.state["q"] + 0.1, 0.5)
    q, dq = states["q"], states["dq"]
    assert q == pytest.approx(states["theta"] - states["tau_J"] / ([large] * 4 + [wrist] * 3), abs=1e-12)
    assert dq[1:] == pytest.approx(2 / 3 * dq[:-1] + np.diff(q, axis=0) / 0.003, abs=1e-9)
    idle(arm.rig, 1000)
    assert not arm.state["dtheta"].any()


def test_a_panda_weighs_what_a_real_one_does():
    pose = [-0.493094, -0.413788, 0.442284, -2.0783, 0.244588, 2.104649, 0.235366]
    arm = client(robot="panda", initial_q={"arm": pose})
    assert arm.state["tau_J"] == pytest.approx([0.03, -13.30, -5.40, 22.52, 0.77, 2.71, -0.04], abs=0.6)


@pytest.mark.parametrize(("share", "turns"), [(0.8, False), (1.3, True)])
def test_a_torque_must_beat_the_friction_on_both_sides_of_the_gear(share, turns):
    arm, dynamics = client(), shipped_dynamics("fr3")
    torque = share * (dynamics.motor_friction[0] + dynamics.link_friction[0])
    states = run(arm, Generator.NoGenerator, lambda t: torque * smooth(t) * unit(0), 2, finish=False)
    assert (states["dq"][-1, 0] > 0.05) == turns
    assert turns or abs(states["dq"][-1, 0]) < 0.001


def test_the_torque_sensor_reads_the_link_s_friction_and_not_the_motor_s(tmp_path):
    arm = with_figures(tmp_path, motor_friction=[2] * 7, link_friction=[0.5] * 7)
    states = run(arm, Generator.JointVelocity, lambda t: -0.2 * smooth(t, 0.3) * unit(0), 1.5, finish=False)
    assert states["tau_J"][500:, 0].mean() == pytest.approx(-0.5, abs=0.02)


def test_the_ripple_comes_twice_in_a_turn_of_the_motor():
    arm = client(robot="panda")
    states = run(arm, Generator.JointVelocity, lambda t: 0.2 * smooth(t, 0.3) * unit(3), 2.5, finish=False)
    error = (states["q"] - states["q_d"])[500:2500, 3]
    spectrum = np.abs(np.fft.rfft(error - error.mean())) / 1000
    assert np.fft.rfftfreq(2000, 0.001)[spectrum.argmax()] == pytest.approx(2 * 120 * 0.2 / (2 * np.pi), abs=0.5)
    assert spectrum.max() == pytest.approx(0.00022, rel=0.5)


def test_a_torque_reaches_the_motor_after_the_delay(tmp_path):
    def first_movement(delay):
        arm = with_figures(tmp_path, torque_delay=delay)
        states = run(arm, Generator.NoGenerator, lambda t: 0.9 * unit(6), 0.02, finish=False)
        return np.flatnonzero(states["dtheta"][:, 6])[0]

    assert first_movement(0.005) - first_movement(0.001) == 4


@pytest.mark.parametrize(("kp", "kd", "shaking"), [(KP, KD, []), (80, 20, [6])])
def test_too_much_damping_shakes_the_last_joint(kp, kd, shaking):
    arm = client(enforce_motion_limits=False)
    start, state = arm.state["q"].copy(), arm.state

    def law(t):
        torque = kp * (start + 0.3 * smooth(t, 1.5) - state["q"]) - kd * state["dq"]
        return state["tau_J_d"] + np.clip(torque - state["tau_J_d"], -0.99, 0.99)

    dq = run(arm, Generator.NoGenerator, law, 1.5, finish=False)["dq"]
    assert list(np.flatnonzero(np.abs(dq).max(axis=0) > 0.7)) == shaking


@pytest.mark.parametrize(
    "figures",
    [
        {"stiffness": [40000] * 7, "motor_inertia": [0.02] * 7, "gear_damping": [0] * 7, "presliding": [2e-4] * 7},
        {"stiffness": [2000] * 7, "motor_inertia": [5] * 7, "gear_damping": [200] * 7},
        {"motor_friction": [0] * 7, "link_friction": [0] * 7, "motor_damping": [0] * 7, "gear_damping": [0] * 7},
        {"motor_friction": [20] * 7, "link_friction": [20] * 7, "motor_damping": [1000] * 7, "presliding": [2e-4] * 7},
        {**dict.fromkeys(("ripple_sin", "overtone_cos"), [5e-4] * 7), "gear_ratio": [160] * 7},
    ],
    ids=["stiff", "soft", "frictionless", "sticky", "rough"],
)
def test_the_ends_of_a_file_s_ranges_leave_the_physics_stable(tmp_path, figures):
    arm = with_figures(tmp_path, **figures)
    goal = arm.state["q"] + 0.05
    states = move_joints(arm, goal, 1.5)
    assert np.abs(states["dq"]).max() < 0.5
    assert arm.state["q"][:4] == pytest.approx(goal[:4], abs=0.03)  # a wrist's 12 Nm cannot beat the most friction

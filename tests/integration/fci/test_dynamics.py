"""The experiments of real arms, repeated through pylibfranka. The bounds are our goals for the model."""

import numpy as np
import pytest
from support.process import DATA, needs_data

pytest.importorskip("pylibfranka")

import experiments
import published
from emulated import Arm

pytestmark = pytest.mark.slow
PANDA = Arm("panda")
QUIET, SHAKING = 0.06, 0.15  # rad/s


@needs_data("real_panda")
def test_a_panda_under_torque_pd_stays_near_the_real_one_and_rings_where_that_does():
    ringing, quiet = (experiments.panda_quintic_pd(PANDA, DATA, f"joint_torque_pd_{run}") for run in "ab")
    runs = [ringing, quiet, experiments.panda_circle_pd(PANDA, DATA)]
    assert np.mean([run.distance("q") for run in runs]) < 0.0012
    assert all(run.distance("tau_J").mean() < 0.7 for run in runs)
    (hertz, size), (_, real) = (experiments.ringing(states["dq"][:, 4]) for states in (ringing.ours, ringing.real))
    assert hertz == pytest.approx(16, rel=0.3)
    assert 0.5 < size / real < 2
    assert experiments.ringing(quiet.ours["dq"][:, 4])[1] < QUIET


@needs_data("real_panda")
@pytest.mark.parametrize("experiment", [experiments.panda_internal, experiments.panda_cartesian])
def test_a_panda_s_own_controller_tracks_as_well_as_the_real_one(experiment):
    assert 0.75 < experiment(PANDA, DATA).tracking_ratio() < 1.3


@needs_data("real_fr3/pd_sine.npz")
@pytest.mark.parametrize(("number", "most"), [(0, 0.0015), (1, 0.0029)])
def test_an_fr3_stays_near_the_real_one(number, most):
    assert experiments.fr3_trial(Arm("fr3", hand=True), DATA, number).distance("q").mean() < most


@needs_data("real_fr3/pd_sine.npz")
def test_each_recorded_torque_of_the_fr3_follows_from_the_set_point_of_the_row_before():
    data = np.load(DATA / "real_fr3/pd_sine.npz")
    for kp, kd, q, dq, target, torque in zip(
        *(data[name] for name in ("kp", "kd", "qpos", "qvel", "qdes", "ctrl")), strict=True
    ):
        before, same = (kp * (held - q[1:]) - kd * dq[1:] - torque[1:] for held in (target[:-1], target[1:]))
        assert experiments.rms(before).mean() < experiments.rms(same).mean() / 3


def test_a_v2_1_trails_a_slow_sine_as_reported():
    ours = np.array([experiments.slow_sine(Arm("fr3v2_1"), joint) for joint in range(7)])
    assert np.abs(ours / published.SINE_ERROR - 1).mean() < 0.08


@pytest.mark.parametrize(
    ("arm", "kp", "kd", "filtered", "shaking"),
    [
        (Arm("fr3", hand=True), *published.EXAMPLE_GAINS, True, []),
        (Arm("fr3"), *published.EXAMPLE_GAINS, True, []),
        (Arm("fr3", hand=True), *published.TELEOPERATION_GAINS, True, []),
        (Arm("fr3", hand=True), 80, 20, False, [7]),
        (Arm("fr3", hand=True), 80, [20] * 6 + [5], False, []),
        (Arm("fr3v2_1"), 200, 28.3, True, [7]),
        (Arm("fr3v2_1"), 100, 20, True, []),
    ],
)
def test_joint_7_oscillates_at_the_reported_gains_and_the_known_ones_are_quiet(arm, kp, kd, filtered, shaking):
    sizes = experiments.posture_change(arm, kp, kd, filtered)
    assert list(np.flatnonzero(sizes > QUIET) + 1) == list(np.flatnonzero(sizes > SHAKING) + 1) == shaking

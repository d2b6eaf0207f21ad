import numpy as np
import pytest
from support.process import DATA, free_block, needs_data
from trials import load_trials

TRIALS = "real_fr3/pd_sine.npz"
pytestmark = [pytest.mark.slow, needs_data(TRIALS)]


def test_replayed_trials_stay_near_the_real_arm(franka):
    from replay_trials import replay

    for trial in load_trials(DATA / TRIALS):
        assert trial.rms(replay(trial, f"{free_block()}.1")).mean() < 3.5


def test_each_recorded_torque_follows_from_the_setpoint_of_the_row_before():
    data = np.load(DATA / TRIALS)
    for trial, dq, recorded in zip(load_trials(DATA / TRIALS), data["qvel"], data["ctrl"], strict=True):
        computed = [trial.torque(20 * row - 1, trial.q[row], dq[row], recorded[row]) for row in range(1, 200)]
        assert np.sqrt(np.mean((computed - recorded[1:]) ** 2)) < 0.06

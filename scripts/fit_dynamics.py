"""Fits the arm's armature, friction and torque lag to recorded trials, on the emulator's own tick.

It fits each trial alone and predicts the other, then fits both and prints FR3_DRIVES for franka_sim/rig/drives.py.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares
from trials import TICKS_PER_ROW, Array, Trial, load_trials

from franka_sim.fci.enums import Controller, Generator
from franka_sim.rig.drivers.local_client import LocalClient
from franka_sim.rig.drives import ArmDrives
from franka_sim.rig.rig import SimulatedRig
from franka_sim.scene.config import RigConfig

# The start is MuJoCo Menagerie's identified FR3. A weak pull towards it settles what the trials do not excite.
PRIOR = np.array([*[0.195] * 4, *[0.074] * 3, *[1.137] * 4, 0.763, 0.44, 0.248, *[0.21] * 7, 0.003])
SPREAD = np.array([*[0.3] * 4, *[0.05] * 3, *[1.0] * 7, *[1.0] * 7, 0.003])
# The least armatures keep the stiffest joint impedance stable at 1 ms steps.
LEAST = np.array([*[0.15] * 4, *[0.05] * 3, *[0.01] * 7, *[0.0] * 7, 0.0])
PULL = 5e-4  # rad of RMS error that one SPREAD from the prior weighs as


def drives(x: Array) -> ArmDrives:
    return ArmDrives(x[:7].tolist(), x[7:14].tolist(), x[14:21].tolist(), float(x[21]))


def replay(trial: Trial, arm_drives: ArmDrives) -> Array:
    config = RigConfig(initial_q={"arm": trial.q[0].tolist()}, enforce_motion_limits=False)
    client = LocalClient(SimulatedRig(config, arm_drives), "arm")
    client.start(Generator.NoGenerator, Controller.ExternalController)
    q, dq, last = (client.state[name] for name in ("q", "dq", "tau_J_d"))
    rows = []
    for tick in range(trial.ticks):
        if tick % TICKS_PER_ROW == 0:
            rows.append(q.copy())
        client.step(tau_J_d=trial.torque(tick, q, dq, last))
    return np.array(rows)


def fit(trials: Sequence[Trial]) -> Array:
    def residuals(u: Array) -> Array:
        errors = np.ravel([replay(trial, drives(u * SPREAD)) - trial.q for trial in trials])
        return np.concatenate([1000 * errors / np.sqrt(errors.size), 1000 * PULL * (u - PRIOR / SPREAD)])

    result = least_squares(residuals, PRIOR / SPREAD, bounds=(LEAST / SPREAD, np.inf), diff_step=1e-3, ftol=1e-3)
    fitted: Array = result.x * SPREAD
    return fitted.round(4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="pd_sine.npz; docs/dynamics.md says where it comes from")
    trials = load_trials(parser.parse_args().data)
    for name, used in (*((str(trial), [trial]) for trial in trials), ("both", trials)):
        fitted = drives(fit(used))
        for trial in trials:
            rms = trial.rms(replay(trial, fitted))
            print(
                f"fitted on {name}; error on {trial}: mean {rms.mean():.2f} mrad, by joint {rms.round(1)}", flush=True
            )
    print(f"FR3_DRIVES = {fitted}")


if __name__ == "__main__":
    main()

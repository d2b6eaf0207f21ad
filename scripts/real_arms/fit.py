"""Makes the shipped dynamics files: it gives `franka-sim calibrate` each arm's start and logs. It takes 2 minutes."""

import argparse
import shutil
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import published
import tomlkit
from numpy.typing import ArrayLike

from franka_sim._util.paths import SCENES
from franka_sim.cli.main import main as franka_sim

Figures = Mapping[str, tuple[ArrayLike, str]]
"""Each with its source."""


def by_size(large: float, wrist: float) -> list[float]:
    return [large] * 4 + [wrist] * 3


_RIPPLE = ("ripple_sin", "ripple_cos", "overtone_sin", "overtone_cos")
# The inertia of the Panda's joint 7 is uncertain: it comes out between 0.06 and 0.10 kg m^2, depending on the method.
PANDA: Figures = {
    "gear_ratio": (by_size(120, 80), "measured: a v2.1's steps of theta, and the period of a Panda's ripple"),
    "stiffness": (by_size(14250, 9000), "measured: tau_J / (theta - q) in states of three Pandas"),
    "gear_damping": ([1.0] * 7, "our guess"),
    "motor_inertia": ([0.2, 0.3, 0.2, 0.27, 0.056, 0.08, 0.044], "a regression on the same logs"),
    "motor_friction": ([1.0, 0.8, 1.1, 0.6, 0.6, 0.4, 0.4], "a regression on the same logs"),
    "motor_damping": (by_size(0.5, 0.1), "our guess"),
    "link_friction": ([0.27, 0.44, 0.32, 0.64, 0.42, 0.15, 0.28], "published: Gaz et al. 2019"),
    "presliding": ([0.002] * 7, "our guess"),
    **dict.fromkeys(_RIPPLE, ([0.0] * 7, "none assumed")),
    "ripple_sin": (by_size(0.0, 4e-5), "the size measured on joints 6 and 7, at a phase of our choice"),
    "torque_delay": (0.001, "a regression on the same logs"),
    "torque_frequency": ([85.0] * 7, "chosen so that a Panda's joint 5 rings at the gains at which it was logged to"),
    "torque_damping": (0.33, "chosen with torque_frequency"),
    "tracking_lag": (0.0024, "measured on a Panda"),
    "damping_ratio": (1.0, "our guess"),
    "theta_step": ([1.278e-5] * 7, "measured on a Panda: 10 to 15 microradians"),
    "torque_step": (by_size(0.025, 0.0065), "measured on a Panda, and on a probable FR3"),
    "torque_noise": ([0.025, 0.024, 0.027, 0.024, 0.006, 0.006, 0.02], "measured on a Panda at rest"),
    "offset_spread": (
        [0.44, 1.03, 0.33, 1.02, 0.39, 0.59, 0.14],
        "measured: the RMS of tau_ext_hat_filtered at rest on five arms, which holds stiction and payload errors too",
    ),
}
_FINE_STEPS = (2 * np.pi / 16384 / np.array(by_size(120, 80))).tolist()
FR3: Figures = {
    "stiffness": (by_size(13600, 8550), "measured: tau_J / (theta - q) in one state of a probable FR3"),
    "theta_step": (_FINE_STEPS, "that of a v2.1"),
    **{name: PANDA[name] for name in ("link_friction", "presliding")},
}
V2: Figures = {
    "stiffness": (by_size(22590, 14000), "measured: tau_J / (theta - q) in two states of a v2.1"),
    "theta_step": (_FINE_STEPS, "measured in two states of a v2.1"),
}


def calibrate(work: Path, robot: str, start: Figures, logs: Sequence[Path], flags: Sequence[str]) -> Figures:
    """Ships the result, and returns it."""
    table = {name: value for name, (value, _) in start.items()}
    sources = {name: source for name, (_, source) in start.items()}
    first, fitted = work / f"{robot}-start.toml", work / f"{robot}.toml"
    fitted.unlink(missing_ok=True)
    first.write_text(tomlkit.dumps({"version": 1, "robot": robot, **table, "sources": sources}))
    if status := franka_sim(["calibrate", *map(str, logs), f"--start={first}", f"--out={fitted}", *flags]):
        raise SystemExit(status)
    shutil.copy(fitted, SCENES / "dynamics")
    result = tomllib.loads(fitted.read_text())
    return {name: (result[name], result["sources"][name]) for name in start}


def borrowed(figures: Figures, robot: str) -> Figures:
    """As a start for another kind of arm."""
    return {
        name: (value, source if source.startswith(("measured", "as in")) else f"as in {robot}.toml")
        for name, (value, source) in figures.items()
    }


def with_inertias(figures: Figures, chosen: Mapping[int, float], reason: str) -> Figures:
    """Gives these joints their inertias. Slow motions hardly show them, but they decide which gains are stable."""
    inertias = [chosen.get(joint, float(old)) for joint, old in enumerate(np.ravel(figures["motor_inertia"][0]), 1)]
    source = f"joints {', '.join(map(str, chosen))}: chosen so that {reason}; the others: {figures['motor_inertia'][1]}"
    return {**figures, "motor_inertia": (inertias, source)}


def write_log(path: Path, seconds: ArrayLike, **signals: ArrayLike) -> Path:
    header = ",".join(["time", *(f"{name}_{joint}" for name in signals for joint in range(1, 8))])
    np.savetxt(path, np.column_stack([seconds, *signals.values()]), "%.9g", ",", header=header, comments="")
    return path


def fit_panda(work: Path, data: Path) -> Figures:
    logs = [data / "real_panda" / f"{name}.csv.gz" for name in ("joint_position_internal_b", *published.PANDA_GAINS)]
    kp, kd = (",".join(map(str, gains)) for gains in published.PANDA_GAINS["circle_torque_pd_a"])
    circle = logs[-1].name
    flags = ["--end-effector=none", f"--kp={circle}={kp}", f"--kd={circle}={kd}", f"--coriolis={circle}=on"]
    return calibrate(work, "panda", PANDA, logs, flags)


def fit_fr3(work: Path, data: Path, start: Figures) -> Figures:
    """Rows 20 ms apart show nothing of what is fast, so that stays as on the Panda."""
    trials, logs = np.load(data / "real_fr3" / "pd_sine.npz"), []
    flags = ["--end-effector=hand", "--low-pass=1000", "--no-hold-out"]
    for q, target, kp, kd in zip(*(trials[name] for name in ("qpos", "qdes", "kp", "kd")), strict=True):
        logs.append(write_log(work / f"pd_sine_kp{kp:g}.csv", 0.02 * np.arange(len(q)), q=q, q_d=target))
        flags += [f"--kp={logs[-1].name}={kp:g}", f"--kd={logs[-1].name}={kd:g}"]
    friction = "--only=motor_friction,motor_damping,link_friction,presliding"
    smaller = "a quarter of the Panda's; the logged dq shows none above 0.05 mrad"
    start = {**start, **FR3, **{name: ((np.ravel(start[name][0]) / 4).tolist(), smaller) for name in _RIPPLE}}
    first = calibrate(work, "fr3", start, logs, [*flags, f"{friction},motor_inertia"])
    reason = "libfranka's example gains are quiet and joint 7 oscillates at D 20, as documented and reported"
    inertias = first["motor_inertia"][0], first["motor_inertia"][1].partition(";")[0]
    second = with_inertias({**start, "motor_inertia": inertias}, {1: 0.19, 3: 0.19, 5: 0.115, 6: 0.1, 7: 0.056}, reason)
    return calibrate(work, "fr3", second, logs, [*flags, friction])


def fit_v2(work: Path, start: Figures) -> Figures:
    """No log is published, so one is made of sines with the reported amplitudes and lags.

    Their error is then scaled to the reported RMS, so the friction stands in for that arm's sensor offsets too.
    """
    seconds = np.arange(30 * published.SINE_UPDATES) / published.SINE_UPDATES
    angle, size = 2 * np.pi * published.SINE_HZ * seconds[:, None], published.SINE_AMPLITUDE
    q, target = published.SINE_RATIO * size * np.sin(angle - published.SINE_LAG), size * np.sin(angle)
    q = target + (q - target) * published.SINE_ERROR / np.std(q - target, axis=0)
    log = write_log(work / "reported_slow_sine.csv", seconds, q=published.READY + q, q_d=published.READY + target)
    kp, kd = published.SINE_GAINS
    flags = ["--end-effector=none", f"--kp={kp}", f"--kd={kd}", "--only=motor_friction"]
    reason = "only joint 7 oscillates at K 200 and D 28.3, and none at K 100 and D 20, as reported"
    return calibrate(work, "fr3v2", with_inertias({**start, **V2}, {6: 0.11, 7: 0.082}, reason), [log], flags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds real_panda/ and real_fr3/; docs/dynamics.md names their sources")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        fr3 = fit_fr3(work, data, borrowed(fit_panda(work, data), "panda"))
        fit_v2(work, borrowed(fr3, "fr3"))


if __name__ == "__main__":
    main()

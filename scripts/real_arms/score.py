"""Repeats the real arms' experiments through pylibfranka, prints the figures of docs/dynamics.md, and draws them."""

import argparse
from pathlib import Path

import experiments
import numpy as np
import published
from emulated import Arm
from experiments import Pair
from matplotlib.figure import Figure

_POSTURES = (
    ("fr3", "libfranka's example", *published.EXAMPLE_GAINS, True),
    ("fr3", "Franka's teleoperation", *published.TELEOPERATION_GAINS, True),
    ("fr3", "K 80, D 20 without the filter", 80, 20, False),
    ("fr3", "K 80, D 20 with 5 on joint 7", 80, [20] * 6 + [5], False),
    ("fr3v2_1", "K 200, D 28.3", 200, 28.3, True),
    ("fr3v2_1", "K 100, D 20", 100, 20, True),
)


def score_panda(data: Path, flags: list[str]) -> dict[str, Pair]:
    arm = Arm("panda", flags=flags)
    runs = {name: experiments.panda_quintic_pd(arm, data, name) for name in ("joint_torque_pd_a", "joint_torque_pd_b")}
    for name, run in runs.items():
        real, ours = (experiments.ringing(states["dq"][:, 4]) for states in (run.real, run.ours))
        print(f"Panda, {name}: joint 5 at {ours[0]:.1f} Hz by {ours[1]:.3f} rad/s; real {real[0]:.1f}, {real[1]:.3f}")
    runs["circle_torque_pd_a"] = experiments.panda_circle_pd(arm, data)
    for name, run in runs.items():
        print(
            f"Panda, {name}: q {1000 * run.distance('q').mean():.2f} mrad, tau_J {run.distance('tau_J').mean():.2f} Nm"
        )
    runs["joint_position_internal_b"] = experiments.panda_internal(arm, data)
    print(
        f"Panda, joint positions: tracking error over the real {runs['joint_position_internal_b'].tracking_ratio():.2f}"
    )
    poses = experiments.panda_cartesian(arm, data)
    print(f"Panda, Cartesian poses: tracking error over the real {poses.tracking_ratio():.2f}")
    return runs


def score_fr3(data: Path, flags: list[str]) -> dict[str, Pair]:
    runs = {f"FR3, trial {n + 1}": experiments.fr3_trial(Arm("fr3", True, flags), data, n) for n in range(2)}
    for name, run in runs.items():
        print(f"{name}: q {1000 * run.distance('q').mean():.2f} mrad")
    return runs


def score_reports(flags: list[str]) -> None:
    ours = np.array([experiments.slow_sine(Arm("fr3v2_1", flags=flags), joint) for joint in range(7)])
    off = 100 * np.abs(ours / published.SINE_ERROR - 1)
    print(f"v2.1, slow sine: the tracking error is off by {off.mean():.1f}%, by joint {off.round(1)}")
    for robot, name, kp, kd, filtered in _POSTURES:
        for hand in (True, False) if robot == "fr3" else (False,):
            shaking = experiments.posture_change(Arm(robot, hand, flags), kp, kd, filtered)
            print(f"{robot} {'with a hand' if hand else 'bare'}, {name}: shakes by {shaking.round(2)} rad/s")


def draw(runs: dict[str, Pair], folder: Path) -> None:
    figure = Figure((14, 1.7 * len(runs)), layout="constrained")
    for row, (name, run) in zip(figure.subplots(len(runs), 7), runs.items(), strict=True):
        row[0].set_ylabel(f"{name}\nq - target (mrad)", fontsize=7)
        for joint, axes in enumerate(row):
            for states, colour, label in ((run.real, "k", "real"), (run.ours, "C1", "emulated")):
                axes.plot(run.seconds, 1000 * (states["q"] - run.target)[:, joint], colour, linewidth=0.6, label=label)
            axes.tick_params(labelsize=7)
    for joint, axes in enumerate(figure.axes[-7:]):
        axes.set_xlabel(f"joint {joint + 1}, time (s)", fontsize=8)
    figure.axes[0].legend(fontsize=7)
    figure.savefig(folder / "dynamics.png", dpi=80)

    figure = Figure((10, 4), layout="constrained")
    for axes, name in zip(figure.subplots(2, sharey=True), ("joint_torque_pd_a", "joint_torque_pd_b"), strict=True):
        run, (kp, kd) = runs[name], published.PANDA_GAINS[name]
        axes.plot(run.seconds, run.real["dq"][:, 4], "k", linewidth=0.6, label="real")
        axes.plot(run.seconds, run.ours["dq"][:, 4], "C1", linewidth=0.6, alpha=0.8, label="emulated")
        axes.set(title=f"A Panda's joint 5 at K {kp[4]}, D {kd[4]}", ylabel="dq (rad/s)")
    figure.axes[0].legend()
    figure.axes[1].set_xlabel("time (s)")
    figure.savefig(folder / "ringing.png", dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds real_panda/ and real_fr3/; docs/dynamics.md names their sources")
    parser.add_argument("--sensors", choices=("ideal", "real"), default="ideal")
    parser.add_argument("--plot", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    flags = [f"--sensors={args.sensors}"]
    runs = score_panda(args.data, flags) | score_fr3(args.data, flags)
    score_reports(flags)
    if args.plot:
        draw(runs, args.plot)


if __name__ == "__main__":
    main()

"""Replays the recorded trials through pylibfranka against a real server, and prints the joint errors."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from pylibfranka import RealtimeConfig, Robot, Torques
from trials import TICKS_PER_ROW, Array, Trial, load_trials

from franka_sim.health_check import check_server


def replay(trial: Trial, host: str) -> Array:
    pose = ",".join(map(str, trial.q[0]))
    command = [sys.executable, "-m", "franka_sim.run_server", "--host", host, "--initial-q", pose]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            check_server(host, timeout=120)
            robot = Robot(host, RealtimeConfig.kIgnore)
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))  # else the next server inherits root's priority
            control, rows = robot.start_torque_control(), []
            for tick in range(trial.ticks):
                state, _ = control.readOnce()
                q, dq, last = np.array([state.q, state.dq, state.tau_J_d])
                if tick % TICKS_PER_ROW == 0:
                    rows.append(q)
                torques = Torques(list(trial.torque(tick, q, dq, last)))
                torques.motion_finished = tick == trial.ticks - 1
                control.writeOnce(torques)
        finally:
            server.terminate()
    return np.array(rows)


def plot(trials: list[Trial], replays: list[Array], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((14, 4.6), layout="constrained")
    for row, trial, replayed in zip(
        figure.subplots(len(trials), 7, sharex=True, sharey="row"), trials, replays, strict=True
    ):
        seconds = np.arange(len(replayed)) * TICKS_PER_ROW / 1000
        for joint, axes in enumerate(row):
            for values, style, label in ((trial.q, "k-", "real FR3"), (replayed, "C1--", "emulator")):
                axes.plot(seconds, 1000 * (values - trial.setpoints)[:, joint], style, label=label, linewidth=1.2)
            axes.set_title(f"joint {joint + 1}: {trial.rms(replayed)[joint]:.1f} mrad RMS", fontsize=9)
        row[0].set_ylabel(f"{trial}\nq less setpoint (mrad)")
        row[-1].legend(fontsize=8)
    figure.supxlabel("time (s)", fontsize=10)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="pd_sine.npz; docs/dynamics.md says where it comes from")
    parser.add_argument("--host", default="127.0.77.1", help="a free loopback address for the server")
    parser.add_argument("--plot", type=Path, metavar="PNG")
    args = parser.parse_args()
    trials = load_trials(args.data)
    replays = [replay(trial, args.host) for trial in trials]
    for trial, replayed in zip(trials, replays, strict=True):
        print(f"{trial}: mean {trial.rms(replayed).mean():.2f} mrad, by joint {trial.rms(replayed).round(1)}")
    if args.plot:
        plot(trials, replays, args.plot)


if __name__ == "__main__":
    main()

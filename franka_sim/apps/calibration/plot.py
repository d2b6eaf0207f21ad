"""Draws logs beside their replays."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from franka_sim._util.files.outputs import Picture
from franka_sim.apps.calibration.replay import Replay
from franka_sim.robot.description.dynamics import ArmDynamics

_MOST_LOGS = 6
_MOST_POINTS = 10_000


def draw(replays: Sequence[Replay], dynamics: ArmDynamics, picture: Picture) -> None:
    """For each of the longest logs, a row of positions and one of torques. The rows that were held out are shaded."""
    shown = sorted(replays, key=lambda replay: -replay.log.ticks[-1])[:_MOST_LOGS]
    figure = Figure((18, 4 * len(shown)), layout="constrained")
    for part, replay in zip(figure.subfigures(len(shown), squeeze=False)[:, 0], shown, strict=True):
        log = replay.log
        rows = slice(None, None, 1 + len(replay.real) // _MOST_POINTS)
        seconds = log.ticks[rows] / 1000
        real, emulated = replay.real[rows], replay.run(dynamics)[rows]
        # Beside the whole motion no error would show, so q is drawn from its target, or else from the real q.
        base = next((name for name in ("q_desired", "q_d") if np.ptp(log.signals.get(name, [0]), axis=0).any()), "q")
        target = log.signals[base][rows]
        panels = {
            f"q less the real {base} (mrad)": [1000 * (each[:, 0] - target) for each in (real, emulated)],
            "tau_J (Nm)": [real[:, 2], emulated[:, 2]],
        }
        part.suptitle(f"{log.name}: {replay.controller}; shaded: held out", parse_math=False)
        grid = part.subplots(2, 7, sharex=True)
        for row, (label, (measured, replayed)) in zip(grid, panels.items(), strict=True):
            row[0].set_ylabel(label, fontsize=9)
            for joint, axes in enumerate(row):
                grid[1, joint].set_xlabel(f"joint {joint + 1}, time (s)")
                axes.plot(seconds, measured[:, joint], "k", linewidth=0.6, label="real")
                axes.plot(seconds, replayed[:, joint], "C1", linewidth=0.6, alpha=0.85, label="emulated")
                axes.fill_between(
                    seconds, 0, 1, replay.held_out[rows], color="0.9", transform=axes.get_xaxis_transform()
                )
        grid[0, -1].legend(fontsize=8)
    picture.save(figure, dpi=80)

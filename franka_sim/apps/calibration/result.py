"""What a calibration hands back: the dynamics file, a report in words, and a picture of the replays."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import tomlkit
from matplotlib.figure import Figure

from franka_sim._util.compiled.structs import Array
from franka_sim._util.files.outputs import Picture
from franka_sim.apps.calibration.fit import PARAMETERS, Fit, rms
from franka_sim.apps.calibration.replay import Replay
from franka_sim.robot.description.dynamics import ArmDynamics

_LARGEST_OFFSET = 2.5  # Nm
_MOST_LOGS = 6  # in the picture
_MOST_POINTS = 10_000  # of a curve


def as_toml(dynamics: ArmDynamics) -> str:
    table = {name: _rounded(value) for name, value in vars(dynamics).items() if value is not None}
    return str(tomlkit.dumps(table))


def with_sources(result: Fit, start: ArmDynamics, logs: Sequence[str]) -> ArmDynamics:
    """The fitted dynamics, saying for each figure where it comes from."""
    sources = dict(start.sources)
    for name, errors in result.uncertainty.items():
        if not (kept := np.isnan(errors)).all():
            rest = f"; not determined for {_joints(kept)}: {sources.get(name, 'the start')}" if kept.any() else ""
            sources[name] = f"fitted to {', '.join(logs)}"[:1000] + rest[:1000]
    # Offsets of zero that nothing has measured would keep the seed from drawing any.
    measured = start.torque_offset or not np.isnan(result.uncertainty.get("torque_offset", np.nan)).all()
    return replace(result.dynamics, sources=sources, torque_offset=result.dynamics.torque_offset if measured else None)


def report(replays: Sequence[Replay], start: ArmDynamics, result: Fit) -> Iterator[str]:
    """The report's lines: the figures, those that are not determined, and the errors before and after."""
    yield f"{'fitted, by joint':<28}value +- standard error, or (start) where the logs cannot determine it"
    for name, errors in result.uncertainty.items():
        values = np.atleast_1d(getattr(result.dynamics, name))
        cells = (f"({v:.3g})" if np.isnan(e) else f"{v:.3g}+-{e:.1g}" for v, e in zip(values, errors, strict=True))
        yield f"{name:<17}{PARAMETERS[name].unit:<11}{' '.join(f'{cell:<16}' for cell in cells)}".rstrip()
    unknown = [
        name if kept.all() else f"{name} ({_joints(kept)})"
        for name, errors in result.uncertainty.items()
        if (kept := np.isnan(errors)).any()
    ]
    yield f"\nthe logs cannot determine: {', '.join(unknown) or 'nothing of these'}"
    yield "\nRMS error, mean of the joints: with the start -> fitted"
    for replay in replays:
        misses = [replay.run(each) - replay.real for each in (start, result.dynamics)]
        yield f"{replay.log.name}: {replay.controller}, {replay.log.ticks[-1] / 1000:.1f} s"
        for label, rows in (("fitted on", ~replay.held_out), ("held out", replay.held_out)):
            if rows.any():
                before, after = (rms(each[rows]).mean(axis=1) for each in misses)
                torque = "" if np.isnan(after[2]) else f"   tau_J {before[2]:.3f} -> {after[2]:.3f} Nm"
                yield f"  {label:<10} q {1000 * before[0]:.3f} -> {1000 * after[0]:.3f} mrad{torque}"
    if np.abs(result.dynamics.torque_offset or 0).max() > _LARGEST_OFFSET:
        yield f"\nwarning: an offset is above {_LARGEST_OFFSET} Nm, so --robot or --end-effector is probably wrong"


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


def _joints(which: Array) -> str:
    numbers = [str(index + 1) for index in np.flatnonzero(which)]
    return f"joint{'s' * (len(numbers) > 1)} {', '.join(numbers)}"


def _rounded(value: object) -> object:
    if isinstance(value, tuple):
        return [_rounded(part) for part in value]
    return float(f"{value:.4g}") + 0.0 if isinstance(value, float) else value

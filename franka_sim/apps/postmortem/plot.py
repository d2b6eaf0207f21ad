"""Draws a log: its commands, its lost cycles, and each quantity that broke or may have broken its limit."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from franka_sim._util.files.outputs import Picture
from franka_sim.apps.postmortem.bounded import UNKNOWN
from franka_sim.apps.postmortem.diagnosis import Diagnosis
from franka_sim.apps.postmortem.log import COMMANDED
from franka_sim.apps.postmortem.report import errors_in_words, in_words, lacks_threshold, time_of
from franka_sim.apps.postmortem.trial import Finding, Trial
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.firmware.safety.explain import describe

_JOINTS = [f"joint {number}" for number in range(1, 8)]
_COMMANDS = {
    Generator.JointPosition: ("position, less the first (rad)", _JOINTS),
    Generator.JointVelocity: ("velocity (rad/s)", _JOINTS),
    Generator.CartesianPosition: ("position, less the first (m)", ["x", "y", "z"]),
    Generator.CartesianVelocity: ("twist (m/s, rad/s)", ["vx", "vy", "vz", "wx", "wy", "wz"]),
    Generator.NoGenerator: ("torque (Nm)", _JOINTS),
}


def draw(trial: Trial, diagnosis: Diagnosis, title: str, picture: Picture) -> None:
    log = trial.log
    findings = diagnosis.certain or diagnosis.suspects or [each for each in [diagnosis.closest] if each]
    drawn = [each for each in findings if trial.history(each.rule, each.index)]
    figure = Figure((10, 4.4 + 2.4 * len(drawn)), layout="constrained")
    verdict = errors_in_words(trial, findings) if diagnosis.certain else "no rule is broken for certain"
    figure.suptitle(f"{title}\n{textwrap.fill(verdict, 110)}", parse_math=False, fontsize=10)
    commands, *middle, rate = figure.subplots(2 + len(drawn), sharex=True, height_ratios=[2] * (1 + len(drawn)) + [1])
    seconds = log.times / 1000
    values = log.signals[COMMANDED[log.generator]].value[1:]
    if log.generator in (Generator.JointPosition, Generator.CartesianPosition):
        values = np.where(values.any(axis=1, keepdims=True), values - values[values.any(axis=1).argmax()], np.nan)
    label, names = _COMMANDS[log.generator]
    commands.plot(seconds[:-1], values[:, 12:15] if len(names) == 3 else values, ".-", markersize=3, label=names)
    commands.set_ylabel(f"commanded\n{label}")
    for plot, finding in zip(middle, drawn, strict=True):
        _quantity(plot, trial, finding)
    rate.plot(seconds, np.where(log.success_rate > 0, 100 * log.success_rate, np.nan), ".-", label="success rate")
    rate.set(ylabel="%", xlabel="state.time (s)")
    for plot in (commands, *middle, rate):
        for number, row in enumerate(np.flatnonzero(log.lost)):
            label = "lost cycles" if plot is rate and not number else ""
            plot.axvspan(seconds[row - 1], seconds[row], color="orange", alpha=0.3, label=label)
        plot.grid(alpha=0.3)
        plot.ticklabel_format(useOffset=False)
        plot.legend(fontsize=8, ncols=7, loc="best")
    picture.save(figure, dpi=100)


def _quantity(plot: Axes, trial: Trial, finding: Finding) -> None:
    history = trial.history(finding.rule, finding.index)
    assert history
    rows = [row for row in range(1, len(history.value)) if history.error[row] < UNKNOWN]
    seconds = [time_of(trial, finding.rule, row) for row in rows]
    label = "value, and what rounding allows"
    plot.errorbar(seconds, history.value[rows], history.error[rows], fmt=".-", markersize=3, ecolor="0.7", label=label)
    plot.plot(time_of(trial, finding.rule, finding.row), finding.value, "o", color="crimson")
    if not lacks_threshold(trial, finding):
        plot.axhline(finding.limit, color="crimson", linestyle="--", linewidth=1, label="limit")
    plot.set_title(in_words(trial, finding), fontsize=9, parse_math=False)
    plot.set_ylabel(describe(finding.rule, finding.index, finding.value, finding.limit)["unit"])

"""Draws a run: a column for each robot that was driven, and the lead-up to its reflexes."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.lib import recfunctions

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim._util.files.outputs import Picture
from franka_sim.apps.recording.run import Robot, Run
from franka_sim.apps.recording.timeline import Timeline
from franka_sim.apps.recording.trace import TRACE, ReflexTrace, Trace, lead_up, trace_of
from franka_sim.robot.fci.enums import RobotMode


class _Panel(NamedTuple):
    """One plot of a robot's column: elements of a state's field, as a share of a `limit` where the run has that."""

    label: str  # with {} for the unit
    unit: str
    field: str
    elements: Sequence[int] = range(7)
    names: Sequence[str] | None = None
    limit: str = ""
    dotted: str = ""  # the field of the commanded values


_RATE = _Panel("success rate, in\nmotions", "", "control_command_success_rate", [0])
_JOINTS = [f"joint {number}" for number in range(1, 8)]
_ARM = [
    _Panel("position, dotted as\ncommanded ({})", "rad", "q", names=_JOINTS, limit="range", dotted="q_d"),
    _Panel("commanded velocity\n({})", "rad/s", "dq_d", limit="velocity"),
    _Panel("commanded acceleration\n({})", "rad/s^2", "ddq_d", limit="acceleration"),
    _Panel("torque, dotted as\ncommanded ({})", "Nm", "tau_J", limit="effort", dotted="tau_J_d"),
    _Panel("external force ({})", "N", "K_F_ext_hat_K", range(3), ["x", "y", "z"]),
    _RATE,
]
_BASE = [
    _Panel("odometry ({})", "m", "O_T_EE", [12, 13], ["x", "y"]),
    _Panel("commanded twist\n(% of limit)", "", "O_dP_EE_c", [0, 1, 5], ["vx", "vy", "wz"], "velocity"),
    _Panel("commanded acceleration\n(% of limit)", "", "O_ddP_EE_c", [0, 1, 5], limit="acceleration"),
    _Panel("steering ({})", "rad", "q", [0, 2], ["front", "rear"]),
    _Panel("wheels ({})", "rad/s", "dq", [1, 3]),
    _RATE,
]
_SHARES = {"range": "% of range", "velocity": "% of top speed", "acceleration": "% of limit", "effort": "% of limit"}
BINS = 2000  # more than a plot has pixels across
_COLUMNS = recfunctions.structured_to_unstructured(np.zeros(1, TRACE)).shape[1]
_ROWS = len(_ARM)
_MOST_REFLEXES = 3  # with a panel of their own, for each robot
_LIMIT = {"color": "crimson", "linestyle": "--", "linewidth": 1}


def draw(run: Run, title: str, picture: Picture) -> None:
    if run.last < run.first:
        raise SetupError(f"{run.path} holds no ticks to draw")
    if not (traces := {role: trace for role, trace in outlines(run).items() if len(trace)}):
        raise SetupError(f"{run.path} holds no robot's states to draw")
    roles = [role for role, trace in traces.items() if (trace["robot_mode"] != RobotMode.Idle).any()] or [*traces]
    reflexes = {role: [(at, event) for at, event in run.reflexes if event["role"] == role] for role in roles}
    extra = min(_MOST_REFLEXES, max(map(len, reflexes.values())))
    figure = Figure((max(9, 6.5 * len(roles)), 1.8 * _ROWS + 2.3 * extra), layout="constrained")
    grid = figure.subplots(_ROWS + extra, len(roles), squeeze=False, height_ratios=[1] * _ROWS + [1.2] * extra)
    heading = "\n".join([title, *(textwrap.fill(loss, 115) for loss in run.losses)])
    figure.suptitle(heading, parse_math=False, fontsize=10 if run.losses else 12)
    missing = [(gap.before, gap.missing + 1) for gap in run.gaps if gap.missing]
    for role, axes in zip(roles, grid.T, strict=True):
        axes[0].set_title(role)
        robot = run.robots[role]
        marks = {"0.4": run.timeline.resets, "crimson": [at for at, _ in reflexes[role]]}
        marks["darkviolet"] = [at for at, _ in run.incidents]
        for plot, panel in zip(axes, _BASE if robot.limits and "lower" not in robot.limits else _ARM, strict=False):
            _history(plot, panel, traces[role], robot)
            _label_in_robot_time(plot, run.timeline)
            plot.set_xlim(run.first, run.last + 1)
            plot.broken_barh(missing, (0, 1), transform=plot.get_xaxis_transform(), color="orange", zorder=3)
            for colour, ticks in marks.items():
                plot.vlines(ticks, 0, 1, transform=plot.get_xaxis_transform(), color=colour, linewidth=1, alpha=0.6)
        legend = "; a grey line is a reset" * bool(marks["0.4"]) + "; orange is missing" * bool(missing)
        legend += "; violet is an incident" * bool(run.incidents)
        axes[_ROWS - 1].set(xlabel=f"robot time (s){legend}", ylim=(-0.05, 1.05))
        for index, plot in enumerate(axes[_ROWS:]):
            _reflex(plot, run.reflex(*reflexes[role][index]) if index < len(reflexes[role]) else None)
    picture.save(figure, dpi=100)


def outlines(run: Run) -> dict[str, Trace]:
    """Each robot's history, shrunk to what a plot can show, with every extreme.

    Each of up to BINS equal spans of ticks gives two rows: each field's least and greatest value, leaving out NaN.
    The success rate is NaN outside motions, where a log without modes has 0.
    """
    width = (run.last - run.first) // BINS + 1
    extremes = {role: np.full((2, BINS, _COLUMNS), np.nan) for role in run.robots}
    for piece in run.pieces():
        for role, rows in piece.states.items():
            if not len(trace := trace_of(*rows)):
                continue
            has_modes = "robot_mode" in run.robots[role].state_fields
            trace[_RATE.field][trace["robot_mode"] != RobotMode.Move if has_modes else trace[_RATE.field] == 0] = np.nan
            values = recfunctions.structured_to_unstructured(trace, np.dtype(float))
            bins, starts = np.unique((trace["elapsed"] - run.first) // width, return_index=True)
            for kept, pick in zip(extremes[role], (np.fmin, np.fmax), strict=True):
                kept[bins] = pick(kept[bins], pick.reduceat(values, starts))
    return {role: _as_trace(each) for role, each in extremes.items()}


def _as_trace(extremes: Array) -> Trace:
    """Two rows for each span that has states. A falling value has its greatest first, for a smooth line."""
    low, high = extremes[:, ~np.isnan(extremes[0, :, 0])]
    falling = np.diff(low + high, axis=0, prepend=(low + high)[:1]) < 0
    rows = np.stack([np.where(falling, high, low), np.where(falling, low, high)], axis=1)
    return recfunctions.unstructured_to_structured(rows.reshape(-1, _COLUMNS), TRACE)


def _label_in_robot_time(plot: Axes, timeline: Timeline) -> None:
    """The axis itself counts the run's ticks."""
    step = max(1.0, np.diff(MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(timeline.first, timeline.last + 1))[0])
    ticks: list[float] = []
    for at in timeline.multiples(step / 2 if timeline.resets else step):
        if not ticks or at - ticks[-1] > 0.4 * step:
            ticks.append(at)
    plot.set_xticks(ticks, [f"{timeline.robot_time(at) / 1000:.13g}" for at in ticks])


def _history(plot: Axes, panel: _Panel, trace: Trace, robot: Robot) -> None:
    limits = robot.limits if panel.limit else None

    def values(field: str) -> Array:
        found = trace[field].reshape(len(trace), -1)[:, panel.elements]
        if limits and panel.limit == "range":
            lower, upper = np.array(limits["lower"]), np.array(limits["upper"])
            return np.asarray(100 * (2 * found - lower - upper) / (upper - lower))
        return np.asarray(100 * found / limits[panel.limit] if limits else found)

    ticks = trace["elapsed"]
    plot.set_ylabel(panel.label.format(_SHARES[panel.limit] if limits else panel.unit), fontsize=8)
    plot.grid(alpha=0.3)
    if panel.field in robot.state_fields:
        plot.plot(ticks, values(panel.field), linewidth=1, label=panel.names)
        if panel.names:
            plot.legend(fontsize=7, ncols=len(panel.names), loc="upper left", columnspacing=0.8, handlelength=1)
    else:
        plot.text(0.5, 0.5, f"the file lacks {panel.field}", ha="center", transform=plot.transAxes)
    for side in (-100, 100) if limits else ():
        plot.axhline(side, **_LIMIT)
    if panel.dotted in robot.state_fields:
        plot.set_prop_cycle(None)
        plot.plot(ticks, values(panel.dotted), ":", linewidth=1.5)


def _reflex(plot: Axes, reflex: ReflexTrace | None) -> None:
    if reflex:
        name, *lines = (line.strip() for line in reflex.event["message"].splitlines())
        title = "\n".join(textwrap.fill(line, 95) for line in [f"{reflex.event['time']:.3f} s: {name}", *lines[:1]])
        plot.set_title(title, fontsize=8, color="crimson", parse_math=False)
    if reflex is None or (breach := reflex.event["breach"]) is None:
        plot.set_axis_off()
        return
    plot.plot(*lead_up(reflex.before, reflex.elapsed, breach), marker="o", markevery=[-1])
    plot.axhline(breach["limit"], **_LIMIT)
    plot.set(xlabel="ms before the reflex", ylabel=breach["unit"], xlim=(-203, 3))
    plot.grid(alpha=0.3)

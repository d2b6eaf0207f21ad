"""Draws a flight recording: a column for each robot that was driven, and the lead-up to its reflexes."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from franka_sim._util.files.outputs import Picture
from franka_sim.apps.recording.flight.envelope import Envelope
from franka_sim.apps.recording.flight.reader import Flight
from franka_sim.apps.recording.trace import ReflexTrace, Trace, lead_up
from franka_sim.robot.fci.enums import RobotMode

_MOST_REFLEXES = 3  # with a panel of their own, for each robot
_ROWS = 6
_LIMIT = {"color": "crimson", "linestyle": "--", "linewidth": 1}


def draw(flight: Flight, title: str, picture: Picture) -> None:
    traces = outlines(flight)
    roles = [role for role, trace in traces.items() if (trace["robot_mode"] != RobotMode.Idle).any()] or flight.roles
    reflexes = {role: [(at, event) for at, event in flight.reflexes if event["role"] == role] for role in roles}
    extra = min(_MOST_REFLEXES, max(map(len, reflexes.values())))
    figure = Figure((max(9, 6.5 * len(roles)), 1.8 * _ROWS + 2.3 * extra), layout="constrained")
    grid = figure.subplots(_ROWS + extra, len(roles), squeeze=False, height_ratios=[1] * _ROWS + [1.2] * extra)
    heading = "\n".join([title, *(textwrap.fill(loss, 115) for loss in flight.losses)])
    figure.suptitle(heading, parse_math=False, fontsize=10 if flight.losses else 12)
    missing = [(gap.before, gap.missing + 1) for gap in flight.gaps if gap.missing]
    for role, axes in zip(roles, grid.T, strict=True):
        axes[0].set_title(role)
        _history(axes[:_ROWS], traces[role], flight.about["limits"][role])
        marks = {"0.4": flight.timeline.resets, "crimson": [at for at, _ in reflexes[role]]}
        for plot in axes[:_ROWS]:
            _label_in_robot_time(plot, flight)
            plot.broken_barh(missing, (0, 1), transform=plot.get_xaxis_transform(), color="orange", zorder=3)
            for colour, ticks in marks.items():
                plot.vlines(ticks, 0, 1, transform=plot.get_xaxis_transform(), color=colour, linewidth=1, alpha=0.6)
        axes[_ROWS - 1].set_xlabel(
            "robot time (s)" + "; a grey line is a reset" * bool(marks["0.4"]) + "; orange is missing" * bool(missing)
        )
        for index, plot in enumerate(axes[_ROWS:]):
            _reflex(plot, flight.reflex(*reflexes[role][index]) if index < len(reflexes[role]) else None)
    picture.save(figure, dpi=100)


def outlines(flight: Flight) -> dict[str, Trace]:
    """Each robot's envelope, whose success rate is NaN outside motions."""
    envelopes = {role: Envelope(flight.first, flight.last) for role in flight.roles}
    for piece in flight.pieces():
        for role, trace in piece.traces.items():
            trace["control_command_success_rate"][trace["robot_mode"] != RobotMode.Move] = np.nan
            envelopes[role].add(trace)
    return {role: envelope.trace() for role, envelope in envelopes.items()}


def _label_in_robot_time(plot: Axes, flight: Flight) -> None:
    """The axis itself counts the recording's ticks."""
    step = max(1.0, np.diff(MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(flight.first, flight.last + 1))[0])
    ticks: list[float] = []
    for at in flight.timeline.multiples(step / 2 if flight.timeline.resets else step):
        if not ticks or at - ticks[-1] > 0.4 * step:
            ticks.append(at)
    plot.set_xticks(ticks, [f"{flight.timeline.robot_time(at) / 1000:.7g}" for at in ticks])


def _history(axes: Sequence[Axes], trace: Trace, limits: Mapping[str, list[float]]) -> None:
    """Fills a robot's column. A mobile base is the robot whose limits have no joint ranges."""
    is_base = "lower" not in limits
    ticks = trace["elapsed"]
    count, planar = 4 if is_base else 7, [0, 1, 5]
    joints = [f"joint {number}" for number in range(1, count + 1)]

    def lines(plot: Axes, label: str, values: ArrayLike, names: list[str] | None = None, limited: bool = False) -> None:
        plot.plot(ticks, values, linewidth=1, label=names)
        plot.set_ylabel(label, fontsize=8)
        plot.grid(alpha=0.3)
        plot.set_xlim(ticks[0], ticks[-1] + 1)
        if names:
            plot.legend(fontsize=7, ncols=len(names), loc="upper left", columnspacing=0.8, handlelength=1)
        for side in (-100, 100) if limited else ():
            plot.axhline(side, **_LIMIT)

    if is_base:
        lines(axes[0], "odometry (m)", trace["O_T_EE"][:, 12:14], ["x", "y"])
        lines(
            axes[1],
            "commanded twist\n(% of limit)",
            100 * trace["O_dP_EE_c"][:, planar] / limits["velocity"],
            ["vx", "vy", "wz"],
            True,
        )
        lines(
            axes[2],
            "commanded acceleration\n(% of limit)",
            100 * trace["O_ddP_EE_c"][:, planar] / limits["acceleration"],
            None,
            True,
        )
        lines(axes[3], "steering (rad)", trace["q"][:, [0, 2]], ["front", "rear"])
        lines(axes[4], "wheels (rad/s)", trace["dq"][:, [1, 3]])
    else:
        lower, upper = np.array(limits["lower"]), np.array(limits["upper"])
        measured, commanded = (100 * (2 * trace[name] - lower - upper) / (upper - lower) for name in ("q", "q_d"))
        lines(axes[0], "position, dotted as\ncommanded (% of range)", measured, joints, True)
        axes[0].set_prop_cycle(None)
        axes[0].plot(ticks, commanded, ":", linewidth=1.5)
        lines(axes[1], "commanded velocity\n(% of top speed)", 100 * trace["dq_d"] / limits["velocity"], None, True)
        lines(
            axes[2], "commanded acceleration\n(% of limit)", 100 * trace["ddq_d"] / limits["acceleration"], None, True
        )
        lines(axes[3], "torque, dotted as\ncommanded (% of limit)", 100 * trace["tau_J"] / limits["effort"], None, True)
        axes[3].set_prop_cycle(None)
        axes[3].plot(ticks, 100 * trace["tau_J_d"] / limits["effort"], ":", linewidth=1.5)
        lines(axes[4], "external force (N)", trace["K_F_ext_hat_K"][:, :3], ["x", "y", "z"])
    lines(axes[5], "success rate, in\nmotions", trace["control_command_success_rate"])
    axes[5].set_ylim(-0.05, 1.05)


def _reflex(plot: Axes, reflex: ReflexTrace | None) -> None:
    if reflex:
        name, *lines = (line.strip() for line in reflex.event["message"].splitlines())
        text = [f"{reflex.event['time']:.3f} s: {name}", *lines[:1]]
        plot.set_title(
            "\n".join(textwrap.fill(line, 95) for line in text), fontsize=8, color="crimson", parse_math=False
        )
    if reflex is None or (breach := reflex.event["breach"]) is None:
        plot.set_axis_off()
        return
    plot.plot(*lead_up(reflex.before, reflex.elapsed, breach), marker="o", markevery=[-1])
    plot.axhline(breach["limit"], **_LIMIT)
    plot.set(xlabel="ms before the reflex", ylabel=breach["unit"], xlim=(-203, 3))
    plot.grid(alpha=0.3)

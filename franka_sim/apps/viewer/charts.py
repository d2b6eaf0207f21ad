"""The console's plots: a robot's last seconds, and the lead-up to a reflex."""

import numpy as np
from numpy.typing import ArrayLike

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.recording.trace import ReflexTrace, Trace, lead_up
from franka_sim.apps.viewer.view import Chart, Limits, Line

PLOTTED = 3000  # ticks that a chart shows
STRIDE = 20  # ticks between its points
_PLANAR = [0, 1, 5]  # vx, vy and wz in a twist


def robot_charts(trace: Trace, limits: Limits, joint: int) -> list[Chart]:
    """A robot's charts: of one joint in its own units or, for `joint` 0, of all in shares of their limits."""
    # What came before a reset or a snapshot is on another clock.
    jumps = np.flatnonzero(np.diff(trace["message_id"] - trace["elapsed"]))
    trace = trace[jumps[-1] + 1 :] if len(jumps) else trace
    seconds = trace["message_id"] / 1000
    if "lower" not in limits:
        twist = 100 * trace["O_dP_EE_c"][:, _PLANAR] / limits["velocity"]
        return [
            _chart("Commanded twist, in % of its limit", seconds, _lines(["vx", "vy", "wz"], twist), [-100, 100]),
            _chart("Measured wheel velocity, in rad/s", seconds, _lines(["front", "rear"], trace["dq"][:, [1, 3]]), []),
        ]
    lower, upper, top = (np.array(limits[name]) for name in ("lower", "upper", "velocity"))
    chosen = [joint - 1] if joint else list(range(7))
    names = [f"joint {index + 1}" for index in chosen]
    charts = []
    for title, unit, span, field, low, high in (
        ("position", "rad", "range", "q", lower, upper),
        ("velocity", "rad/s", "top speed", "dq", -top, top),
    ):
        values = [trace[name].astype(float) for name in (field, f"{field}_d")]
        if not joint:
            values = [100 * (2 * each - low - high) / (high - low) for each in values]
        lines = _lines(names, values[0][:, chosen], chosen[0]) + _lines(names, values[1][:, chosen], chosen[0], True)
        ends = [low[joint - 1], high[joint - 1]] if joint else [-100, 100]
        charts.append(_chart(f"Measured {title}, in {unit if joint else f'% of the {span}'}", seconds, lines, ends))
    forces = _lines(["x", "y", "z"], trace["O_F_ext_hat_K"][:, :3])
    return [*charts, _chart("External force in the base frame, in N", seconds, forces, [])]


def reflex_chart(reflex: ReflexTrace) -> Chart | None:
    """The lead-up of the quantity that broke its limit, or None if the states do not show it."""
    if not (breach := reflex.event["breach"]):
        return None
    times, values = lead_up(reflex.before, reflex.elapsed, breach)
    if len(times) < 2:
        return None
    lines = _lines(["value"], values[:, None])
    if breach["field"] == "dq_d":
        before = reflex.before
        measured = np.interp(times, before["elapsed"] - reflex.elapsed, before["dq"][:, breach["elements"][0]])
        lines = _lines(["commanded", "measured"], np.column_stack([values, measured]))
    title = breach["quantity"].removeprefix("the ").rstrip(",") + (breach["unit"] and f", in {breach['unit']}")
    return _chart(title[0].upper() + title[1:], reflex.event["time"] + times / 1000, lines, [breach["limit"]])


def _lines(labels: list[str], columns: Array, first_colour: int = 0, dashed: bool = False) -> list[Line]:
    return [
        Line(label=label, colour=first_colour + index, dashed=dashed, y=_short(columns[:, index]))
        for index, label in enumerate(labels)
    ]


def _chart(title: str, seconds: ArrayLike, lines: list[Line], limits: ArrayLike) -> Chart:
    dashed = "commanded" * any(line["dashed"] for line in lines)
    return Chart(title=title, x=_short(seconds), lines=lines, limits=_short(limits), dashed=dashed)


def _short(values: ArrayLike) -> list[float]:
    """The values for JSON: rounded, and with 0 for NaN."""
    return list(np.nan_to_num(np.asarray(values, float)).round(4).tolist())

"""The plot of a failed run, as SVG."""

from collections.abc import Iterator

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.evaluation.evidence.charts import LARGEST, RED, Chart, as_svg
from franka_sim.apps.evaluation.evidence.take import Take
from franka_sim.apps.recording.trace import WINDOW, lead_up, trace_of

_COLOURS = ("#0b5cad", "#d96a00", "#1b7f3b", "#8246af", "#8c564b", "#d1479e", "#556")
_BINS = 170  # of a curve, each with its least and its greatest value
_MOST_MARKS = 20
_JOINTS = "1234567"
# The title, the state's field, and its elements with their names.
_ARM = [
    ("joint velocities (rad/s)", "dq", dict(enumerate(_JOINTS))),
    ("external force (N)", "O_F_ext_hat_K", dict(enumerate("xyz"))),
]
_BASE = [
    ("commanded twist (m/s, rad/s)", "O_dP_EE_c", {0: "vx", 1: "vy", 5: "wz"}),
    ("odometry (m)", "O_T_EE", {12: "x", 13: "y"}),
]


def plot(take: Take) -> str:
    """The lead-up to the run's first reflex, and the whole run of each robot that a client has commanded."""
    roles = take.about["shape"]["roles"]
    commanded = [role for role in roles if np.ptp(take.samples[role]["commands"])]
    charts = [*_lead_up(take), *(chart for role in commanded or roles for chart in _history(take, role))]
    return as_svg(charts, 3 if len(charts) == 3 else 2)


def _lead_up(take: Take) -> Iterator[Chart]:
    at, event = next((each for each in take.events if each[1]["kind"] == "reflex"), (0, None))
    if not (event and (breach := event["breach"])):
        return
    first, end = np.searchsorted(take.samples["elapsed"], [max(0, at - WINDOW), at + 1])
    rows = take.samples[first:end]
    rows = rows[rows["ticked"] == 1]
    robot = rows[str(event["role"])]
    times, values = lead_up(trace_of(rows["elapsed"], robot["state"], robot), at, breach)
    title = f"{event['role']}: {breach['quantity'].rstrip(',')}" + f" ({breach['unit']})" * bool(breach["unit"])
    chart = Chart(title, "ms before the reflex", [-10, *times], [*values, breach["limit"]])
    chart.legend([(f"limit {breach['limit']:.4g}", RED), (f"reached {breach['value']:.4g}", _COLOURS[0])])
    chart.level(breach["limit"], RED)
    chart.line(thinned(times, values), _COLOURS[0])
    if abs(values[-1]) < LARGEST:
        chart.parts.append(f'<circle cx="{chart.x(times[-1])}" cy="{chart.y(values[-1])}" r="3" fill="{RED}"/>')
    yield chart


def _history(take: Take, role: str) -> Iterator[Chart]:
    """Times are robot time, unless the program has reset the rig, where they count on."""
    began = take.events[0][1]["time"] - take.events[0][0] / 1000
    times = began + take.samples["elapsed"] / 1000
    mishaps = [at for at, event in take.events if event["kind"] in ("reflex", "incident") and event["role"] == role]
    for title, field, names in _ARM if "lower" in take.about["limits"][role] else _BASE:
        values = take.samples[role]["state"][field][:, list(names)]
        known = values[np.abs(values) < LARGEST]
        ends = [known.min(initial=0.0), known.max(initial=0.0)]
        chart = Chart(f"{role}: {title}", "robot time (s)", [began + take.first / 1000, times[-1]], ends)
        chart.legend([*zip(names.values(), _COLOURS, strict=False), *[("| reflex or incident", RED)] * bool(mishaps)])
        for at in mishaps[:_MOST_MARKS]:
            chart.upright(min(began + at / 1000, times[-1]), RED)
        for column, colour in zip(values.T, _COLOURS, strict=False):
            chart.line(thinned(times, column), colour)
        yield chart


def thinned(xs: Array, ys: Array) -> list[tuple[float, float]]:
    """As many points as a chart can show, with every peak."""
    known = np.flatnonzero(np.abs(ys) < LARGEST)
    if not len(known):
        return []
    width = -(-len(known) // _BINS)
    bins = np.pad(known, (0, -len(known) % width), "edge").reshape(-1, width)
    rows = np.arange(len(bins))
    kept = np.union1d(bins[rows, ys[bins].argmin(axis=1)], bins[rows, ys[bins].argmax(axis=1)])
    return list(zip(xs[kept].tolist(), ys[kept].tolist(), strict=True))

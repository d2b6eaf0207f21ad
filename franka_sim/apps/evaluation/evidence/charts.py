"""Charts as SVG, which need no plotting library, and the plot of a failed run."""

import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.evaluation.evidence.tape import Take
from franka_sim.apps.recording.trace import WINDOW, lead_up, trace_of

WIDTH, HEIGHT = 400, 220
RED = "#b3261e"
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, WIDTH - 12, 36, HEIGHT - 36
_COLOURS = ("#0b5cad", "#d96a00", "#1b7f3b", "#8246af", "#8c564b", "#d1479e", "#556")
_BINS = 170  # of a curve, each with its least and its greatest value
_LARGEST = 1e300  # value that is drawn, so that no span overflows
_MOST_MARKS = 20
_LONGEST_TITLE = 62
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


class Chart:
    """A frame with its axes. `x` and `y` turn values into the coordinates of what is added to `parts`."""

    def __init__(self, title: str, label: str, xs: Iterable[float], ys: Iterable[float]) -> None:
        """The axes span `xs` and `ys`, but for NaN and infinities. `label` names the horizontal one."""
        self._across, self._up = _span(xs), _span(ys)
        title = title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 1]}…"
        self.parts = [
            f'<text x="4" y="14" font-weight="600">{escape(title)}</text>',
            f'<rect x="{_LEFT}" y="{_TOP}" width="{_RIGHT - _LEFT}" height="{_BOTTOM - _TOP}" fill="#f5f6fa"/>',
            _text((_LEFT + _RIGHT) / 2, HEIGHT - 6, label, "middle"),
        ]
        for value in _ticks(*self._across):
            self.upright(value, "#dde")
            self.parts.append(_text(self.x(value), _BOTTOM + 14, f"{value:.6g}", "middle"))
        for value in _ticks(*self._up):
            self.level(value, "#dde")
            self.parts.append(_text(_LEFT - 4, self.y(value) + 4, f"{value:.4g}", "end"))

    def x(self, value: float) -> float:
        low, high = self._across
        return round(_LEFT + (_RIGHT - _LEFT) * float(value - low) / (high - low), 1)

    def y(self, value: float) -> float:
        low, high = self._up
        return round(_BOTTOM - (_BOTTOM - _TOP) * float(value - low) / (high - low), 1)

    def upright(self, x: float, colour: str) -> None:
        self.parts.append(f'<path d="M{self.x(x)} {_TOP}V{_BOTTOM}" stroke="{colour}"/>')

    def level(self, y: float, colour: str) -> None:
        dashes = ' stroke-dasharray="5 3"' * (colour == RED)
        self.parts.append(f'<path d="M{_LEFT} {self.y(y)}H{_RIGHT}" stroke="{colour}"{dashes}/>')

    def band(self, low: float, high: float, colour: str) -> None:
        """Shades the values from `low` to `high`."""
        corners = f"M{self.x(low)} {_TOP}V{_BOTTOM}H{self.x(high)}V{_TOP}z"
        self.parts.append(f'<path class="edge" d="{corners}" fill="{colour}" fill-opacity=".3" stroke="{colour}"/>')

    def curve(self, xs: Array, ys: Array, colour: str) -> None:
        """Thins the points out, and keeps every peak."""
        known = np.flatnonzero(np.abs(ys) < _LARGEST)
        bins = np.array_split(known, min(_BINS, len(known))) if len(known) else []
        kept = sorted({int(part[pick(ys[part])]) for part in bins for pick in (np.argmin, np.argmax)})
        points = " ".join(f"{self.x(xs[at])},{self.y(ys[at])}" for at in kept)
        self.parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.3"/>')

    def legend(self, entries: Iterable[tuple[str, str]]) -> None:
        """Takes each entry's text and colour."""
        spans = "".join(f'<tspan dx="8" fill="{colour}">{escape(text)}</tspan>' for text, colour in entries)
        self.parts.append(f'<text x="{_LEFT - 8}" y="{_TOP - 6}">{spans}</text>')


def as_svg(charts: Sequence[Chart], columns: int = 1) -> str:
    size = f"{WIDTH * columns} {HEIGHT * math.ceil(len(charts) / columns)}"
    groups = "".join(
        f'<g transform="translate({WIDTH * (index % columns)} {HEIGHT * (index // columns)})">{"".join(each.parts)}</g>'
        for index, each in enumerate(charts)
    )
    style = 'font-family="system-ui, sans-serif" font-size="11" fill="#1c2430" style="background: #fff"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}" {style}>{groups}</svg>'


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
    title = f"{event['role']}: {breach['quantity']}" + f" ({breach['unit']})" * bool(breach["unit"])
    chart = Chart(title, "ms before the reflex", [-10, *times], [*values, breach["limit"]])
    chart.legend([(f"limit {breach['limit']:.4g}", RED), (f"reached {breach['value']:.4g}", _COLOURS[0])])
    chart.level(breach["limit"], RED)
    chart.curve(times, values, _COLOURS[0])
    if abs(values[-1]) < _LARGEST:
        chart.parts.append(f'<circle cx="{chart.x(times[-1])}" cy="{chart.y(values[-1])}" r="3" fill="{RED}"/>')
    yield chart


def _history(take: Take, role: str) -> Iterator[Chart]:
    """Times are robot time, unless the program has reset the rig, where they count on."""
    began = take.events[0][1]["time"] - take.events[0][0] / 1000
    times = began + take.samples["elapsed"] / 1000
    mishaps = [at for at, event in take.events if event["kind"] in ("reflex", "incident") and event["role"] == role]
    for title, field, names in _ARM if "lower" in take.about["limits"][role] else _BASE:
        values = take.samples[role]["state"][field][:, list(names)]
        known = values[np.abs(values) < _LARGEST]
        ends = [known.min(initial=0.0), known.max(initial=0.0)]
        chart = Chart(f"{role}: {title}", "robot time (s)", [began + take.first / 1000, times[-1]], ends)
        chart.legend([*zip(names.values(), _COLOURS, strict=False), *[("| reflex or incident", RED)] * bool(mishaps)])
        for at in mishaps[:_MOST_MARKS]:
            chart.upright(min(began + at / 1000, times[-1]), RED)
        for column, colour in zip(values.T, _COLOURS, strict=False):
            chart.curve(times, column, colour)
        yield chart


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="#556">{escape(text)}</text>'


def _span(values: Iterable[float]) -> tuple[float, float]:
    known = [float(each) for each in values if abs(each) < _LARGEST] or [0.0]
    low, high = min(known), max(known)
    room = max(0.04 * (high - low), 1e-6 * abs(high), 1e-9)
    return low - room, high + room


def _ticks(low: float, high: float) -> list[float]:
    """Up to six round values."""
    decade = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(decade * each for each in (1, 2, 5, 10, 20) if decade * each * 6 > high - low)
    return [step * each for each in range(math.ceil(low / step), math.floor(high / step) + 1)]

"""Charts as SVG, which need no plotting library."""

import math
from collections.abc import Iterable, Sequence
from html import escape

WIDTH, HEIGHT = 400, 220
RED = "#b3261e"
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, WIDTH - 12, 36, HEIGHT - 36
LARGEST = 1e300
"""The size of the largest value that is drawn, so that no span overflows."""
_LONGEST_TITLE = 62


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

    def line(self, points: Iterable[tuple[float, float]], colour: str) -> None:
        path = " ".join(f"{self.x(x)},{self.y(y)}" for x, y in points)
        self.parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.3"/>')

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


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="#556">{escape(text)}</text>'


def _span(values: Iterable[float]) -> tuple[float, float]:
    known = [float(each) for each in values if abs(each) < LARGEST] or [0.0]
    low, high = min(known), max(known)
    room = max(0.04 * (high - low), 1e-6 * abs(high), 1e-9)
    return low - room, high + room


def _ticks(low: float, high: float) -> list[float]:
    """Up to six round values."""
    decade = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(decade * each for each in (1, 2, 5, 10, 20) if decade * each * 6 > high - low)
    return [step * each for each in range(math.ceil(low / step), math.floor(high / step) + 1)]

"""A comparison as one HTML page, with its charts as inline SVG. It has no script, and loads nothing."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim._util.files.outputs import signed
from franka_sim.api.answers import Margin
from franka_sim.apps.comparison.compare import Comparison
from franka_sim.apps.comparison.report import ReflexSide, Report, RobotReport, amount
from franka_sim.apps.comparison.tally import Difference, Signal
from franka_sim.apps.recording.timeline import Timeline

_WIDTH, _HEIGHT = 800, 200  # of a chart's drawing, in its own whole units
_MARGINS = 10  # shown of each robot
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { margin-top: 2rem; border-bottom: 1px solid #ccd }
table { border-collapse: collapse } td, th { text-align: left; vertical-align: top; padding: .2rem 1.2rem .2rem 0 }
tr + tr { border-top: 1px solid #e4e6ee } pre { white-space: pre-wrap; font-size: .8rem; margin: 0 }
.figure { font-size: 2rem; font-weight: 600 } .bad { color: #b3261e; font-weight: 600 }
summary.signal { font-weight: 600; margin: 1rem 0 .3rem; cursor: pointer }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(17rem, 1fr));
  gap: 0 1.5rem; margin-bottom: .5rem }
figure { margin: 0; display: grid; grid-template-columns: 3.6rem 1fr; font-size: .8rem; color: #556 }
figcaption { grid-column: 1 / 3; color: #1c2430 } figure span { display: flex; justify-content: space-between }
.y { flex-direction: column; align-items: end; padding-right: .3rem } .x { grid-column: 2 }
svg { width: 100%; height: 6rem; background: #f5f6fa; overflow: visible }
path { stroke: currentColor; fill: currentColor; fill-opacity: .35;
  stroke-linejoin: round; stroke-linecap: round; vector-effect: non-scaling-stroke }
.first { color: #0b5cad; stroke-width: 3 } .other { color: #d96a00; stroke-width: 1.2 }
.apart { color: #444c5c } .zero { color: #aab }
"""


def as_page(result: Comparison, report: Report) -> str:
    names = ("run", "emulator") if result.is_replay else ("first run", "second run")
    title = f"{result.first.run.path.name} against {'the emulator' if result.is_replay else result.other.run.path.name}"
    several = len(report["robots"]) > 1
    found = [f"{each['role']}: " * several + each["message"] for each in report["causes"]]
    has_arm = any(each["kind"] == "arm" for each in report["robots"].values())
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        '<link rel="icon" href="data:,">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
        f'<p><span class="figure">{amount(report["q_rms"], "rad")}</span>',
        f"RMS difference of the {'joint angles' if has_arm else 'heading'}</p>",
        _list([*report["summary"], *report["mismatches"]]),
        "<h2>What would explain it</h2>",
        _list(found) if found else "<p>No cause stands out.</p>",
        "<h2>How it was compared</h2>",
        _list(report["notes"]),
    ]
    if report["reflexes"]:
        rows = (
            [escape(each["role"]), _reflex(each["first"]), _reflex(each["other"]), _verdict(each["same"], report)]
            for each in report["reflexes"]
        )
        parts += ["<h2>Reflexes</h2>", _table(["Robot", *map(str.capitalize, names), "Same"], rows)]
    for role, robot in report["robots"].items():
        parts.append(f"<h2>{escape(role)}</h2>")
        parts += _robot(result, role, robot, names)
    return signed("\n".join(parts).encode(errors="replace").decode())


def _robot(result: Comparison, role: str, robot: RobotReport, names: Sequence[str]) -> Iterator[str]:
    for name, margins in zip(names, (robot["margins"], robot["other_margins"]), strict=True):
        if margins:
            yield f"<h3>Margins of the {name}</h3>"
            yield "<p>How near its replay comes to each limit. A reflex begins at 100%.</p>"
            yield _table(["Rule", "Share", "Quantity", "Value", "Limit", "Time"], map(_margin, margins[:_MARGINS]))
    yield "<h3>Signals</h3>"
    yield f'<p>Left: the <b class="first">{names[0]}</b> and the <b class="other">{names[1]}</b>.'
    yield f"Right: the {names[0]} less the {names[1]}.</p>"
    for name, signal in result.tallies[role].signals.items():
        is_open = name != "tau_ext_hat_filtered" or "O_F_ext_hat_K" not in robot["signals"]
        yield f'<details{" open" * is_open}><summary class="signal">{signal.kind.title}</summary>'
        for column, difference in enumerate(robot["signals"][name]):
            yield _charts(signal, column, difference, result.first.run.timeline)
        yield "</details>"


def _charts(signal: Signal, column: int, difference: Difference, timeline: Timeline) -> str:
    used = np.flatnonzero(~np.isnan(signal.low[:, 0, 0]))[-1] + 1
    low, high = signal.low[:used, :, column].T, signal.high[:used, :, column].T
    ends = (signal.start, min(signal.start + used * signal.width, timeline.last))
    times = "".join(f"<span>{timeline.stamp(each)}</span>" for each in ends)
    unit = difference["unit"]
    small, scale = (f"m{unit}", 1000) if unit in ("rad", "m") else (unit, 1)
    sizes = f"{amount(difference['rms'], unit)} RMS, {amount(difference['max'], unit)} at most"
    both = _chart(f"<b>{difference['name']}</b> ({unit})", low[:2], high[:2], ("first", "other"), times)
    zero = np.zeros(used)
    bounds = (np.array([zero, each[2] * scale]) for each in (low, high))
    apart = _chart(f"difference ({small}): {sizes}", next(bounds), next(bounds), ("zero", "apart"), times)
    return f'<div class="pair">{both}{apart}</div>'


def _chart(caption: str, lows: Array, highs: Array, styles: Sequence[str], times: str) -> str:
    """Each curve is the band between its least and its greatest values, so that no peak is thinned away."""
    bottom, top = float(np.nanmin(lows)), float(np.nanmax(highs))
    span = max(top - bottom, 1e-6)
    xs = np.linspace(0, _WIDTH, lows.shape[1])
    paths = []
    for low, high, style in zip(lows, highs, styles, strict=True):
        known = np.flatnonzero(~np.isnan(low))
        outline = ""
        for part in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
            part = part[[0, -1]] if style == "zero" else part
            x = np.concatenate([xs[part], xs[part[::-1]]])
            y = (top - np.concatenate([high[part], low[part[::-1]]])) / span * _HEIGHT
            outline += "M" + " ".join(f"{a:.0f},{b:.0f}" for a, b in zip(x, y, strict=True)) + "z"
        paths.append(f'<path class="{style}" d="{outline}"/>')
    digits = int(np.clip(1 - np.floor(np.log10(span)), 0, 5))
    scale = "".join(f"<span>{round(each, digits) + 0.0:.{digits}f}</span>" for each in (top, bottom))
    return (
        f'<figure><figcaption>{caption}</figcaption><span class="y">{scale}</span>'
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" preserveAspectRatio="none" role="img">{"".join(paths)}</svg>'
        f'<span class="x">{times}</span></figure>'
    )


def _list(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(line)}</li>" for line in lines) + "</ul>"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML."""
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return "<table><tr>" + "".join(f"<th>{each}</th>" for each in headings) + f"</tr>{body}</table>"


def _reflex(reflex: ReflexSide | None) -> str:
    if not reflex:
        return "none"
    heading = escape(f"{', '.join(reflex['errors'])} at {reflex['time']:.3f} s")
    return f"<details><summary>{heading}</summary><pre>{escape(reflex['message'])}</pre></details>"


def _verdict(same: bool, report: Report) -> str:
    return "unknown" if report["same_reflexes"] is None else "yes" if same else '<span class="bad">no</span>'


def _margin(margin: Margin) -> list[str]:
    share = f"{margin['share']:.0%}"
    figures = (escape(f"{each + 0.0:.4g} {margin['unit']}") for each in (margin["value"], margin["limit"]))
    shown = f'<span class="bad">{share}</span>' if margin["share"] > 1 else share
    return [margin["rule"], shown, escape(margin["quantity"]), *figures, f"{margin['time']:.3f} s"]

"""An evaluation's page, index.html, which needs no server: the verdict, the varied values' charts, and each failure."""

import shlex
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from franka_sim.api import variations
from franka_sim.api.margins import deadline_in_words, in_words
from franka_sim.apps.evaluation.episode import Episode, Trial
from franka_sim.apps.evaluation.evidence.charts import RED, Chart, as_svg
from franka_sim.apps.evaluation.rerun import rerun_command
from franka_sim.apps.evaluation.secrecy import MASK
from franka_sim.apps.evaluation.stored import Stored

_MOST_SHOWN = 500  # runs with a card: those that fail, or pass with an allowed reflex or incident
_AT_ONCE = 20  # plots that load with the page; the others do as they scroll into view
_MOST_MISHAPS = 3  # of each kind, for one run
_MOST_CHARTS = 24
_MOST_POINTS = 1000  # in a chart, besides those of the search
_TOP_SHARE = 200  # %, at which greater shares are drawn
_GREEN, _AMBER = "#1b7f3b", "#c77700"
_LINKS = {"server_log": "The server's log", "recording": "The recording"}
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 75rem;
  margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font: 600 1.3rem ui-monospace, monospace; margin: 0 } h2 { margin-top: 2rem } h3 { margin: 0 }
h4 { margin: .8rem 0 .2rem; font-size: .85rem; color: #556 } p { margin: .3rem 0 } .faint { color: #556 }
.verdict { font-size: 1.2rem; font-weight: 600 } .bad { color: #b3261e; white-space: pre-line }
.good { color: #1b7f3b }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 28rem), 1fr)); gap: 1rem }
figure { margin: 0 } article { margin: 1rem 0; padding: .8rem; border: 1px solid #ccd; border-radius: 6px }
article:target { border-color: #0b5cad } img, video { display: block; max-width: 100%; margin-top: .6rem }
img { width: 100% }
pre { white-space: pre-wrap; font-size: .8rem; margin: .3rem 0; padding: .4rem; background: #f5f6fa }
pre.command { user-select: all } nav { margin-top: .6rem } nav a { margin-right: 1rem }
"""
# The folder may have moved since, to earlier/N or out of a CI job. Then the recordings are beside the page.
_SCRIPT = """
if (location.protocol === "file:") for (const each of document.querySelectorAll("[data-recording]")) {
  const path = decodeURIComponent(new URL(each.dataset.recording, location.href).pathname);
  const word = /^[\\w@%+=:,./-]+$/.test(path) ? path : `'${path.replaceAll("'", `'"'"'`)}'`;
  each.textContent = `franka-sim replay ${word}`;
}
"""


def page(held: Stored, summary: Sequence[str], folder: Path) -> str:
    """The HTML. The summary's first line is the verdict, and `folder` is the absolute path of the page's own."""
    program = shlex.join(held.setup["command"])
    crossings = ((name, each) for name, edge in held.edges.items() for each in edge["crossings"])
    probes = (held.probes.get(Trial(each["seed"], (name, each["fails"]))) for name, each in crossings)
    episodes = [each for _, each in sorted(held.episodes.items())]
    failed = [each for each in episodes if each.outcome != "success"]
    listed = [*filter(None, probes), *failed, *(each for each in episodes if each.mishaps and not each.reason)]
    shown = {each.trial: each for each in listed[:_MOST_SHOWN]}
    verdicts = {summary[0]: not (failed or summary[0].startswith("incomplete"))}
    verdicts |= {edge["summary"]: edge["verdict"] == "passes" for edge in held.edges.values()}
    date = held.date.replace("T", " ") if held.date else "at an unknown date"
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f'<title>{escape(program)}: evaluation</title><link rel="icon" href="data:,"><style>{_STYLE}</style>',
        f'<h1>{escape(program)}</h1><p class="faint">{escape(date)}, in the scene {escape(held.setup["scene"])}</p>',
        *(f'<p class="verdict {"good" if ok else "bad"}">{escape(line)}</p>' for line, ok in verdicts.items()),
        f"<ul>{''.join(f'<li>{escape(line)}' for line in summary if line not in verdicts)}</ul>",
    ]
    if names := _varied(held):
        charts = "".join(f"<figure>{as_svg([_chart(held, name, shown)])}</figure>" for name in names)
        key = "A point is a run, at its closest margin: its greatest share of a limit, where a reflex begins at 100%."
        key += f" The scale ends at {_TOP_SHARE}%."
        key += " Faint points are the search's, which varies only that name." * bool(held.probes)
        parts.append(f'<h2>Against the varied values</h2><p class="faint">{key}</p><div class="charts">{charts}</div>')
    if cards := ["".join(_card(held, each, folder, at >= _AT_ONCE)) for at, each in enumerate(shown.values())]:
        parts += ["<h2>What went wrong</h2>", *cards]
        parts += [f"<p>results.json has {len(listed) - _MOST_SHOWN} more.</p>"] * (len(listed) > _MOST_SHOWN)
        parts.append(f"<script>{_SCRIPT}</script>")
    return "\n".join(parts)


def _varied(held: Stored) -> list[str]:
    """The names of --vary that have a range, and then those that the scene itself draws."""
    first = next((each.values for each in held.episodes.values()), {})
    drawn = (name for name in first if any(each.values.get(name) != first[name] for each in held.episodes.values()))
    ranges = (name for name, (low, high) in held.setup["vary"].items() if low < high)
    return list(dict.fromkeys([*ranges, *drawn]))[:_MOST_CHARTS]


def _closest(episode: Episode) -> tuple[float, str]:
    """The run's greatest share of a limit, and that in words."""
    own = (
        (margins[0]["share"], f"{role}: {in_words(margins[0])}") for role, margins in episode.margins.items() if margins
    )
    return max(own, default=(0.0, ""))


def _chart(held: Stored, name: str, shown: dict[Trial, Episode]) -> Chart:
    seeds = [each for each in held.episodes.values() if name in each.values]
    runs = [each for each in held.probes.values() if each.probe == name]
    for has_passed in (True, False):  # thinned apart, so that a rare failure stays
        alike = [each for each in seeds if (each.outcome == "success") == has_passed]
        runs += alike[:: 2 * len(alike) // _MOST_POINTS + 1]
    closest = [_closest(each) for each in runs]
    heights = [min(100 * share, _TOP_SHARE) for share, _ in closest]
    unit = variations.variation(name).unit
    values = [*held.setup["vary"].get(name, ()), *(each.values[name] for each in runs)]
    chart = Chart(f"closest margin (%) against {name}", name + f" ({unit})" * bool(unit), values, [0, 100, *heights])
    crossings = held.edges[name]["crossings"] if name in held.edges else []
    chart.legend([("● passes", _GREEN), ("✕ fails", RED), *[("▮ the edge", _AMBER)] * bool(crossings)])
    chart.level(100, RED)
    for crossing in crossings:
        chart.band(crossing["passes"], crossing["fails"], _AMBER)
    for run, height, (_, margin) in zip(runs, heights, closest, strict=True):
        x, y = chart.x(run.values[name]), chart.y(height)
        tip = "\n".join(
            filter(None, [f"seed {run.seed}, {name}={run.values[name]:.4g}: {run.outcome}", run.reason, margin])
        )
        if run.outcome == "success":
            shape = f'<circle cx="{x}" cy="{y}" r="3.5" fill="{_GREEN}"/>'
        else:
            shape = f'<path d="M{x} {y}m-3.5-3.5l7 7m0-7l-7 7" stroke="{RED}" stroke-width="2"/>'
        target = f"#{run.trial.name}" if run.trial in shown else run.log
        opacity = 0.45 if run.probe else 0.9
        link = f'<a class="point" href="{escape(target)}" opacity="{opacity}">'
        chart.parts.append(f"{link}<title>{escape(tip)}</title>{shape}</a>")
    return chart


def _card(held: Stored, episode: Episode, folder: Path, is_lazy: bool) -> Iterator[str]:
    kept = {kind: escape(quote(path, "/=+", errors="replace")) for kind, path in episode.kept.items()}
    subject = f"The edge of {episode.probe}, seed" if episode.probe else "Seed"
    yield f'<article id="{escape(episode.trial.name)}">'
    yield f"<h3>{escape(subject)} {int(episode.seed)}: {escape(episode.outcome)}</h3>"
    yield f'<p class="bad">{escape(episode.reason)}</p>'
    slow = ((role, each) for role, each in episode.deadline.items() if (each["share"] or 0) > 1)
    facts = [variations.describe(episode.values), _closest(episode)[1]]
    for fact in filter(None, [*facts, *(f"{role}: {deadline_in_words(each)}" for role, each in slow)]):
        yield f'<p class="faint">{escape(fact)}</p>'
    for mishap in episode.reflexes[:_MOST_MISHAPS] + episode.incidents[:_MOST_MISHAPS]:
        yield f"<pre>{escape(mishap)}</pre>"
    if episode.output_end:
        yield f"<h4>The end of the program's output</h4><pre>{escape(episode.output_end)}</pre>"
    if "plot" in kept:
        loading = ' loading="lazy"' * is_lazy
        yield f'<a href="{kept["plot"]}"><img src="{kept["plot"]}" alt="A plot of the run"{loading}></a>'
    if "video" in kept:
        yield f'<video src="{kept["video"]}" controls muted preload="metadata"></video>'
    if "recording" in kept:
        replay = shlex.join(["franka-sim", "replay", str(folder / episode.kept["recording"])])
        yield f'<h4>Replay it</h4><pre class="command" data-recording="{kept["recording"]}">{escape(replay)}</pre>'
    again = shlex.join(rerun_command(held, episode, folder / "again"))
    again = f"cd {shlex.quote(held.folder)} && {again}" if held.folder else again
    yield f"<h4>Run it again{f', with your secrets in the place of {MASK}' * (MASK in again)}</h4>"
    yield f'<pre class="command">{escape(again)}</pre><nav><a href="{escape(episode.log)}">The output</a>'
    yield "".join(f'<a href="{kept[kind]}">{text}</a>' for kind, text in _LINKS.items() if kind in kept)
    yield "</nav></article>"

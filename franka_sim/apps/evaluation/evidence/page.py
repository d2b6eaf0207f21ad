"""An evaluation's page, index.html, which needs no server."""

from collections.abc import Sequence
from html import escape

from franka_sim.apps.evaluation.episode import Episode
from franka_sim.apps.evaluation.stored import Stored

_MOST_SHOWN = 500
_MOST_MISHAPS = 3  # of each kind, for one run
_STYLE = """body { margin: 1em; font: 15px/1.4 system-ui }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 360px), 1fr)); gap: 1em }
article { padding: .6em; border: 1px solid #ccd; border-radius: 6px; overflow-wrap: anywhere }
h2 { margin: 0; font-size: 1em } video { width: 100% } pre { white-space: pre-wrap; font-size: 12px }"""


def page(held: Stored, summary: Sequence[str]) -> str:
    """The HTML, with the rates and each run that failed or had a mishap."""
    scene = held.setup["scene"]
    failed = [each for _, each in sorted(held.episodes.items()) if each.reason or each.mishaps]
    rest = f"<p>results.json has {len(failed) - _MOST_SHOWN} more." if len(failed) > _MOST_SHOWN else ""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{escape(scene)}: evaluation</title><style>{_STYLE}</style><h1>{escape(scene)}</h1>"
        f"<ul>{''.join(f'<li>{escape(line)}' for line in summary)}</ul>"
        f"<main>{''.join(_card(each) for each in failed[:_MOST_SHOWN])}</main>{rest}"
    )


def _card(episode: Episode) -> str:
    film = escape(episode.kept.get("video", ""))
    video = f'<video src="{film}" controls muted preload="metadata"></video>' if film else ""
    shown = episode.reflexes[:_MOST_MISHAPS] + episode.incidents[:_MOST_MISHAPS]
    mishaps = "".join(f"<pre>{escape(mishap)}</pre>" for mishap in shown)
    return (
        f"<article><h2>Seed {int(episode.seed)}: {escape(episode.outcome)}</h2><p>{escape(episode.reason)}</p>"
        f'{video}{mishaps}<a href="{escape(episode.log)}">The output</a></article>'
    )

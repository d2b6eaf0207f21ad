"""An evaluation's index.html: its rates, and each run that failed or had a reflex. It needs no server."""

from collections.abc import Sequence
from html import escape

from franka_sim.apps.evaluation.episode import Episode

_MOST_SHOWN = 500
_MOST_REFLEXES = 3
_STYLE = """body { margin: 1em; font: 15px/1.4 system-ui }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 360px), 1fr)); gap: 1em }
article { padding: .6em; border: 1px solid #ccd; border-radius: 6px; overflow-wrap: anywhere }
h2 { margin: 0; font-size: 1em } video { width: 100% } pre { white-space: pre-wrap; font-size: 12px }"""


def page(scene: str, summary: Sequence[str], failed: Sequence[tuple[Episode, bool]]) -> str:
    """The page's HTML. Each episode in `failed` comes with whether it has a video."""
    rest = f"<p>results.json has {len(failed) - _MOST_SHOWN} more." if len(failed) > _MOST_SHOWN else ""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{escape(scene)}: evaluation</title><style>{_STYLE}</style><h1>{escape(scene)}</h1>"
        f"<ul>{''.join(f'<li>{escape(line)}' for line in summary)}</ul>"
        f"<main>{''.join(_card(*each) for each in failed[:_MOST_SHOWN])}</main>{rest}"
    )


def _card(episode: Episode, has_video: bool) -> str:
    name = f"seed-{int(episode.seed)}"
    video = f'<video src="videos/{name}.mp4" controls muted preload="metadata"></video>' if has_video else ""
    reflexes = "".join(f"<pre>{escape(reflex)}</pre>" for reflex in episode.reflexes[:_MOST_REFLEXES])
    return (
        f"<article><h2>Seed {int(episode.seed)}: {escape(episode.outcome)}</h2><p>{escape(episode.reason)}</p>"
        f'{video}{reflexes}<a href="logs/{name}.log">The output</a></article>'
    )

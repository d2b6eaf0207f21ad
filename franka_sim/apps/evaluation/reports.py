"""An evaluation's reports: junit.xml for CI jobs, and index.html, which needs no server, for people."""

import re
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from franka_sim.apps.evaluation.episode import Episode

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MOST_SHOWN = 500
_MOST_MISHAPS = 3  # of each kind, for one run
_STYLE = """body { margin: 1em; font: 15px/1.4 system-ui }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 360px), 1fr)); gap: 1em }
article { padding: .6em; border: 1px solid #ccd; border-radius: 6px; overflow-wrap: anywhere }
h2 { margin: 0; font-size: 1em } video { width: 100% } pre { white-space: pre-wrap; font-size: 12px }"""


def junit(name: str, episodes: Sequence[Episode], seeds: int, summary: Sequence[str], log: Callable[[int], str]) -> str:
    """The XML, with a case for each seed. Missing seeds add an error, so that no CI job shows a part as the whole."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=Path(name).stem)
    properties = SubElement(suite, "properties")
    for key, value in (("seeds", seeds), ("done", len(episodes))):
        SubElement(properties, "property", name=key, value=str(value))
    common = {"classname": Path(name).stem}
    for episode in episodes:
        case = SubElement(suite, "testcase", common, name=f"seed {episode.seed}", time=str(episode.wall_s))
        details = "\n".join([*episode.mishaps, f"output: {log(episode.seed)}"])
        if episode.outcome != "success":
            kind = "failure" if episode.outcome == "failure" else "error"
            SubElement(case, kind, type=episode.outcome, message=episode.reason).text = details
        elif episode.mishaps:
            SubElement(case, "system-out").text = details
    if len(episodes) < seeds:
        case = SubElement(suite, "testcase", common, name="all seeds", time="0")
        SubElement(case, "error", type="incomplete", message=f"only {len(episodes)} of {seeds} seeds ran")
    for key, path in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(key, str(len(suite.findall(path))))
    suite.set("time", str(round(sum(episode.wall_s for episode in episodes), 3)))
    SubElement(suite, "system-out").text = "\n".join(summary)
    return _NOT_XML.sub("?", tostring(root, "unicode"))


def page(scene: str, summary: Sequence[str], failed: Sequence[tuple[Episode, bool]]) -> str:
    """The HTML, with the rates and each run that failed or had a mishap. Each comes with whether it has a video."""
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
    shown = episode.reflexes[:_MOST_MISHAPS] + episode.incidents[:_MOST_MISHAPS]
    mishaps = "".join(f"<pre>{escape(mishap)}</pre>" for mishap in shown)
    return (
        f"<article><h2>Seed {int(episode.seed)}: {escape(episode.outcome)}</h2><p>{escape(episode.reason)}</p>"
        f'{video}{mishaps}<a href="logs/{name}.log">The output</a></article>'
    )

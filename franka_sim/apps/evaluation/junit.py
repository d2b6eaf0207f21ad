"""An evaluation's junit.xml, for CI jobs."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from franka_sim.api.variations import describe
from franka_sim.apps.evaluation.episode import Episode
from franka_sim.apps.evaluation.stored import Stored

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit(held: Stored, seeds: int, summary: Sequence[str], log: Callable[[Episode], str]) -> str:
    """The XML, with a case for each seed and edge. Missing runs add an error, so that no part passes for the whole.

    An allowed reflex or incident is in its case's `system-out`.
    """
    name = held.setup["scene"]
    episodes = [episode for _, episode in sorted(held.episodes.items())]
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=Path(name).stem)
    properties = SubElement(suite, "properties")
    for key, value in (("seeds", seeds), ("done", len(episodes))):
        SubElement(properties, "property", name=key, value=str(value))
    common = {"classname": Path(name).stem}
    for episode in episodes:
        case = SubElement(suite, "testcase", common, name=f"seed {episode.seed}", time=str(episode.wall_s))
        details = "\n".join(filter(None, [describe(episode.values), *episode.mishaps, f"output: {log(episode)}"]))
        if episode.outcome != "success":
            kind = "failure" if episode.outcome == "failure" else "error"
            SubElement(case, kind, type=episode.outcome, message=episode.reason).text = details
        elif episode.mishaps:
            SubElement(case, "system-out").text = details
    for key, edge in held.edges.items():
        case = SubElement(suite, "testcase", common, name=f"range of {key}", time="0")
        if edge["verdict"] != "passes":
            kind = "error" if edge["verdict"] == "incomplete" else "failure"
            SubElement(case, kind, type=edge["verdict"], message=edge["summary"])
    if len(episodes) < seeds:
        case = SubElement(suite, "testcase", common, name="all seeds", time="0")
        SubElement(case, "error", type="incomplete", message=f"only {len(episodes)} of {seeds} seeds ran")
    for key, path in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(key, str(len(suite.findall(path))))
    suite.set("time", str(round(sum(episode.wall_s for episode in episodes), 3)))
    SubElement(suite, "system-out").text = "\n".join(summary)
    return _NOT_XML.sub("?", tostring(root, "unicode"))

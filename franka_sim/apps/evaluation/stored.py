"""The format of results.json, and its migration."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypedDict

from franka_sim._util.errors import SetupError
from franka_sim.apps.evaluation.episode import Episode, Trial
from franka_sim.apps.evaluation.secrecy import Secrets

VERSION = 3
JSON, JUNIT, PAGE = "results.json", "junit.xml", "index.html"
_FOLDERS = ("logs", "videos", "failures")
_OF_A_SEED = re.compile(r"(?:logs|videos|failures)/seed-\d+[-.][\w.=+-]+")
_OF_A_SEED_1 = re.compile(r"logs/seed-\d+\.log|videos/seed-\d+\.mp4")
# Patterns that tell version 1's reports from a user's own files of the same name.
_REPORTS_1 = {
    JUNIT: re.compile(rb'<testsuites><testsuite tests="\d+" [^>]*><testcase classname="[^"]*" name="seed \d+"'),
    PAGE: re.compile(rb'<!doctype html><html lang="en"><meta charset="utf-8"><meta [^>]*><title>[^<]*: evaluation<'),
}


class RunSetup(TypedDict):
    """All that must be the same for earlier episodes to count. The two tables of files hold SHA-256 digests."""

    scene: str
    command: list[str]
    server_args: list[str]
    timeout: float  # s
    max_share: float | None
    robot_time: int | None  # ms
    files: dict[str, str]
    server_files: dict[str, str] | None
    """The files that the server reads. It is None for results of a release that did not note them."""
    vary: dict[str, list[float]]
    """The low and the high end of each varied name."""


class Crossing(TypedDict):
    """Two neighbouring values, at one of which all seeds pass."""

    passes: float
    fails: float
    seed: int
    """A seed that fails at `fails`."""
    why: str


class Edge(TypedDict):
    """Where the program stops passing as one name varies."""

    verdict: Literal["passes", "fails", "above", "below", "both", "not monotonic", "incomplete"]
    """`passes` and `fails` are of the whole range. `above` and `below` say on which side of its edge it fails."""
    passes: float | None
    fails: float | None
    """`passes` and `fails` are the values around the lowest edge. With no edge, one is None and one a range's end."""
    share: float
    """The share of the range that passes."""
    crossings: list[Crossing]
    tried: list[tuple[float, bool]]
    """Each value that has been run, in rising order, with whether all its runs passed."""
    seeds: list[int]
    summary: str


@dataclass
class Stored:
    """The content of results.json, but for its summary."""

    setup: RunSetup
    episodes: dict[int, Episode] = field(default_factory=dict)
    written: dict[str, str] = field(default_factory=dict)
    """The digests of the logs and videos that the evaluation has written, by their path in its folder."""
    migrated: list[int] = field(default_factory=list)
    """The seeds that ran under version 1, when sensors were ideal by default."""
    probes: dict[Trial, Episode] = field(default_factory=dict)
    """The runs that the search for edges has made."""
    edges: dict[str, Edge] = field(default_factory=dict)
    date: str | None = field(default_factory=lambda: datetime.now().astimezone().isoformat(timespec="seconds"))
    """When the evaluation began. Results of versions 1 and 2 do not say."""
    folder: str = ""
    """The working directory of the last evaluation that wrote here."""
    allow_reflexes: bool = False
    camera: str | None = None
    """The camera of the last evaluation's --videos."""

    def as_json(self, summary: Mapping[str, object]) -> bytes:
        episodes = [vars(episode) for _, episode in sorted(self.episodes.items())]
        probes = sorted(self.probes.items(), key=lambda each: (each[0].probe, each[0].seed))
        content = {
            "version": VERSION,
            "date": self.date,
            "folder": self.folder,
            "allow_reflexes": self.allow_reflexes,
            "camera": self.camera,
            "setup": self.setup,
            "summary": summary,
            "edges": self.edges,
            "episodes": episodes,
            "probes": [vars(probe) for _, probe in probes],
            "written": self.written,
            "migrated": self.migrated,
        }
        return json.dumps(content, indent=1).encode()


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read(folder: Path) -> tuple[Stored, dict[str, object]]:
    """Reads the folder's results, migrated to this version, and their summary."""
    path = folder / JSON
    fix = "remove it, or choose another --out"
    try:
        content = json.loads(path.read_bytes())
        if content["version"] == 1:
            content = _from_version_1(content, folder)
        if content["version"] == 2:
            content = _from_version_2(content)
        if content["version"] != VERSION:
            raise SetupError(f"{path} has version {content['version']}, and this release reads 1 to {VERSION}; {fix}")
        setup = RunSetup(**{key: content["setup"][key] for key in RunSetup.__annotations__})  # type: ignore[typeddict-item]
        episodes = {entry["seed"]: Episode(**entry) for entry in content["episodes"]}
        listed = content["written"].items()
        written = {name: each for name, each in listed if name in (JUNIT, PAGE) or _OF_A_SEED.fullmatch(name)}
        probes = {probe.trial: probe for probe in (Episode(**entry) for entry in content["probes"])}
        migrated = list(content["migrated"])
        edges: dict[str, Edge] = {
            name: edge | {"seeds": [*map(int, edge["seeds"])]} for name, edge in content["edges"].items()
        }
        last = (content[key] for key in ("date", "folder", "allow_reflexes", "camera"))
        held = Stored(setup, episodes, written, migrated, probes, edges, *last)
        return held, dict(content["summary"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise SetupError(f"{path} does not hold an evaluation's results ({error!r:.200}); {fix}") from None


def seeds_files(folder: Path) -> list[str]:
    """The files in the folder that are named as a run's log or kept file."""
    names = (f"{path.parent.name}/{path.name}" for kind in _FOLDERS for path in folder.glob(f"{kind}/*"))
    return [name for name in names if _OF_A_SEED.fullmatch(name)]


def seed_of(name: str) -> int:
    """The seed in one of the names of `seeds_files`."""
    return int(re.split(r"[-.]", name)[1])


def hidden_setup(setup: RunSetup, secrets: Secrets) -> RunSetup:
    def table(files: Mapping[str, str]) -> dict[str, str]:
        return {secrets.hide(name): each for name, each in files.items()}

    return {
        **setup,
        "scene": secrets.hide(setup["scene"]),
        "command": secrets.hide_words(setup["command"]),
        "server_args": secrets.hide_words(setup["server_args"]),
        "files": table(setup["files"]),
        "server_files": setup["server_files"] and table(setup["server_files"]),
    }


def hidden_episode(episode: Episode, secrets: Secrets) -> Episode:
    reflexes = [*map(secrets.hide, episode.reflexes)]
    incidents = [*map(secrets.hide, episode.incidents)]
    reason, output_end = map(secrets.hide, (episode.reason, episode.output_end))
    return replace(episode, reason=reason, reflexes=reflexes, incidents=incidents, output_end=output_end)


def _from_version_1(content: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Version 1 does not list its files, and its first release had no margins, stages or limit in robot time."""
    for episode in content["episodes"]:
        episode.setdefault("margins", {})
        if task := episode["task"]:
            episode["task"] = {"score": float(task["success"]), "failure": None, "stages": [], "conditions": {}} | task
    names = (*_REPORTS_1, *filter(_OF_A_SEED_1.fullmatch, seeds_files(folder)))
    files = ((name, (folder / name).read_bytes()) for name in names if (folder / name).is_file())
    written = {name: digest(held) for name, held in files if name not in _REPORTS_1 or _REPORTS_1[name].match(held)}
    return content | {
        "version": 2,
        "setup": {"max_share": None, "robot_time": None, "server_files": None} | content["setup"],
        "written": written,
        "migrated": [episode["seed"] for episode in content["episodes"]],
    }


def _from_version_2(content: dict[str, Any]) -> dict[str, Any]:
    """Version 2 varies nothing, and a run's video is known only by its name."""
    for episode in content["episodes"]:
        video = f"videos/seed-{episode['seed']}.mp4"
        episode["kept"] = {"video": video} if video in content["written"] else {}
    added: dict[str, Any] = {"date": None, "folder": "", "allow_reflexes": False, "edges": {}, "probes": []}
    added["camera"] = None
    return content | added | {"version": 3, "setup": content["setup"] | {"vary": {}}}

"""An evaluation's folder: results.json, from which it resumes, junit.xml, a page, output and videos."""

import dataclasses
import fcntl
import json
import math
import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict
from xml.etree import ElementTree

from franka_sim._util.errors import SetupError
from franka_sim.api.margins import in_words
from franka_sim.evaluation.episode import Episode, Run
from franka_sim.evaluation.page import page

VERSION = 1
CONFIDENCE = 0.95
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class RunSetup(TypedDict):
    """All that must be the same for earlier episodes to count. The two tables of files hold SHA-256 digests."""

    scene: str
    command: list[str]
    server_args: list[str]
    timeout: float
    max_share: float | None
    robot_time: int | None
    files: dict[str, str]
    server_files: dict[str, str]


class Summary(TypedDict):
    seeds: int
    done: int
    successes: int
    success_rate: float | None
    confidence: float
    interval: tuple[float, float]
    mean_score: float | None
    stages: dict[str, float]
    """The share of the runs that have reached each."""


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The success rate's confidence interval. Unlike the normal approximation, it holds at rates near 0 and 1."""
    if not trials:
        return 0.0, 1.0
    z = statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre, half = successes + z * z / 2, z * math.sqrt(successes * (trials - successes) / trials + z * z / 4)
    return round((centre - half) / (trials + z * z), 6) + 0.0, round((centre + half) / (trials + z * z), 6)


def _differences(earlier: Mapping[str, object], setup: RunSetup) -> list[str]:
    """The keys that differ, with the names of the files that do. The first release wrote fewer keys."""
    earlier = {"server_files": setup["server_files"], "max_share": None, "robot_time": None, **earlier}
    changed = []
    for key, value in setup.items():
        if (old := earlier[key]) != value:
            pairs = old.items() ^ value.items() if isinstance(old, dict) and isinstance(value, dict) else ()
            changed.append(f"{key} ({', '.join(sorted({name for name, _ in pairs}))})" if pairs else key)
    return changed


class Results:
    """The episodes in an evaluation's folder, which it keeps locked. Earlier ones count, unless `restart` is set."""

    def __init__(self, folder: Path, setup: RunSetup, seeds: Sequence[int], restart: bool) -> None:
        self._folder, self._setup, self._seeds = folder, setup, seeds
        self.json, self.junit, self.page = folder / "results.json", folder / "junit.xml", folder / "index.html"
        try:
            (folder / "logs").mkdir(parents=True, exist_ok=True)
            self._lock = (folder / ".lock").open("w")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"another evaluation is writing to {folder}; give this one its own --out") from None
        except OSError as error:
            raise SetupError(f"cannot write to {folder}: {error.strerror}; choose another --out") from None
        self._episodes = {} if restart or not self.json.exists() else self._load()

    @property
    def episodes(self) -> list[Episode]:
        """The episodes of the seeds that were asked for. The file keeps those of other seeds too."""
        return [self._episodes[seed] for seed in self._seeds if seed in self._episodes]

    @property
    def missing(self) -> list[int]:
        return [seed for seed in self._seeds if seed not in self._episodes]

    def summary(self) -> Summary:
        episodes = self.episodes
        successes = sum(episode.outcome == "success" for episode in episodes)
        tasks = [episode.task for episode in episodes if episode.task]
        stages = [stage for task in tasks for stage in task.get("stages", ())]
        reached = Counter(stage["name"] for stage in stages if stage["reached"])
        scores = [task.get("score", task["success"]) for task in tasks]
        return {
            "seeds": len(self._seeds),
            "done": len(episodes),
            "successes": successes,
            "success_rate": successes / len(episodes) if episodes else None,
            "confidence": CONFIDENCE,
            "interval": wilson_interval(successes, len(episodes)),
            "mean_score": sum(scores) / len(episodes) if scores else None,
            "stages": {stage["name"]: reached[stage["name"]] / len(episodes) for stage in stages},
        }

    def closest(self) -> str:
        """The greatest share of a limit in any episode, in words. It is empty if there is none."""
        found = [
            (own[0]["share"], f"seed {episode.seed}, {role}: {in_words(own[0])}")
            for episode in self.episodes
            for role, own in episode.margins.items()
            if own
        ]
        return max(found, key=lambda each: each[0])[1] if found else ""

    def log_path(self, seed: int) -> Path:
        return self._folder / "logs" / f"seed-{seed}.log"

    def add(self, run: Run) -> None:
        seed = run.episode.seed
        self._episodes[seed] = run.episode
        self._replace(self.log_path(seed), run.output.encode())
        if run.video:
            self._replace(self._video_path(seed), run.video)
        else:
            self._video_path(seed).unlink(missing_ok=True)  # from before a restart

    def _video_path(self, seed: int) -> Path:
        return self._folder / "videos" / f"seed-{seed}.mp4"

    def save(self) -> None:
        episodes = [dataclasses.asdict(episode) for _, episode in sorted(self._episodes.items())]
        content = {"version": VERSION, "setup": self._setup, "summary": self.summary(), "episodes": episodes}
        self._replace(self.json, json.dumps(content, indent=1).encode())
        self._replace(self.junit, self._as_junit())
        failed = [(each, self._video_path(each.seed).exists()) for each in self.episodes if each.outcome != "success"]
        self._replace(self.page, page(self._setup["scene"], self.in_words(), failed).encode(errors="replace"))

    def in_words(self) -> list[str]:
        summary = self.summary()
        (low, high), rate = summary["interval"], summary["success_rate"] or 0.0
        interval = f"{summary['confidence']:.0%} interval {low:.1%} to {high:.1%}"
        lines = [f"{summary['successes']} of {summary['done']} succeeded: {rate:.1%} ({interval})"]
        lines += (f"{share:.1%} reached {name}" for name, share in summary["stages"].items())
        return [*lines, f"mean score {summary['mean_score']:.3f}"] if summary["stages"] else lines

    def _load(self) -> dict[int, Episode]:
        fix = "choose another --out, or discard it with --restart"
        try:
            content = json.loads(self.json.read_bytes())
            if content["version"] != VERSION:
                raise SetupError(
                    f"{self.json} has version {content['version']}, and this release reads {VERSION}; {fix}"
                )
            if changed := _differences(content["setup"], self._setup):
                raise SetupError(f"{self.json} is from a run that differs in: {', '.join(changed)}; {fix}")
            return {entry["seed"]: Episode(**entry) for entry in content["episodes"]}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise SetupError(f"{self.json} does not hold results ({error!r}); {fix}") from None

    def _replace(self, path: Path, content: bytes) -> None:
        """Writes the file in one step, so that a kill leaves the old file or the new one."""
        try:
            path.parent.mkdir(exist_ok=True)
            draft = path.with_name(f".{path.name}")
            draft.write_bytes(content)
            draft.replace(path)
        except OSError as error:
            raise SetupError(f"cannot write {path}: {error.strerror}; the same command resumes from there") from None

    def _as_junit(self) -> bytes:
        root, episodes, name = ElementTree.Element("testsuites"), self.episodes, Path(self._setup["scene"]).stem
        outcomes = [episode.outcome for episode in episodes]
        counts = {
            "tests": len(episodes),
            "failures": outcomes.count("failure"),
            "errors": outcomes.count("error") + outcomes.count("timeout"),
            "time": round(sum(episode.wall_s for episode in episodes), 3),
        }
        suite = ElementTree.SubElement(root, "testsuite", {key: str(value) for key, value in counts.items()}, name=name)
        for episode in episodes:
            case = ElementTree.SubElement(
                suite, "testcase", classname=name, name=f"seed {episode.seed}", time=str(episode.wall_s)
            )
            if episode.outcome != "success":
                kind = "failure" if episode.outcome == "failure" else "error"
                problem = ElementTree.SubElement(case, kind, type=episode.outcome, message=episode.reason)
                problem.text = "\n".join([*episode.reflexes, f"output: {self.log_path(episode.seed)}"])
        return _NOT_XML.sub("?", ElementTree.tostring(root, "unicode")).encode()

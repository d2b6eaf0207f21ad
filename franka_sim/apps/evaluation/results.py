"""An evaluation's results: which of its folder's earlier ones count, their summary, and saving them."""

import math
import os
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypedDict

from franka_sim._util.errors import SetupError
from franka_sim._util.files.outputs import signed
from franka_sim.api.margins import in_words
from franka_sim.apps.evaluation import stored
from franka_sim.apps.evaluation.episode import Episode, Run, Unfinished
from franka_sim.apps.evaluation.evidence.page import page
from franka_sim.apps.evaluation.folder import Folder
from franka_sim.apps.evaluation.junit import junit
from franka_sim.apps.evaluation.secrecy import Secrets
from franka_sim.apps.evaluation.stored import JSON, JUNIT, PAGE, RunSetup, Stored

CONFIDENCE = 0.95
Earlier = Literal["set aside", "resume", "discard"]
"""What becomes of the results that a folder holds."""


class Summary(TypedDict):
    """The totals of an evaluation, as results.json holds them. Rates and shares are from 0 to 1."""

    seeds: int
    done: int
    complete: bool
    successes: int
    success_rate: float | None
    confidence: float
    interval: tuple[float, float]
    mean_score: float | None
    stages: dict[str, float]
    """The share of the runs that have reached each stage."""


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The Wilson score interval of a success rate. Unlike the normal approximation, it holds near 0 and 1."""
    if not trials:
        return 0.0, 1.0
    z = statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = successes + z * z / 2
    half = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4)
    return round((centre - half) / (trials + z * z), 6) + 0.0, round((centre + half) / (trials + z * z), 6)


def _differences(earlier: Mapping[str, object], setup: RunSetup) -> list[str]:
    """The keys that differ, with the names of the files that do."""
    changed = []
    for key, value in setup.items():
        if (old := earlier[key]) != value and (key, old) != ("server_files", None):
            pairs = old.items() ^ value.items() if isinstance(old, dict) and isinstance(value, dict) else ()
            changed.append(f"{key} ({', '.join(sorted({name for name, _ in pairs}))})" if pairs else key)
    return changed


def _log(seed: int) -> str:
    return f"logs/seed-{seed}.log"


def _video(seed: int) -> str:
    return f"videos/seed-{seed}.mp4"


class Results:
    """The episodes in an evaluation's folder. Every text passes through `Secrets` on its way there."""

    def __init__(
        self, path: Path, setup: RunSetup, seeds: Sequence[int], earlier: Earlier, allow_reflexes: bool = False
    ) -> None:
        self._seeds = seeds
        self.json, self.junit, self.page = path / JSON, path / JUNIT, path / PAGE
        self.set_aside: Path | None = None
        """Where the earlier results have gone."""
        self._unwritten: dict[str, bytes] = {}
        self._folder = folder = Folder(path, [*map(Path, (*setup["files"], *(setup["server_files"] or ())))])
        old, summary = folder.results() or (None, {})
        setups = [setup, *([old.setup] if old else [])]
        self._secrets = Secrets([each[key] for each in setups for key in ("command", "server_args")], os.environ)
        self._stored = Stored(stored.hidden_setup(setup, self._secrets))
        done = self._resumable(old) if old and earlier == "resume" else {}
        present = set(stored.seeds_files(path))
        wanted = (name for seed in seeds if seed not in done for name in (_log(seed), _video(seed)) if name in present)
        for name in (JSON, JUNIT, PAGE, *wanted):
            folder.check(name)
        if not old:
            return
        if earlier == "discard" or not (old.episodes or old.written):
            for name in old.written:
                folder.remove(name)
            return
        if old.migrated:
            folder.hide_secrets(old, summary, self._secrets)
        if earlier == "set aside":
            self.set_aside = folder.set_aside(list(dict.fromkeys([*old.written, JUNIT, PAGE, JSON])))
        else:
            episodes = {seed: episode.judged(allow_reflexes) for seed, episode in old.episodes.items()}
            written = {name: each for name, each in old.written.items() if name not in (JUNIT, PAGE)}
            self._stored = replace(old, setup=self._stored.setup, episodes=episodes, written=written)

    @property
    def episodes(self) -> list[Episode]:
        """The episodes of the seeds that were asked for. The file keeps those of other seeds too."""
        return [self._stored.episodes[seed] for seed in self._seeds if seed in self._stored.episodes]

    @property
    def missing(self) -> list[int]:
        return [seed for seed in self._seeds if seed not in self._stored.episodes]

    def summary(self) -> Summary:
        episodes = self.episodes
        successes = sum(episode.outcome == "success" for episode in episodes)
        tasks = [episode.task for episode in episodes if episode.task]
        stages = [stage for task in tasks for stage in task["stages"]]
        reached = Counter(stage["name"] for stage in stages if stage["reached"])
        scores = [task["score"] for task in tasks]
        return {
            "seeds": len(self._seeds),
            "done": len(episodes),
            "complete": len(episodes) == len(self._seeds),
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

    def in_words(self) -> list[str]:
        """The summary as lines of text. The first is the verdict."""
        summary = self.summary()
        low, high = summary["interval"]
        rate = summary["success_rate"] or 0.0
        interval = f"{summary['confidence']:.0%} interval {low:.1%} to {high:.1%}"
        parts = [f"incomplete: only {summary['done']} of {summary['seeds']} seeds ran"] * (not summary["complete"])
        if summary["done"]:
            parts.append(f"{summary['successes']} of {summary['done']} succeeded: {rate:.1%} ({interval})")
        lines = ["; ".join(parts), *(f"{share:.1%} reached {name}" for name, share in summary["stages"].items())]
        if summary["stages"]:
            lines.append(f"mean score {summary['mean_score']:.3f}")
        if count := sum(bool(episode.reflexes) for episode in self.episodes):
            lines.append(f"{count} of {summary['done']} had a reflex")
        if count := sum(bool(episode.incidents) for episode in self.episodes):
            lines.append(f"{count} of {summary['done']} had an incident")
        if count := len(set(self._stored.migrated).intersection(self._seeds)):
            lines.append(f"{count} of {summary['done']} ran on an earlier release, whose sensors were ideal by default")
        return lines

    def log_path(self, seed: int) -> Path:
        return self._folder.path / _log(seed)

    def add(self, run: Run | Unfinished) -> None:
        """Adds a run, which the next `save` writes."""
        if isinstance(run, Unfinished):
            output = f"{run.output}\nfranka-sim eval: interrupted, so this run has no verdict\n"
            self._unwritten[f"logs/{run.trial.name}.log"] = self._secrets.hide(output).encode()
            return
        seed = run.episode.seed
        self._unwritten[_log(seed)] = self._secrets.hide(run.output).encode()
        self._unwritten |= run.files
        self._stored.episodes[seed] = stored.hidden_episode(run.episode, self._secrets)

    def save(self) -> None:
        """Writes all that it may, and then raises the first SetupError, if any.

        results.json lists a log before that is written, so a kill leaves no file that the next run cannot account for.
        """
        held = self._stored
        episodes = self.episodes
        words = self.in_words()
        for name, content in self._unwritten.items():
            self._folder.remove(name)
            held.written[name] = stored.digest(content)
        scene = held.setup["scene"]
        hide = self._secrets.hide
        cases = junit(scene, episodes, len(self._seeds), words, lambda seed: hide(str(self.log_path(seed))))
        files = {
            JUNIT: signed(cases).encode(),
            PAGE: signed(page(held, words).encode(errors="replace").decode()).encode(),
            JSON: held.as_json(self.summary()),
            **self._unwritten,
        }
        refusals = []
        for name, content in files.items():
            try:
                self._folder.write(name, content)
                self._unwritten.pop(name, None)
            except SetupError as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]

    def _resumable(self, old: Stored) -> dict[int, Episode]:
        if changed := _differences(stored.hidden_setup(old.setup, self._secrets), self._stored.setup):
            fix = "leave out --resume to start anew"
            raise SetupError(f"{self.json} is from a run that differs in: {', '.join(changed)}; {fix}")
        return old.episodes

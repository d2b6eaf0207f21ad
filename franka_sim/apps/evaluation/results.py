"""An evaluation's results: which of its folder's earlier ones count, which runs they lack, and saving them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from franka_sim._util.errors import SetupError
from franka_sim._util.files.outputs import signed
from franka_sim.apps.evaluation import stored
from franka_sim.apps.evaluation.edges import Survey
from franka_sim.apps.evaluation.episode import Episode, Run, Trial, Unfinished
from franka_sim.apps.evaluation.evidence.film import film_kept, video_path
from franka_sim.apps.evaluation.evidence.page import page
from franka_sim.apps.evaluation.folder import Folder
from franka_sim.apps.evaluation.junit import junit
from franka_sim.apps.evaluation.secrecy import Secrets
from franka_sim.apps.evaluation.stored import JSON, JUNIT, PAGE, Edge, RunSetup, Stored
from franka_sim.apps.evaluation.summary import Summary, details, headline, summarise

Earlier = Literal["set aside", "resume", "discard"]
"""What becomes of the results that a folder holds."""
_MOST_NAMED = 5  # seeds in a line


def _differences(earlier: Mapping[str, object], setup: RunSetup) -> list[str]:
    """The keys that differ, with the names of the files or the variations that do."""
    changed = []
    for key, value in setup.items():
        if (old := earlier[key]) != value and (key, old) != ("server_files", None):
            tables = (old, value) if isinstance(old, dict) and isinstance(value, dict) else ({}, {})
            names = sorted(name for name in tables[0] | tables[1] if tables[0].get(name) != tables[1].get(name))
            changed.append(f"{key} ({', '.join(names)})" if names else key)
    return changed


def _adds_videos(old: Stored, seeds: Iterable[int], camera: str | None) -> bool:
    """Whether a new --videos is all that is asked for, and kept recordings can supply it.

    With no failure to film, the seeds run again, because the program may have changed in ways that we cannot see.

    They also run again if the command or its files have changed, if a seed has no result, or if a failure has no
    recording. `--resume --videos` films whatever lacks a video.
    """
    runs = [old.episodes.get(seed) for seed in seeds]
    failed = [run for run in (*runs, *old.probes.values()) if run and run.outcome != "success"]
    lacking = [run for run in failed if run.kept.get("recording") not in old.written]
    is_filmable = all(runs) and len(failed) > len(lacking) and all(run.probe for run in lacking)
    return camera not in (None, old.camera) and old.date is not None and is_filmable


class Results:
    """The runs in an evaluation's folder. Every text passes through `Secrets` on its way there.

    Reports cover all the folder's seeds. Only the verdict of `passed` is limited to the `seeds` that were asked for.
    """

    def __init__(
        self,
        path: Path,
        setup: RunSetup,
        seeds: Sequence[int],
        earlier: Earlier,
        allow_reflexes: bool = False,
        edges: bool = False,
        camera: str | None = None,
    ) -> None:
        self._seeds = seeds
        self._searching = edges
        self.json, self.junit, self.page = path / JSON, path / JUNIT, path / PAGE
        self.set_aside: Path | None = None
        """Where the earlier results have gone."""
        self._unwritten: dict[str, bytes] = {}
        self._failed_probes: set[tuple[str, float] | None] = set()
        self._folder = folder = Folder(path, [*map(Path, (*setup["files"], *(setup["server_files"] or ())))])
        old, summary = folder.results() or (None, {})
        setups = [setup, *([old.setup] if old else [])]
        self._secrets = Secrets([each[key] for each in setups for key in ("command", "server_args")], os.environ)
        self._stored = Stored(stored.hidden_setup(setup, self._secrets))
        changed = _differences(stored.hidden_setup(old.setup, self._secrets), self._stored.setup) if old else []
        if changed and earlier == "resume":
            fix = "leave out --resume to start anew"
            raise SetupError(f"{self.json} is from a run that differs in: {', '.join(changed)}; {fix}")
        self._only_films = bool(old and earlier == "set aside" and not changed and _adds_videos(old, seeds, camera))
        if self._only_films:
            earlier = "resume"
        self._is_new_camera = old is not None and camera != old.camera
        to_run = set(seeds).difference(old.episodes if old and earlier == "resume" else ())
        for name in (JSON, JUNIT, PAGE, *(name for name in stored.seeds_files(path) if stored.seed_of(name) in to_run)):
            folder.check(name)
        if old and (earlier == "discard" or not (old.episodes or old.written)):
            for name in old.written:
                folder.remove(name)
        elif old:
            if old.migrated:
                folder.hide_secrets(old, summary, self._secrets)
            if earlier == "resume":
                self._take(old, old.episodes.values(), old.probes.values(), old.written, allow_reflexes)
                self._stored.date = old.date
            else:
                self._set_aside(old, [] if changed else old.episodes.keys() - to_run, allow_reflexes)
        self._stored.folder = self._secrets.hide(os.getcwd())
        self._stored.allow_reflexes = allow_reflexes
        self._stored.camera = camera
        self._taken = [*self._stored.episodes.values(), *self._stored.probes.values()]
        earlier_seeds = (seed for edge in self._stored.edges.values() for seed in edge["seeds"])
        self._edge_seeds = sorted({*earlier_seeds, *(seeds if edges else ())})

    @property
    def episodes(self) -> list[Episode]:
        """The runs of all the folder's seeds."""
        return [episode for _, episode in sorted(self._stored.episodes.items())]

    @property
    def missing(self) -> list[int]:
        return [seed for seed in self._seeds if seed not in self._stored.episodes]

    @property
    def finished(self) -> bool:
        return not self.missing and not (self._searching and self._survey().wanted())

    def rounds(self) -> Iterator[Iterable[Trial]]:
        """The runs that are yet to be made. Each round depends on the results of those before it."""
        yield map(Trial, self.missing)
        while self._searching and (wanted := self._survey().wanted()):
            self._failed_probes.clear()
            yield (trial for trial in wanted if trial.probe not in self._failed_probes)  # one seed's failure is enough

    def edges(self) -> dict[str, Edge]:
        return self._survey().edges(self._stored.allow_reflexes) if self._edge_seeds else {}

    def passed(self, min_rate: float) -> bool:
        """Whether that share of the seeds that were asked for succeeds, and of each range that was to be searched."""
        shares = [edge["share"] for edge in self.edges().values() if self._searching]
        return min([self._of_asked()["success_rate"] or 0, *shares]) >= min_rate

    def summary(self) -> Summary:
        return summarise(self.episodes, len(self._stored.episodes) + len(self.missing))

    def verdict(self) -> list[str]:
        """The success rate and the edges, as lines of text."""
        edges = self.edges()
        lines = [headline(self.summary()), *(edge["summary"] for edge in edges.values())]
        if any(edge["verdict"] == "incomplete" for edge in edges.values()) and not self.missing:
            lines[0] = f"incomplete: the search for edges has not ended; {lines[0]}"
        elif edges and not self.missing and (seeds := [run.seed for run in self._survey().unexplained]):
            named = ", ".join(map(str, seeds[:_MOST_NAMED])) + " and more" * (len(seeds) > _MOST_NAMED)
            lines.append(f"values that pass one at a time fail together, in seed{'s' * (len(seeds) > 1)} {named}")
        if others := len(self._stored.episodes.keys() - set(self._seeds)):
            own = headline(self._of_asked())
            lines.append(f"that includes {others} of an earlier evaluation's seeds; of those given now, {own}")
        if self._only_films:
            since = f"these verdicts are from {self._stored.date}. If the program has changed, add --restart"
            lines.append(f"no seed was run again: --videos only films the kept recordings, and {since}")
        return lines

    def details(self) -> list[str]:
        summary = self.summary()
        lines = details(summary, self.episodes)
        if count := len(self._stored.migrated):
            lines.append(f"{count} of {summary['done']} ran on an earlier release, whose sensors were ideal by default")
        return lines

    def in_words(self) -> list[str]:
        """The summary as lines of text. The first is the verdict."""
        return self.verdict() + self.details()

    def log_path(self, episode: Episode) -> Path:
        return self._folder.path / episode.log

    def add(self, run: Run | Unfinished) -> None:
        """Adds a run, which the next `save` writes."""
        if isinstance(run, Unfinished):
            output = f"{run.output}\nfranka-sim eval: interrupted, so this run has no verdict\n"
            self._unwritten[run.trial.log] = self._secrets.hide(output).encode()
            return
        episode = stored.hidden_episode(run.episode, self._secrets)
        self._unwritten |= {episode.log: self._secrets.hide(run.output).encode(), **run.files}
        if not episode.probe:
            self._stored.episodes[episode.seed] = episode
            return
        self._stored.probes[episode.trial] = episode
        if episode.outcome != "success":
            self._failed_probes.add(episode.trial.probe)

    def film(self) -> Iterator[tuple[Episode, str]]:
        """Films the earlier failures that lack the camera's video. It yields each, with why it has none if so."""
        held = self._stored
        failed = (run for run in self._taken if run.outcome != "success" and "recording" in run.kept)
        wanted = [run for run in failed if self._is_new_camera or "video" not in run.kept]
        for episode, video in film_kept(self._folder.path, wanted, held.camera) if held.camera and wanted else ():
            if isinstance(video, bytes):
                episode.kept["video"] = video_path(episode)
                self._unwritten[video_path(episode)] = video
                self.save()
            yield episode, "" if isinstance(video, bytes) else self._secrets.hide(video)

    def save(self) -> None:
        """Writes all that it may, and then raises the first SetupError, if any.

        results.json lists a log before that is written, so a kill leaves no file that the next run cannot account for.
        """
        held = self._stored
        held.edges = self.edges()
        summary = self.summary()
        words = self.in_words()
        for name, content in self._unwritten.items():
            self._folder.remove(name)
            held.written[name] = stored.digest(content)
        cases = junit(held, summary["seeds"], words, lambda episode: self._secrets.hide(str(self.log_path(episode))))
        folder = Path(self._secrets.hide(str(self._folder.path.absolute())))
        files = {
            JUNIT: signed(cases).encode(),
            PAGE: signed(page(held, words, folder).encode(errors="replace").decode()).encode(),
            JSON: held.as_json(summary),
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

    def _of_asked(self) -> Summary:
        held = self._stored.episodes
        return summarise([held[seed] for seed in self._seeds if seed in held], len(self._seeds))

    def _survey(self) -> Survey:
        held = self._stored
        return Survey(held.setup["vary"], self._edge_seeds, held.episodes, held.probes.values())

    def _set_aside(self, old: Stored, staying: Iterable[int], allow_reflexes: bool) -> None:
        """Moves the earlier results away whole. The runs of the seeds that are `staying` also remain here."""
        episodes = [old.episodes[seed] for seed in staying]
        again = set(self._seeds if self._searching else ())
        probes = [probe for probe in old.probes.values() if episodes and probe.seed not in again]
        files = {name for run in (*episodes, *probes) for name in (run.log, *run.kept.values())}
        names = list(dict.fromkeys([*old.written, JUNIT, PAGE, JSON]))
        self.set_aside = self._folder.set_aside(names, files and {*files, JSON})
        if episodes:
            self._take(old, episodes, probes, files, allow_reflexes)

    def _take(
        self, old: Stored, episodes: Iterable[Episode], probes: Iterable[Episode], files: Iterable[str], allow: bool
    ) -> None:
        """Takes these earlier runs and files over. Their reflexes are judged anew."""
        taken = {episode.seed: episode.judged(allow) for episode in episodes}
        self._stored = replace(
            self._stored,
            episodes=taken,
            probes={probe.trial: probe.judged(allow) for probe in probes},
            edges=old.edges,
            written={name: old.written[name] for name in files if name in old.written and name not in (JUNIT, PAGE)},
            migrated=[seed for seed in old.migrated if seed in taken],
        )

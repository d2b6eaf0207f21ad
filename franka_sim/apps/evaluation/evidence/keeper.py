"""Collects what is kept of a run: its deadline margin and, if it does not succeed, the files that show why."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim.apps.evaluation.episode import Job, Run
from franka_sim.apps.evaluation.evidence.film import VIDEO_SIZE, video_path
from franka_sim.apps.evaluation.evidence.tape import Tape
from franka_sim.apps.evaluation.program import MOST_OUTPUT
from franka_sim.apps.evaluation.secrecy import Secrets
from franka_sim.apps.testing.launcher import FrankaSimProcess
from franka_sim.client import SimError

_LAST_LINES, _LAST_CHARACTERS = 20, 3000  # of the output, for the page
_TRACEBACK = "Traceback (most recent call last):"


class Keeper:
    """Follows one runner's episodes. Its server spools every run unencoded, which costs a passing one little."""

    def __init__(self, job: Job, secrets: Secrets) -> None:
        self._job = job
        self._secrets = secrets
        self._tape: Tape | None = None
        self._logged = 0
        """The bytes of the server's log that belong to earlier runs."""

    def server_args(self) -> list[str]:
        """More flags for the server that the runner starts next."""
        paths = self.new_spool()
        return ["--spool", *map(str, paths)] if paths else []

    def new_spool(self) -> list[Path]:
        """The files to which the next rig is to spool its runs. There are none if no recording is kept."""
        self.close()
        self._logged = 0
        self._tape = Tape() if self._job.records else None
        return [*self._tape.paths] if self._tape else []

    def begin(self) -> None:
        """Called after the reset, before the program starts."""
        if self._tape:
            self._tape.rewind()

    def end(self, server: FrankaSimProcess, run: Run) -> Run:
        """Adds the files to a scored run. The server is paused, or has stopped."""
        episode = run.episode
        with contextlib.suppress(SimError):
            episode = replace(episode, deadline=server.api.deadline())
        logged, self._logged = self._logged, server.log_path.stat().st_size
        return self.keep(
            run._replace(episode=episode),
            lambda camera: server.api.video(camera, *VIDEO_SIZE),
            lambda: self._log(server, logged),
            server.process.poll() is not None,
        )

    def keep(
        self, run: Run, film: Callable[[str], bytes], log: Callable[[], bytes] | None = None, has_died: bool = False
    ) -> Run:
        """Adds the files to a scored run, if it needs them. `film` makes a camera's video, and `log` the server's."""
        episode = run.episode
        if episode.outcome == "success" and not episode.mishaps:
            return run
        stem = f"failures/{episode.trial.name}"
        made = {"server_log": (f"{stem}.server.log", log())} if log else {}
        output = run.output
        try:
            for kind, suffix, content in self._recorded(has_died):
                made[kind] = (stem + suffix, content)
        except OSError as error:
            output += f"\nfranka-sim eval: there is no recording: {error}\n"
        if self._job.camera and episode.outcome != "success":
            try:
                made["video"] = (video_path(episode), film(self._job.camera))
            except (SimError, SetupError) as error:
                output += f"\nfranka-sim eval: there is no video: {error}\n"
        kept = {kind: path for kind, (path, _) in made.items()}
        return Run(replace(episode, kept=kept, output_end=_end_of(run.output)), output, dict(made.values()))

    def close(self) -> None:
        """Called when the runner's last server has stopped."""
        if self._tape:
            self._tape.close()

    def _log(self, server: FrankaSimProcess, start: int) -> bytes:
        with server.log_path.open("rb") as log:
            is_cut = log.seek(max(start, self._logged - MOST_OUTPUT)) > start
            if is_cut:
                log.readline()  # it could begin with the rest of a secret
            text = "franka-sim eval: earlier lines are left out\n" * is_cut + log.read().decode(errors="replace")
        return self._secrets.hide(text).encode()

    def _recorded(self, has_died: bool) -> Iterator[tuple[str, str, bytes]]:
        """The kind, the suffix and the content of the recording and of its plot."""
        if not (self._tape and (take := self._tape.take(self._secrets.hide))):
            return
        from franka_sim.apps.evaluation.evidence.plot import plot

        yield "recording", ".mcap", take.recording(has_died)
        yield "plot", ".svg", plot(take).encode()


def _end_of(output: str) -> str:
    """The last lines of a program's output, from its last traceback on if they include one."""
    end = "\n".join(output[-_LAST_CHARACTERS:].strip("\r\n").splitlines()[-_LAST_LINES:])
    return end[max(0, end.rfind(_TRACEBACK)) :]

"""Collects what is kept of a run that does not succeed."""

from dataclasses import replace

from franka_sim.apps.evaluation.episode import Job, Run, Trial
from franka_sim.apps.evaluation.secrecy import Secrets
from franka_sim.apps.testing.launcher import FrankaSimProcess
from franka_sim.client import SimError

_VIDEO_SIZE = (480, 360)


class Keeper:
    """Follows one runner's episodes."""

    def __init__(self, job: Job, secrets: Secrets) -> None:
        self._job = job
        self._secrets = secrets

    def server_args(self) -> list[str]:
        """More flags for each server that the runner starts."""
        return []

    def begin(self, server: FrankaSimProcess, trial: Trial) -> None:
        """Called after the reset, before the program starts."""

    def end(self, server: FrankaSimProcess, run: Run) -> Run:
        """Adds the files to a scored run. The server is paused, or has stopped."""
        episode = run.episode
        if not self._job.camera or episode.outcome == "success":
            return run
        try:
            video = server.api.video(self._job.camera, *_VIDEO_SIZE)
        except SimError as error:
            return run._replace(output=f"{run.output}\nfranka-sim eval: there is no video: {error}\n")
        path = f"videos/{episode.trial.name}.mp4"
        return Run(replace(episode, kept={"video": path}), run.output, {path: video})

    def close(self) -> None:
        """Called when the runner's last server has stopped."""

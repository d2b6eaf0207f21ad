"""Records an environment's episodes into a LeRobot dataset, with the policy's own actions."""

import contextlib
import multiprocessing.util
import signal
import sys
import threading
import uuid
from collections.abc import Sequence

from franka_sim._util.errors import SetupError
from franka_sim._util.schema import Invalid, parse
from franka_sim.api.errors import Refused
from franka_sim.api.requests import RecordStart
from franka_sim.apps.learning.observations import Observer
from franka_sim.apps.learning.settings import Settings
from franka_sim.apps.recording.datasets.writer import EpisodeWriter
from franka_sim.server.ipc.messages.datasets import AddRows, BeginEpisode, CutShort, PlanEpisode
from franka_sim.server.ipc.pending import row_line
from franka_sim.server.rig.episode_sampler import EpisodeSampler, columns
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.export import export_rig


class Recorder:
    """Saves every episode that has a step: when it ends, or else at the next reset, at `close` or at the exit.

    In the dataset's notes, an episode that had not ended has `cut_short` set to `reset` or `close`. Observed lidars
    and the IMU become the features `observation.lidar.NAME` and `observation.imu`.
    """

    def __init__(self, rig: SimulatedRig, settings: Settings, action_names: Sequence[str], observer: Observer) -> None:
        self._rig = rig
        self._writer = EpisodeWriter(export_rig(rig.config), settings.dataset_dir, "dataset_dir")
        request = {"repo_id": settings.record, "fps": settings.hz, "end_effector": True, "action_names": action_names}
        request |= {name: getattr(settings, name) for name in ("cameras", "width", "height", "depth")}
        request["task"] = rig.referee.description if rig.referee else f"Move {rig.config.preset.name}."
        start = parse(RecordStart, request)
        while self._writer.resume(start.repo_id):
            pass
        self._plan = self._writer.plan(PlanEpisode(start, columns(rig) | observer.columns, tuple(observer.columns)))
        self._sense = lambda: {key: values.tolist() for key, values in observer.base_sensors().items()}
        self._control = settings.control
        self._size = len(action_names)
        self._sampler: EpisodeSampler | None = None
        """The sampler of the open episode, if there is one."""
        _exit_when_terminated()

    def begin(self) -> None:
        sampler = EpisodeSampler(self._rig, self._plan.fps, self._size, self._sense)
        assert sampler.about
        sampler.about["control"] = self._control
        self._writer.begin(BeginEpisode(self._plan, sampler.about, uuid.uuid4().hex))
        # Unlike atexit, it also runs in multiprocessing's children, and only in the process that has asked for it.
        self._at_exit = multiprocessing.util.Finalize(None, self.end, ["close"], exitpriority=0)
        self._sampler = sampler

    def add(self, action: list[float]) -> None:
        """Records the step that has just run, with its action."""
        if not (sampler := self._sampler):
            return
        sampler.callers_action = action
        waiting = len(sampler.rows)
        sampler.publish()
        if len(sampler.rows) == waiting:  # a reflex has cut the step short
            sampler.end()
        rows = AddRows([*map(row_line, sampler.rows)])
        sampler.rows.clear()
        self._writer.add(rows)
        try:
            self._writer.draw()
        except Refused as refused:
            raise SetupError(f"record: {refused}") from None

    def end(self, cut_short: CutShort | None = None) -> int | None:
        """Saves the open episode, if there is one, and returns its index. If that fails, it is left pending."""
        progress = self._writer.progress
        try:
            has_rows = self._sampler and progress.drawn + progress.left
            index = self._writer.save(cut_short).episode_index if has_rows else None
        except (Refused, Invalid) as refused:
            fate = "The episode is lost"
            with contextlib.suppress(Refused, Invalid):
                fate = f"The episode waits in {self._writer.keep(cut_short)} for the next recording"
            self._forget()
            raise SetupError(f"record: {refused}. {fate}") from None
        self._forget()
        return index

    def close(self) -> None:
        with contextlib.closing(self._writer):
            self.end("close")

    def _forget(self) -> None:
        if self._sampler:
            self._at_exit.cancel()
        self._sampler = None
        self._writer.leave()


def _exit_when_terminated() -> None:
    """Turns SIGTERM into an exit, which saves the episode. A vector environment that is not closed sends that."""

    def leave(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_IGN)
        sys.exit(128 + number)

    is_worker = multiprocessing.parent_process() and threading.current_thread() is threading.main_thread()
    if is_worker and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, leave)

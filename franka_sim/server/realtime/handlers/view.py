"""The calls of viewers, cameras and recorders."""

import logging
from collections.abc import Mapping, Set

from franka_sim._util.schema import Invalid
from franka_sim.api import requests
from franka_sim.api.answers import Done, Recording
from franka_sim.api.errors import Refused
from franka_sim.robot.fci.enums import Command, RobotMode
from franka_sim.server.ipc.dispatcher import Handler
from franka_sim.server.ipc.messages import view
from franka_sim.server.ipc.messages.control import route_handler
from franka_sim.server.rig import episode_sampler
from franka_sim.server.rig.episode_sampler import EpisodeSampler
from franka_sim.server.rig.film import FilmStrip
from franka_sim.server.rig.overview import overview
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

_BATCH = 4  # rows, which take a fraction of a tick to encode


class ViewHandlers:
    """Shows the rig to other processes, and holds the sampler of the open dataset episode."""

    def __init__(self, rig: SimulatedRig, closed_because: Mapping[str, Set[str]]) -> None:
        """`closed_because` has the present reasons for which each robot's FCI port is closed."""
        self._rig, self._closed_because = rig, closed_because
        self.sampler: EpisodeSampler | None = None
        self.film = FilmStrip(rig)
        self.recording: Recording | None = None
        """The flight recorder's last report."""
        self.recorded = 0
        """The ring's samples that it has read."""

    def handlers(self) -> list[Handler]:
        rig = self._rig
        return [
            view.GetInstant.handled_by(lambda _: rig.readout.instant()),
            view.GetFilm.handled_by(lambda _: self.film.film()),
            route_handler(requests.RECORD_ACTION, self._note_action),
            view.Pull.handled_by(lambda pull: rig.pushes.pull(pull.body, pull.point, pull.target)),
            view.RecoverAll.handled_by(self._recover),
            view.GetOverview.handled_by(lambda _: overview(rig, self._closed_because)),
            view.Warn.handled_by(lambda warning: log.warning("%s", warning.text)),
            view.Say.handled_by(lambda line: log.info("%s", line.text)),
            view.ReportRecording.handled_by(self._note_recording),
            view.GetColumns.handled_by(lambda _: episode_sampler.columns(rig)),
            view.StartEpisode.handled_by(self._start_episode),
            view.GetEpisodeProgress.handled_by(self._progress),
            view.StopEpisode.handled_by(self._stop_episode),
            view.TakeRows.handled_by(self._take_rows),
        ]

    def lose_episode(self) -> None:
        """The process that was writing it has died."""
        if self.sampler and not self.sampler.ended:
            log.error("the open episode is lost; the dataset keeps all that were saved")
        self.sampler = None

    def _recover(self, _: view.RecoverAll) -> None:
        for robot in self._rig.robots.values():
            if robot.mode is RobotMode.Reflex:
                robot.request(Command.AutomaticErrorRecovery, None, lambda _: None, robot.owner)

    def _note_recording(self, report: view.ReportRecording) -> None:
        self.recording, self.recorded = report.status, report.read

    def _start_episode(self, start: view.StartEpisode) -> None:
        self.sampler = EpisodeSampler(self._rig, start.fps, start.action_size)

    def _note_action(self, request: requests.RecordAction) -> Done:
        if not (self.sampler and not self._current().ended and (size := len(self.sampler.callers_action))):
            raise Refused(409, "NotRecording", "no open episode takes actions; give POST /record/start action_names")
        if len(request.values) != size:
            raise Invalid("values", f"the episode has {size} action_names, and these are {len(request.values)}")
        self.sampler.callers_action = request.values
        return Done(time=self._rig.time / 1000)

    def _progress(self, _: view.GetEpisodeProgress) -> view.EpisodeProgress:
        sampler = self._current()
        return view.EpisodeProgress(sampler.ended_by, self._rig.layouts != sampler.layouts_at_start)

    def _stop_episode(self, stop: view.StopEpisode) -> None:
        if self.sampler:
            self.sampler.end()
            if not stop.keep:
                self.sampler.rows.clear()

    def _take_rows(self, _: view.TakeRows) -> view.RowBatch:
        sampler = self._current()
        about, sampler.about = sampler.about, None
        rows = [sampler.rows.popleft() for _ in range(min(_BATCH, len(sampler.rows)))]
        return view.RowBatch(about, rows, len(sampler.rows), sampler.ended, sampler.ended_by)

    def _current(self) -> EpisodeSampler:
        assert self.sampler
        self.sampler.notice_jump()
        return self.sampler

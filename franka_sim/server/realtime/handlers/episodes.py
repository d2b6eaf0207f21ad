"""The calls with which the HTTP service samples a dataset's episode, and fetches its rows."""

import logging
from dataclasses import dataclass

from franka_sim._util.schema import Invalid
from franka_sim.api import requests
from franka_sim.api.answers import Done
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.dispatcher import Handler
from franka_sim.server.ipc.messages import view
from franka_sim.server.ipc.messages.control import route_handler
from franka_sim.server.rig.episode_sampler import EpisodeSampler, columns
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

_BATCH = 4  # rows in one reply, which take a fraction of a tick to encode


@dataclass
class EpisodeHandlers:
    """Holds the sampler of the latest episode."""

    rig: SimulatedRig
    _sampler: EpisodeSampler | None = None

    def handlers(self) -> list[Handler]:
        return [
            route_handler(requests.RECORD_ACTION, self._note_action),
            view.GetColumns.handled_by(lambda _: columns(self.rig)),
            view.StartEpisode.handled_by(self._start),
            view.GetEpisodeProgress.handled_by(self._progress),
            view.StopEpisode.handled_by(self._stop),
            view.TakeRows.handled_by(self._take_rows),
        ]

    @property
    def open_sampler(self) -> EpisodeSampler | None:
        """The sampler, while its episode takes frames."""
        return self._sampler if self._sampler and not self._sampler.ended else None

    def lose(self) -> None:
        """Drops the episode, because the process that was writing it has died."""
        if self.open_sampler:
            log.error("the open episode is lost; the dataset keeps all that were saved")
        self._sampler = None

    def _start(self, start: view.StartEpisode) -> None:
        self._sampler = EpisodeSampler(self.rig, start.fps, start.action_size)

    def _note_action(self, request: requests.RecordAction) -> Done:
        if not (self._sampler and not self._current().ended and (size := len(self._sampler.callers_action))):
            raise Refused(409, "NotRecording", "no open episode takes actions; give POST /record/start action_names")
        if len(request.values) != size:
            raise Invalid("values", f"the episode has {size} action_names, and these are {len(request.values)}")
        self._sampler.callers_action = request.values
        return Done(time=self.rig.time / 1000)

    def _progress(self, _: view.GetEpisodeProgress) -> view.EpisodeProgress:
        sampler = self._current()
        return view.EpisodeProgress(sampler.ended_by, self.rig.layouts != sampler.layouts_at_start)

    def _stop(self, stop: view.StopEpisode) -> None:
        if self._sampler:
            self._sampler.end()
            if not stop.keep:
                self._sampler.rows.clear()

    def _take_rows(self, _: view.TakeRows) -> view.RowBatch:
        sampler = self._current()
        about, sampler.about = sampler.about, None
        rows = [sampler.rows.popleft() for _ in range(min(_BATCH, len(sampler.rows)))]
        return view.RowBatch(about, rows, len(sampler.rows), sampler.ended, sampler.ended_by)

    def _current(self) -> EpisodeSampler:
        assert self._sampler
        self._sampler.notice_jump()
        return self._sampler

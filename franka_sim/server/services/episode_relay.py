"""Carries an episode's rows from the real-time process to the worker that draws them."""

import asyncio
import contextlib
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from franka_sim.api.answers import RecordStatus
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.async_caller import Caller
from franka_sim.server.ipc.messages import datasets, view
from franka_sim.server.ipc.pending import PENDING, Header, PendingFile, row_line
from franka_sim.server.services.worker import WorkerLost

_POLL = 0.05  # s
_MOST_ROWS = 1000  # in one call to the worker


@dataclass
class EpisodeRelay:
    """Fetches and keeps every row of one episode, and feeds them to the worker. The fetching never waits for that.

    The worker has a low priority, and beside CPU hogs may take many seconds over one image.
    """

    _server: Caller
    _worker: Caller
    _plan: datasets.EpisodePlan
    _status: RecordStatus
    """The relay keeps its frames, its backlog and its end up to date."""
    _lose: Callable[[Refused], Awaitable[None]]
    """Called if the worker has lost the episode."""

    def __post_init__(self) -> None:
        self._begin: datasets.BeginEpisode | None = None
        self._rows: list[bytes] = []
        self._file: PendingFile | None = None
        self._stopping = asyncio.Event()
        self._is_wanted = True
        self._fetching = asyncio.create_task(self._fetch())
        self.feeding = asyncio.create_task(self._feed())
        """Done when, after `end`, the worker has all the rows too."""

    async def end(self, keep: bool) -> None:
        """Ends the episode, and waits until all of its rows that are kept are here."""
        self._is_wanted &= keep
        await self._server.call(view.StopEpisode(keep))
        self._stopping.set()
        await self._fetching

    async def draw(self) -> None:
        """Has the worker draw some of the frames that it holds."""
        self._status["frames"] = (await self._worker.call(datasets.DrawFrames())).drawn
        self._count()

    def keep(self) -> Path | None:
        """Writes the rows so far to the dataset's pending episodes, and returns the file. Raises OSError."""
        if not self._file and self._is_wanted and (begin := self._begin) and len(self._rows) > 1:
            header = Header(begin.uuid, len(self._rows), self._plan, dict(begin.about), "shutdown")
            self._file = PendingFile.write(Path(self._plan.root, PENDING), header, self._rows)
        return self._file.path if self._file else None

    def forget(self) -> None:
        """Removes the pending file, once the episode is saved or discarded."""
        if self._file:
            self._file.remove()
            self._file.close()
        self._file = None
        self._is_wanted = False

    def _count(self) -> None:
        self._status["backlog"] = max(0, len(self._rows) - 1 - self._status["frames"])

    async def _fetch(self) -> None:
        while True:
            batch = await self._server.call(view.TakeRows())
            if batch.ended_by:
                self._status |= {"recording": False, "ended_by": batch.ended_by}
            if batch.about:
                self._begin, self._rows = datasets.BeginEpisode(self._plan, batch.about, uuid.uuid4().hex), []
            self._rows += map(row_line, batch.rows)
            self._count()
            if not batch.left:
                if batch.ended:
                    return
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), _POLL)

    async def _feed(self) -> None:
        """Sends the worker its rows, and has it draw while there are no new ones, until the episode is stopped."""
        begun = None
        sent = 0
        can_draw = True
        try:
            while self._is_wanted:
                if self._begin and self._begin is not begun:
                    await self._worker.call(begun := self._begin)
                    self._status["frames"] = sent = 0
                    self._count()
                elif rows := self._rows[sent : sent + _MOST_ROWS]:
                    await self._worker.call(datasets.AddRows(rows))
                    sent += len(rows)
                elif can_draw and self._status["backlog"] and not self._stopping.is_set():
                    can_draw = await self._try_to_draw()
                elif self._fetching.done():
                    return
                else:
                    await asyncio.wait([self._fetching], timeout=_POLL)
        except Refused as refused:
            await self._lose(refused)

    async def _try_to_draw(self) -> bool:
        try:
            await self.draw()
        except WorkerLost:
            raise
        except Refused as refused:
            await self._server.call(view.Warn(f"the episode goes on, and POST /record/stop draws it: {refused}"))
            return False
        return True

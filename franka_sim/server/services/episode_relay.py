"""Carries an episode's rows from the real-time process to the worker that draws them."""

import asyncio
import contextlib
import uuid
from collections.abc import Awaitable, Callable
from pathlib import Path

from franka_sim.api.answers import RecordStatus
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.async_caller import Caller
from franka_sim.server.ipc.messages import datasets, view
from franka_sim.server.ipc.pending import PENDING, Header, PendingFile, row_line
from franka_sim.server.services.worker import WorkerLost

_POLL = 0.05  # s
_MOST_ROWS = 1000  # in one call to the worker


class EpisodeRelay:
    """It keeps every row, and never waits for the worker to fetch the next.

    The worker has a low priority, and beside CPU hogs may take many seconds over one image. So only the drawing waits.
    """

    def __init__(
        self,
        server: Caller,
        worker: Caller,
        plan: datasets.EpisodePlan,
        status: RecordStatus,
        lose: Callable[[Refused], Awaitable[None]],
    ) -> None:
        """It keeps the status's frames and end up to date, and calls `lose` if the worker has lost the episode."""
        self._server, self._worker, self._plan, self._status, self._lose = server, worker, plan, status, lose
        self._begin: datasets.BeginEpisode | None = None
        self._rows: list[bytes] = []
        self._file: PendingFile | None = None
        self._stopping, self._is_wanted = asyncio.Event(), True
        self._fetching, self._feeding = asyncio.create_task(self._fetch()), asyncio.create_task(self._feed())

    async def end(self, keep: bool) -> None:
        """Ends the episode, and waits until all of its rows that are kept are here."""
        self._is_wanted &= keep
        await self._server.call(view.StopEpisode(keep))
        self._stopping.set()
        await self._fetching

    async def handed_over(self) -> None:
        """After `end`: waits until the worker has them too."""
        await self._feeding

    async def draw(self) -> None:
        """A slice of the frames that the worker has."""
        self._status["frames"] = (await self._worker.call(datasets.DrawFrames())).drawn
        self._count()

    def keep(self) -> Path | None:
        """Writes the rows so far to the dataset's pending episodes, and returns the file. Raises OSError."""
        if not self._file and self._is_wanted and (begin := self._begin) and len(self._rows) > 1:
            header = Header(begin.uuid, len(self._rows), self._plan, dict(begin.about), "shutdown")
            self._file = PendingFile.write(Path(self._plan.root, PENDING), header, self._rows)
        return self._file.path if self._file else None

    def forget(self) -> None:
        """Once the episode is saved or discarded."""
        if self._file:
            self._file.remove()
            self._file.close()
        self._file, self._is_wanted = None, False

    def _count(self) -> None:
        self._status["backlog"] = max(0, len(self._rows) - 1 - self._status["frames"])

    async def _fetch(self) -> None:
        while True:
            batch = await self._server.call(view.TakeRows())
            if batch.ended_by:
                self._status["recording"], self._status["ended_by"] = False, batch.ended_by
            if batch.about:
                self._begin, self._rows = datasets.BeginEpisode(self._plan, batch.about, uuid.uuid4().hex), []
            self._rows += map(row_line, batch.rows)
            self._count()
            if not batch.left:
                if batch.ended:
                    return
                await self._pause()

    async def _feed(self) -> None:
        """Rows go first. It draws while there are none, until the episode is stopped."""
        begun, sent, can_draw = None, 0, True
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

    async def _pause(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), _POLL)

"""The routes of datasets. The real-time process keeps a row for each frame, and a worker draws and writes them."""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable
from dataclasses import dataclass, field
from pathlib import Path

from franka_sim.api import requests
from franka_sim.api.answers import RecordStatus
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.async_caller import Caller
from franka_sim.server.ipc.dispatcher import Message, R
from franka_sim.server.ipc.messages import datasets, view
from franka_sim.server.services.episode_relay import EpisodeRelay
from franka_sim.server.services.sim_routes import LocalRoute, json_route
from franka_sim.server.services.worker import WorkerLost

_FEW = 10  # frames that are drawn too quickly to be worth a line in the log


def _idle() -> RecordStatus:
    return RecordStatus(
        recording=False,
        saving=False,
        repo_id=None,
        task=None,
        root=None,
        episode_index=None,
        frames=0,
        backlog=0,
        saved=False,
        success=None,
        error=None,
        ended_by=None,
        unsaved=False,
    )


@dataclass
class DatasetRoutes:
    """Starts, saves and discards episodes, and keeps the status of the last.

    An episode is `unsaved` from its start until it is saved, discarded or lost, even after it has ended.
    """

    _server: Caller
    _worker: Caller
    status: RecordStatus = field(default_factory=_idle)
    _relay: EpisodeRelay | None = None
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _last_save: asyncio.Task[None] | None = None
    _is_closing: bool = False

    def routes(self) -> list[LocalRoute]:
        return [
            json_route(requests.RECORD_START, self.start),
            json_route(requests.RECORD_STOP, self.stop),
            json_route(requests.RECORD_STATUS, self._report),
        ]

    async def _report(self, *_: object) -> RecordStatus:
        status = self.status
        if status["recording"] and (cause := (await self._server.call(view.GetEpisodeProgress())).ended_by):
            status |= {"recording": False, "ended_by": cause}
        return status

    async def start(self, request: requests.RecordStart, _: str = "") -> RecordStatus:
        async with self._turn:
            earlier = self.status
            is_open = earlier["unsaved"] and not earlier["error"]
            if is_open and not (await self._server.call(view.GetEpisodeProgress())).jumped:
                raise Refused(409, "Recording", "an episode is open; POST /record/stop first")
            await self._save_pending(request.repo_id)
            plan = await self._call(datasets.PlanEpisode(request, await self._server.call(view.GetColumns())))
            self._refuse_if_closing()
            self._last_save = self._last_save or asyncio.create_task(self._save_when_stopped())
            await self._drain(keep=False)
            if earlier["unsaved"]:
                text = f"the last episode for {earlier['repo_id']} is discarded, because no POST /record/stop saved it"
                await self._warn(text)
            await self._server.call(view.StartEpisode(request.fps, len(request.action_names or ())))
            self.status = status = _idle()
            status |= {"repo_id": plan.repo_id, "task": plan.task, "root": plan.root}
            status |= {"episode_index": plan.episode_index, "recording": True, "unsaved": True}
            self._relay = EpisodeRelay(self._server, self._worker, plan, status, self._lose)
        return await self._report()

    async def stop(self, request: requests.RecordStop, _: str = "") -> RecordStatus:
        async with self._turn:
            if self._relay is None:
                raise Refused(409, "NotRecording", "no episode is open; POST /record/start first")
            try:
                await self._end(request.save)
            except Refused as refused:
                if self.status["unsaved"]:
                    await self._warn(f"the episode is not saved: {refused}. POST /record/stop tries again")
                raise
        return await self._report()

    async def _end(self, save: bool, cut_short: datasets.CutShort | None = None) -> None:
        status = self.status
        relay = self._relay
        assert relay
        status |= {"recording": False, "saving": save}
        try:
            await self._drain(keep=save)
            if save and not status["unsaved"]:
                raise Refused(500, "RecordingFailed", f"the episode is lost: {status['error']}")
            if save:
                while status["backlog"]:
                    await self._unless_lost(relay.draw())
                saved = await self._call(datasets.SaveEpisode(cut_short))
                status |= {"episode_index": saved.episode_index, "success": saved.success, "saved": True, "error": None}
            elif status["unsaved"]:
                await self._call(datasets.DiscardEpisode())
            status |= {"unsaved": False, "backlog": 0}
            relay.forget()
        except Refused as refused:
            status["error"] = status["error"] or str(refused)
            raise
        finally:
            status["saving"] = False
            if not status["unsaved"]:
                self._relay = None

    async def _save_pending(self, repo_id: str) -> None:
        """Saves the episodes that a server has left in that dataset for later, when it was stopped."""
        file = None
        while resumed := await self._call(datasets.ResumeEpisode(repo_id)):
            self._refuse_if_closing()
            if resumed.episode_index is not None:
                await self._server.call(view.Say(f"it is saved, as episode {resumed.episode_index} of {repo_id}"))
            elif file != (file := resumed.file):
                await self._server.call(view.Say(f"first saving the episode of {resumed.left} frames in {file}"))

    def _refuse_if_closing(self) -> None:
        if self._is_closing:
            raise Refused(503, "Stopping", "the server is stopping")

    async def _save_when_stopped(self) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to every process, and this one is still needed
        try:
            await self._server.call(view.AwaitStop())
        except asyncio.CancelledError:  # the server has been killed
            self._keep()
            raise
        self._is_closing = True
        text = ""
        try:
            text = await self._save_last() if self.status["unsaved"] else ""
        except Exception as error:  # the server must not wait for ever
            await self._warn(f"the episode is not saved: {error!r}")
        await self._server.call(view.Finishing(is_done=True, text=text))

    async def _save_last(self) -> str:
        """Saves the open episode, and returns a line for the log. The rows go to disk before the slow drawing."""
        assert self._relay
        await self._relay.end(keep=True)
        status = self.status
        file = self._keep()
        later = f"the next POST /record/start for {status['repo_id']}"
        if file:
            text = f"drawing the episode's last {status['backlog']} frames; Ctrl-C leaves that to {later}"
            await self._server.call(view.Finishing(is_done=False, text=text if status["backlog"] > _FEW else ""))
        async with self._turn:
            try:
                if status["unsaved"]:
                    await self._end(True, "shutdown")
            except Refused as refused:
                fate = f"It waits in {file} for {later}" if file else "It is lost"
                await self._warn(f"the episode is not saved: {refused}. {fate}")
        return f"saved episode {status['episode_index']} of {status['repo_id']}" if status["saved"] else ""

    def _keep(self) -> Path | None:
        with contextlib.suppress(OSError):  # the save says why
            return self._relay.keep() if self._relay and self.status["unsaved"] else None
        return None

    async def _drain(self, keep: bool) -> None:
        """Ends the episode, and waits until the worker has all of its rows that are kept."""
        if relay := self._relay:
            await relay.end(keep)
            await relay.feeding

    async def _warn(self, text: str) -> None:
        await self._server.call(view.Warn(text))

    async def _call(self, message: Message[R]) -> R:
        return await self._unless_lost(self._worker.call(message))

    async def _unless_lost(self, work: Awaitable[R]) -> R:
        try:
            return await work
        except WorkerLost as lost:
            await self._lose(lost)
            raise

    async def _lose(self, cause: Refused) -> None:
        if (status := self.status)["unsaved"]:
            fate = f"waits in {file}" if self._is_closing and (file := self._keep()) else "is lost"
            status |= {"error": str(cause), "recording": False, "unsaved": False}
            await self._server.call(view.StopEpisode(False))
            await self._warn(f"the episode {fate}: {cause}")

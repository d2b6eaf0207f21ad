"""The routes of datasets. The real-time process keeps a row for each frame, and a worker draws and writes them."""

import asyncio
import contextlib

from franka_sim.api import requests
from franka_sim.api.answers import EpisodeEnd, RecordStatus
from franka_sim.api.errors import Refused
from franka_sim.ipc.async_caller import Caller
from franka_sim.ipc.dispatcher import Message, R
from franka_sim.ipc.messages import datasets, view
from franka_sim.services.sim_routes import LocalRoute, json_route
from franka_sim.services.worker import WorkerLost

_POLL = 0.05


class DatasetRoutes:
    """Moves an episode's rows from the real-time process to the worker, and keeps its status.

    An episode is `unsaved` from its start until it is saved, discarded or lost, even after it has ended.
    """

    def __init__(self, server: Caller, worker: Caller) -> None:
        self._server, self._worker = server, worker
        self.status = _idle()
        self._pump: asyncio.Task[None] | None = None
        self._turn, self._stopping = asyncio.Lock(), asyncio.Event()

    def routes(self) -> list[LocalRoute]:
        return [
            json_route(requests.RECORD_START, self._start),
            json_route(requests.RECORD_STOP, self._stop),
            json_route(requests.RECORD_STATUS, self._report),
        ]

    async def _report(self, *_: object) -> RecordStatus:
        if (status := self.status)["recording"]:
            _note_end(status, (await self._server.call(view.GetEpisodeProgress())).ended_by)
        return status

    async def _start(self, request: requests.RecordStart, _: str) -> RecordStatus:
        await self.start(request)
        return await self._report()

    async def _stop(self, request: requests.RecordStop, _: str) -> RecordStatus:
        await self.stop(request.save)
        return await self._report()

    async def start(self, request: requests.RecordStart) -> None:
        async with self._turn:
            earlier = self.status
            is_open = earlier["unsaved"] and not earlier["error"]
            if is_open and not (await self._server.call(view.GetEpisodeProgress())).jumped:
                raise Refused(409, "Recording", "an episode is open; POST /record/stop first")
            plan = await self._call(datasets.PlanEpisode(request, await self._server.call(view.GetColumns())))
            await self._drain(keep=False)
            if earlier["unsaved"]:
                text = f"the last episode for {earlier['repo_id']} is discarded, because no POST /record/stop saved it"
                await self._server.call(view.Warn(text))
            await self._server.call(view.StartEpisode(request.fps, len(request.action_names or ())))
            self.status = status = _idle()
            status["repo_id"], status["task"] = plan.repo_id, plan.task
            status["root"], status["episode_index"] = plan.root, plan.episode_index
            status["recording"] = status["unsaved"] = True
            self._stopping.clear()
            self._pump = asyncio.create_task(self._relay(plan))

    async def stop(self, save: bool) -> None:
        async with self._turn:
            status = self.status
            if self._pump is None:
                raise Refused(409, "NotRecording", "no episode is open; POST /record/start first")
            await self._drain(keep=save)
            try:
                if save and not status["unsaved"]:
                    raise Refused(500, "RecordingFailed", f"the episode is lost: {status['error']}")
                if save:
                    saved = await self._call(datasets.SaveEpisode())
                    status["episode_index"], status["success"] = saved.episode_index, saved.success
                    status["saved"], status["error"] = True, None
                elif status["unsaved"]:
                    await self._call(datasets.DiscardEpisode())
                status["unsaved"] = False
            except Refused as refused:
                status["error"] = status["error"] or str(refused)
                if status["unsaved"]:
                    await self._server.call(
                        view.Warn(f"the episode is not saved: {refused}. POST /record/stop tries again")
                    )
                raise
            finally:
                status["recording"] = False
                if not status["unsaved"]:
                    self._pump = None

    async def _drain(self, keep: bool) -> None:
        """Ends the episode, and waits until the worker has all of its rows that are kept."""
        if self._pump:
            await self._server.call(view.StopEpisode(keep))
            self._stopping.set()
            await self._pump

    async def _call(self, message: Message[R]) -> R:
        try:
            return await self._worker.call(message)
        except WorkerLost as lost:
            await self._lose(lost)
            raise

    async def _lose(self, cause: Refused) -> None:
        if (status := self.status)["unsaved"]:
            status["error"], status["recording"], status["unsaved"] = str(cause), False, False
            await self._server.call(view.StopEpisode(False))
            await self._server.call(view.Warn(f"the episode is lost: {cause}"))

    async def _relay(self, plan: datasets.EpisodePlan) -> None:
        status = self.status
        try:
            while status["unsaved"]:
                batch = await self._server.call(view.TakeRows())
                status["backlog"] = batch.left
                _note_end(status, batch.ended_by)
                if batch.about:
                    await self._worker.call(datasets.BeginEpisode(plan, batch.about))
                    status["frames"] = 0
                if batch.rows:
                    status["frames"] = await self._worker.call(datasets.AddRows(batch.rows))
                elif batch.ended:
                    if status["frames"]:
                        await self._worker.call(datasets.FinishEpisode())
                    return
                else:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._stopping.wait(), _POLL)
        except Refused as refused:
            await self._lose(refused)
            if not isinstance(refused, WorkerLost):
                with contextlib.suppress(Refused):
                    await self._worker.call(datasets.DiscardEpisode())  # which frees a full disk


def _note_end(status: RecordStatus, cause: EpisodeEnd | None) -> None:
    if cause:
        status["recording"], status["ended_by"] = False, cause


def _idle() -> RecordStatus:
    return RecordStatus(
        recording=False,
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

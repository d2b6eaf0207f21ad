"""Records episodes. The real-time process keeps a row for each frame, and a worker draws and writes them."""

import asyncio
import contextlib
from typing import Any

from aiohttp import web

from franka_sim.api.answers import EpisodeEnd, RecordStatus
from franka_sim.ipc.channel import Refused
from franka_sim.services.http import Call
from franka_sim.services.sim_routes import Handler
from franka_sim.services.worker import Worker, WorkerLost

_POLL = 0.05


class DatasetRoutes:
    """An episode is `unsaved` from its start until it is saved, discarded or lost, even after it has ended."""

    def __init__(self, view: Call, rig: Any, folder: str) -> None:
        self._view = view
        self.worker = Worker("franka_sim.recording.datasets.episodes:EpisodeWriter", rig, folder, patience=600)
        self.status = _idle()
        self._pump: asyncio.Task[None] | None = None
        self._turn, self._stopping = asyncio.Lock(), asyncio.Event()

    def handlers(self) -> dict[str, Handler]:
        return {"record_start": self._start, "record_stop": self._stop, "record_status": self._report}

    async def _report(self, *_: Any) -> web.Response:
        if (status := self.status)["recording"]:
            _note_end(status, (await self._view("episode", None)).body["ended_by"])
        return web.json_response(status)

    async def _start(self, _: web.Request, fields: dict[str, Any]) -> web.Response:
        await self.start(fields)
        return await self._report()

    async def _stop(self, _: web.Request, fields: dict[str, Any]) -> web.Response:
        await self.stop(fields["save"])
        return await self._report()

    async def start(self, fields: dict[str, Any]) -> None:
        async with self._turn:
            earlier = self.status
            if earlier["unsaved"] and not earlier["error"] and not (await self._view("episode", None)).body["jumped"]:
                raise Refused(409, "Recording", "an episode is open; POST /record/stop first")
            plan, known = await self._call("plan", fields, (await self._view("columns", None)).body)
            await self._drain(keep=False)
            if earlier["unsaved"]:
                text = f"the last episode for {earlier['repo_id']} is discarded, because no POST /record/stop saved it"
                await self._view("warn", text)
            await self._view("start_episode", fields["fps"])
            self.status = _idle() | known
            self.status["recording"] = self.status["unsaved"] = True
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
                    status.update(await self._call("save"))
                    status["saved"], status["error"] = True, None
                elif status["unsaved"]:
                    await self._call("discard")
                status["unsaved"] = False
            except Refused as refused:
                status["error"] = status["error"] or str(refused)
                if status["unsaved"]:
                    await self._view("warn", f"the episode is not saved: {refused}. POST /record/stop tries again")
                raise
            finally:
                status["recording"] = False
                if not status["unsaved"]:
                    self._pump = None

    async def _drain(self, keep: bool) -> None:
        """Ends the episode, and waits until the worker has all of its rows that are kept."""
        if self._pump:
            await self._view("stop_episode", keep)
            self._stopping.set()
            await self._pump

    async def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return await self.worker.call(method, *arguments)
        except WorkerLost as lost:
            await self._lose(lost)
            raise

    async def _lose(self, cause: Refused) -> None:
        if (status := self.status)["unsaved"]:
            status["error"], status["recording"], status["unsaved"] = str(cause), False, False
            await self._view("stop_episode", False)
            await self._view("warn", f"the episode is lost: {cause}")

    async def _relay(self, plan: Any) -> None:
        status = self.status
        try:
            while status["unsaved"]:
                batch = (await self._view("take_rows", None)).body
                status["backlog"] = batch["left"]
                _note_end(status, batch["ended_by"])
                if batch["about"]:
                    await self.worker.call("begin", plan, batch["about"])
                    status["frames"] = 0
                if batch["rows"]:
                    status["frames"] = await self.worker.call("add", batch["rows"])
                elif batch["ended"]:
                    if status["frames"]:
                        await self.worker.call("finish")
                    return
                else:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._stopping.wait(), _POLL)
        except Refused as refused:
            await self._lose(refused)
            if not isinstance(refused, WorkerLost):
                with contextlib.suppress(Refused):
                    await self.worker.call("discard")  # which frees a full disk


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

"""Records episodes. The real-time process keeps a row for each frame, and a worker draws and writes them."""

import asyncio
from typing import Any

from aiohttp import web

from franka_sim.services.http import Call
from franka_sim.services.sim_routes import Handler
from franka_sim.services.worker import Worker
from franka_sim.wire.channel import Refused
from franka_sim.wire.sim_answers import RecordStatus

_POLL = 0.05


class DatasetRoutes:
    def __init__(self, view: Call, rig: Any, folder: str) -> None:
        self._view = view
        self.worker = Worker("franka_sim.recording.episodes:EpisodeWriter", rig, folder, patience=600)
        self.status = _idle()
        self._pump: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()

    def handlers(self) -> dict[str, Handler]:
        return {"record_start": self._start, "record_stop": self._stop, "record_status": self._report}

    async def _report(self, *_: Any) -> web.Response:
        return web.json_response(self.status)

    async def _start(self, _: web.Request, fields: dict[str, Any]) -> web.Response:
        await self.start(fields)
        return await self._report()

    async def _stop(self, _: web.Request, fields: dict[str, Any]) -> web.Response:
        await self.stop(fields["save"])
        return await self._report()

    async def start(self, fields: dict[str, Any]) -> None:
        async with self._turn:
            if self.status["recording"]:
                raise Refused(409, "Recording", "an episode is open; POST /record/stop first")
            self.status = _idle() | await self.worker.call("begin", fields, (await self._view("columns", None)).body)
            self.status["recording"] = True
            about = (await self._view("start_episode", fields["fps"])).body
            self._pump = asyncio.create_task(self._relay(about))

    async def stop(self, save: bool) -> None:
        async with self._turn:
            pump, self._pump, status = self._pump, None, self.status
            if pump is None:
                raise Refused(409, "NotRecording", "no episode is open; POST /record/start first")
            await self._view("stop_episode", save)
            await pump
            try:
                if status["error"] and save:
                    raise Refused(500, "RecordingFailed", f"the episode is lost: {status['error']}")
                if not status["error"]:
                    status["success"] = await self.worker.call("finish", save)
                    status["saved"] = save
            except Refused as refused:
                status["error"] = status["error"] or str(refused)
                raise
            finally:
                status["recording"] = False

    async def _relay(self, about: Any) -> None:
        status = self.status
        try:
            await self.worker.call("describe", about)
            while True:
                batch = (await self._view("take_rows", None)).body
                status["backlog"] = batch["left"]
                if batch["rows"]:
                    status["frames"] = await self.worker.call("add", batch["rows"])
                elif batch["ended"]:
                    return
                else:
                    await asyncio.sleep(_POLL)
        except Refused as refused:
            status["error"], status["recording"] = str(refused), False
            await self._view("stop_episode", False)
            await self._view("warn", f"the episode is lost: {refused}")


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
    )

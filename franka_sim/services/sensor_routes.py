"""Cameras and lidars. Each frame is drawn on request, from the pose that the real-time process has just then."""

import asyncio
import contextlib
import functools
from typing import Any

from aiohttp import web

from franka_sim.services.http import Call
from franka_sim.services.sim_routes import Handler
from franka_sim.services.worker import Worker


class SensorRoutes:
    def __init__(self, view: Call, rig: Any) -> None:
        self._view = view
        self.worker = Worker("franka_sim.sensors.sensors:Sensors", rig)

    def handlers(self) -> dict[str, Handler]:
        plain = {
            name: functools.partial(self._json, name) for name in ("cameras", "intrinsics", "lidars", "lidar", "imu")
        }
        return {**plain, "frame": self._frame, "stream": self._stream}

    async def ask(self, method: str, fields: dict[str, Any]) -> tuple[Any, float]:
        pose = (await self._view("pose", None)).body
        return await self.worker.call(method, pose, fields), pose["time"]

    async def _json(self, method: str, _: web.Request, fields: dict[str, Any]) -> web.Response:
        return web.json_response((await self.ask(method, fields))[0])

    async def _frame(self, _: web.Request, fields: dict[str, Any]) -> web.Response:
        image, time = await self.ask("frame", fields)
        headers = {"X-Sim-Time": str(time), "Cache-Control": "no-store"}
        return web.Response(body=image, content_type="image/png" if fields["depth"] else "image/jpeg", headers=headers)

    async def _stream(self, request: web.Request, fields: dict[str, Any]) -> web.StreamResponse:
        loop, period = asyncio.get_running_loop(), 1 / fields.pop("fps")
        image, time = await self.ask("frame", fields)  # first, so that a refusal can still be an HTTP status
        headers = {"Content-Type": "multipart/x-mixed-replace; boundary=frame", "Cache-Control": "no-store"}
        response, due = web.StreamResponse(headers=headers), loop.time()
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            while request.method != "HEAD":
                head = (
                    f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(image)}\r\nX-Sim-Time: {time}\r\n\r\n"
                )
                await response.write(head.encode() + image + b"\r\n")
                due = max(due + period, loop.time() - 3 * period)
                await asyncio.sleep(due - loop.time())
                image, time = await self.ask("frame", fields)
        return response

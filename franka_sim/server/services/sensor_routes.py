"""The routes of cameras, lidars and the IMU. A worker draws each image and scan, of the tick that it shows."""

import contextlib
from dataclasses import dataclass

from aiohttp import web

from franka_sim.api import answers, requests
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.async_caller import Caller
from franka_sim.server.ipc.messages import sensors
from franka_sim.server.ipc.messages.view import GetCameraCapture, GetFilm, GetInstant, GetLidarCapture, Instant, ReadImu
from franka_sim.server.services.sim_routes import LocalRoute, json_route, media_route, subject
from franka_sim.server.services.stream_pace import StreamPace
from franka_sim.server.services.worker import Worker


@dataclass
class SensorRoutes:
    """Fetches an instant from the real-time process, and has the worker draw it."""

    _server: Caller
    _worker: Worker
    _video_worker: Worker
    """A video can take minutes, so it has a worker of its own."""

    def routes(self) -> list[LocalRoute]:
        return [
            json_route(requests.CAMERAS, self._cameras),
            json_route(requests.INTRINSICS, self._intrinsics),
            json_route(requests.LIDARS, self._lidars),
            json_route(requests.LIDAR, self._lidar),
            json_route(requests.IMU, self._imu),
            media_route(requests.FRAME, self._frame),
            media_route(requests.VIDEO, self._video),
            media_route(requests.STREAM, self._stream),
        ]

    async def draw(
        self, camera: str, size: requests.Size, depth: bool = False, segmentation: bool = False
    ) -> tuple[bytes, float]:
        """The camera's newest image, as a file, and the robot time that it shows, in s."""
        capture = await self._server.call(GetCameraCapture())
        image = await self._worker.call(sensors.DrawFrame(capture, camera, size.asked, depth, segmentation))
        return image, capture.time

    async def _now(self) -> Instant:
        return await self._server.call(GetInstant())

    async def _cameras(self, size: requests.Size, _: str) -> answers.Cameras:
        return await self._worker.call(sensors.ListCameras(await self._now(), size.asked))

    async def _intrinsics(self, size: requests.Size, name: str) -> answers.Intrinsics:
        return await self._worker.call(sensors.GetIntrinsics(name, size.asked))

    async def _lidars(self, *_: object) -> answers.Lidars:
        return await self._worker.call(sensors.ListLidars(await self._now()))

    async def _lidar(self, _: requests.Empty, name: str) -> answers.Scan:
        return await self._worker.call(sensors.ScanLidar(await self._server.call(GetLidarCapture()), name))

    async def _imu(self, *_: object) -> answers.Imu:
        return (await self._server.call(ReadImu()))[1]

    async def _frame(self, request: web.Request, frame: requests.Frame) -> web.Response:
        if frame.depth and frame.segmentation:
            raise Refused(400, "BadRequest", "segmentation: ask for it and for depth in two requests", "segmentation")
        image, time = await self.draw(subject(request), frame, frame.depth, frame.segmentation)
        headers = {"X-Sim-Time": str(time), "Cache-Control": "no-store"}
        kind = "image/png" if frame.depth or frame.segmentation else "image/jpeg"
        return web.Response(body=image, content_type=kind, headers=headers)

    async def _video(self, request: web.Request, size: requests.Size) -> web.Response:
        film = sensors.DrawFilm(await self._server.call(GetFilm()), subject(request), size.asked)
        video = await self._video_worker.call(film, is_wanted=lambda: request.transport is not None)
        return web.Response(body=video, content_type="video/mp4")

    async def _stream(self, request: web.Request, stream: requests.Stream) -> web.StreamResponse:
        camera = subject(request)
        image, time = await self.draw(camera, stream)  # first, so that a refusal can still be an HTTP status
        headers = {"Content-Type": "multipart/x-mixed-replace; boundary=frame", "Cache-Control": "no-store"}
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            pace = request.transport and StreamPace(request.transport, 1 / stream.fps)
            while pace and request.method != "HEAD":
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(image)}\r\nX-Sim-Time: {time}"
                await response.write(head.encode() + b"\r\n\r\n" + image + b"\r\n")
                await pace.wait()
                image, time = await self.draw(camera, stream)
        return response

"""The WebXR page, and its socket: controllers come in, and a camera and a line of status go out."""

import asyncio
import contextlib
import json
from dataclasses import dataclass
from pathlib import Path

from aiohttp import WSMsgType, web

from franka_sim._util.schema import Invalid, Strict, parse
from franka_sim.api.access import admit
from franka_sim.api.errors import Refused
from franka_sim.api.requests import RecordStart, RecordStop, Size
from franka_sim.server.ipc.messages.teleop import VrController
from franka_sim.server.services.dataset_routes import DatasetRoutes
from franka_sim.server.services.sensor_routes import SensorRoutes
from franka_sim.server.services.teleop_routes import TeleopRoutes

_PAGE = Path(__file__).with_name("vr.html")
_FRAME = 1 / 30  # s between two images


@dataclass(frozen=True)
class Controllers(Strict):
    """One message from the page, by the operator's hands. A controller that is not tracked is left out."""

    left: VrController | None = None
    right: VrController | None = None


@dataclass
class VrRoutes:
    """Serves one headset at a time. Its controllers lead teleoperation, and its buttons record episodes."""

    _teleop: TeleopRoutes
    _sensors: SensorRoutes
    _datasets: DatasetRoutes
    _camera: str
    _token: str | None
    _operator: web.WebSocketResponse | None = None
    _button_task: asyncio.Task[None] | None = None
    _notice: str = ""

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/", self._page), web.get("/status", self._status), web.get("/socket", self._socket)]

    def _admit(self, request: web.Request) -> None:
        admit(request.headers, request.query.get("token", ""), self._token)

    async def _page(self, request: web.Request) -> web.Response:
        self._admit(request)
        return web.Response(body=_PAGE.read_bytes(), content_type="text/html", charset="utf-8")

    async def _status(self, request: web.Request) -> web.Response:
        """The line of status, for a page that is not in VR and so has no socket."""
        self._admit(request)
        return web.json_response({"taken": self._operator is not None, "text": self._summary()})

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        self._admit(request)
        if self._operator is not None:
            raise Refused(409, "Taken", "another headset is connected")
        self._operator = socket = web.WebSocketResponse(heartbeat=4, max_msg_size=4096, compress=False)
        pressed: set[str] = set()
        try:
            await socket.prepare(request)
            showing = asyncio.create_task(self._show(socket))
            async for message in socket:
                with contextlib.suppress(ValueError, RecursionError, Invalid):  # a bad one counts as lost tracking
                    if message.type is WSMsgType.TEXT:
                        pressed = self._hear(parse(Controllers, json.loads(message.data)), pressed)
            showing.cancel()
        finally:
            self._operator = None
            self._teleop.hear({})
        return socket

    def _hear(self, controllers: Controllers, before: set[str]) -> set[str]:
        hands = {"left": controllers.left, "right": controllers.right}
        tracked = {side: hand for side, hand in hands.items() if hand and any(hand.orientation)}
        self._teleop.hear(tracked)
        pressed = {
            name
            for side, hand in tracked.items()
            for name, down in zip("AB" if side == "right" else "XY", hand.buttons, strict=True)
            if down
        }
        if (fresh := pressed - before) and (self._button_task is None or self._button_task.done()):
            self._button_task = asyncio.create_task(self._press(min(fresh)))
        return pressed

    async def _press(self, button: str) -> None:
        leader = self._teleop.leader
        self._notice = ""
        try:
            if button == "A":
                await self._datasets.start((leader.record if leader else None) or RecordStart(repo_id="vr"))
            elif button in "BX":
                await self._datasets.stop(RecordStop(save=button == "B"))
        except Refused as refused:
            self._notice = str(refused)

    async def _show(self, socket: web.WebSocketResponse) -> None:
        with contextlib.suppress(ConnectionError):
            while not socket.closed:
                due = asyncio.get_running_loop().time() + _FRAME
                try:
                    await socket.send_bytes((await self._sensors.draw(self._camera, Size(width=640)))[0])
                except Refused as refused:
                    self._notice = str(refused)
                await socket.send_str(self._notice or self._summary())
                await asyncio.sleep(due - asyncio.get_running_loop().time())

    def _summary(self) -> str:
        teleop = self._teleop.status
        episode = self._datasets.status
        if not (teleop["running"] and teleop["source"] == "vr"):
            return "teleoperation is off: start it in the viewer, or over the API, with the source vr"
        modes = ", ".join(f"{role} {mode}" for role, mode in teleop["followers"].items())
        if episode["recording"] and self._button_task and not self._button_task.done():
            return f"{modes} | saving, with {episode['backlog']} frames to draw"
        if episode["recording"]:
            return f"{modes} | recording episode {episode['episode_index']}: B saves, X discards"
        if episode["unsaved"]:
            return f"{modes} | episode {episode['episode_index']} has ended: B saves, X discards"
        saved = f"saved episode {episode['episode_index']}; " if episode["saved"] else ""
        return f"{modes} | {saved}A records"

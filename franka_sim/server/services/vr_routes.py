"""The WebXR page, and its socket: controllers come in, and a camera and a line of status go out."""

import asyncio
import contextlib
import json
from dataclasses import dataclass
from pathlib import Path

from aiohttp import WSMsgType, web

from franka_sim._util.schema import Invalid, Strict, parse
from franka_sim.api.access import admit, with_token
from franka_sim.api.errors import Refused
from franka_sim.api.requests import RecordStart, RecordStop, Size
from franka_sim.server.ipc.messages.teleop import VrController
from franka_sim.server.services.dataset_routes import DatasetRoutes
from franka_sim.server.services.http import page_file, reachable
from franka_sim.server.services.sensor_routes import SensorRoutes
from franka_sim.server.services.teleop_routes import TeleopRoutes

_PAGE = Path(__file__).with_name("vr.html")
_REFUSED_PAGE = _PAGE.with_name("vr_refused.html")
_POLICY = "frame-ancestors 'none'"
_FRAME = 1 / 30  # s between two images
_BUTTON_REFUSALS = {
    "Recording": "an episode is open: B saves, X discards",
    "NotRecording": "no episode is open: A records",
}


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
    _console: str | None
    """The browser viewer's host:port."""
    _operator: web.WebSocketResponse | None = None
    _button_task: asyncio.Task[None] | None = None
    _pressed: str = ""
    """The button that `_button_task` acts on."""
    _notice: str = ""

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/", self._page), web.get("/status", self._status), web.get("/socket", self._socket)]

    def _admit(self, request: web.Request) -> None:
        try:
            admit(request.headers, request.query.get("token", ""), self._token)
        except Refused as refused:  # whose advice is for the control API
            raise Refused(refused.status, refused.code, "use the VR link that the server has printed") from None

    async def _page(self, request: web.Request) -> web.Response:
        try:
            self._admit(request)
        except Refused as refused:
            return page_file(_REFUSED_PAGE, _POLICY, refused.status)
        return page_file(_PAGE, _POLICY)

    async def _status(self, request: web.Request) -> web.Response:
        """The line of status, for a page that is not in VR and so has no socket."""
        self._admit(request)
        console = self._console and with_token(f"http://{reachable(self._console, request)}", self._token)
        return web.json_response({"taken": self._operator is not None, "text": self._summary(), "console": console})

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
            self._pressed = min(fresh)
            self._button_task = asyncio.create_task(self._press(self._pressed))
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
            self._notice = _BUTTON_REFUSALS.get(refused.code) or str(refused).removeprefix(f"{refused.field}: ")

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
            if self._console:
                return 'teleoperation is off: in the console, choose the leader "A VR headset" and start it'
            return "teleoperation is off: start it over the control API with the source vr, or add --web for a console"
        modes = ", ".join(f"{role} {mode}" for role, mode in teleop["followers"].items())
        if self._button_task and not self._button_task.done() and self._pressed in "ABX":
            saving = f"saving, with {episode['backlog']} frames to draw"
            return f"{modes} | " + {"A": "starting an episode", "B": saving, "X": "discarding"}[self._pressed]
        if episode["recording"]:
            return f"{modes} | recording episode {episode['episode_index']}: B saves, X discards"
        if episode["unsaved"]:
            return f"{modes} | episode {episode['episode_index']} has ended: B saves, X discards"
        saved = f"saved episode {episode['episode_index']}; " if episode["saved"] else ""
        return f"{modes} | {saved}A records"

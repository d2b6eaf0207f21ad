"""The WebXR page, and its socket: controllers come in, and a camera and a line of status go out."""

import asyncio
import contextlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from aiohttp import WSMsgType, web
from annotated_types import Interval

from franka_sim._util.schema import Invalid, Strict, Triple, parse
from franka_sim.api.access import admit
from franka_sim.api.requests import RecordStart
from franka_sim.ipc.channel import Refused
from franka_sim.services.dataset_routes import DatasetRoutes
from franka_sim.services.sensor_routes import SensorRoutes
from franka_sim.services.teleop_routes import TeleopRoutes

_PAGE = Path(__file__).with_name("vr.html")
_FRAME = 1 / 30
_Unit = Annotated[float, Interval(ge=-1.001, le=1.001)]


@dataclass(frozen=True)
class Controller(Strict):
    position: Triple
    orientation: tuple[_Unit, _Unit, _Unit, _Unit]
    squeeze: bool
    trigger: bool
    stick: tuple[_Unit, _Unit]
    buttons: tuple[bool, bool]


@dataclass(frozen=True)
class Controllers(Strict):
    """One that is not tracked is left out."""

    left: Controller | None = None
    right: Controller | None = None


class VrRoutes:
    def __init__(
        self, teleop: TeleopRoutes, sensors: SensorRoutes, datasets: DatasetRoutes, camera: str, token: str | None
    ) -> None:
        self._teleop, self._sensors, self._datasets, self._camera, self._token = (
            teleop,
            sensors,
            datasets,
            camera,
            token,
        )
        self._operator: web.WebSocketResponse | None = None
        self._errand: asyncio.Task[None] | None = None
        self._notice = ""

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/", self._page), web.get("/socket", self._socket)]

    def _admit(self, request: web.Request) -> None:
        headers = request.headers
        admit(headers.get("Host", ""), headers.get("Origin"), request.query.get("token", ""), self._token, "https")

    async def _page(self, request: web.Request) -> web.Response:
        self._admit(request)
        return web.Response(body=_PAGE.read_bytes(), content_type="text/html", charset="utf-8")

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
                        pressed = self._hear(asdict(parse(Controllers, json.loads(message.data))), pressed)
            showing.cancel()
        finally:
            self._operator = None
            self._teleop.hear(None)
        return socket

    def _hear(self, controllers: dict[str, Any], before: set[str]) -> set[str]:
        tracked = {side: hand for side, hand in controllers.items() if hand and any(hand["orientation"])}
        self._teleop.hear(tracked)
        pressed = {
            name
            for side, hand in tracked.items()
            for name, down in zip("AB" if side == "right" else "XY", hand["buttons"], strict=True)
            if down
        }
        if (fresh := pressed - before) and (self._errand is None or self._errand.done()):
            self._errand = asyncio.create_task(self._press(min(fresh)))
        return pressed

    async def _press(self, button: str) -> None:
        leader, self._notice = self._teleop.leader or {}, ""
        try:
            if button == "A":
                await self._datasets.start(leader.get("record") or asdict(RecordStart(repo_id="vr")))
            elif button in "BX":
                await self._datasets.stop(save=button == "B")
        except Refused as refused:
            self._notice = str(refused)

    async def _show(self, socket: web.WebSocketResponse) -> None:
        with contextlib.suppress(ConnectionError):
            while not socket.closed:
                due = asyncio.get_running_loop().time() + _FRAME
                try:
                    await socket.send_bytes(
                        (await self._sensors.ask("frame", {"name": self._camera, "width": 640, "height": 480}))[0]
                    )
                except Refused as refused:
                    self._notice = str(refused)
                await socket.send_str(self._notice or self._summary())
                await asyncio.sleep(due - asyncio.get_running_loop().time())

    def _summary(self) -> str:
        teleop, episode = self._teleop.status, self._datasets.status
        if not (teleop["running"] and teleop["source"] == "vr"):
            return "teleoperation is off: POST /teleop/sim/start with the source vr"
        modes = ", ".join(f"{role} {mode}" for role, mode in teleop["followers"].items())
        if episode["recording"] and self._errand and not self._errand.done():
            return f"{modes} | saving, with {episode['backlog']} frames to draw"
        if episode["recording"]:
            return f"{modes} | recording episode {episode['episode_index']}: B saves, X discards"
        if episode["unsaved"]:
            return f"{modes} | episode {episode['episode_index']} has ended: B saves, X discards"
        saved = f"saved episode {episode['episode_index']}; " if episode["saved"] else ""
        return f"{modes} | {saved}A records"

"""Desk's WebSockets for the Pilot's buttons and the joint angles, and our own route that presses those buttons."""

import asyncio
import contextlib
import time

from aiohttp import web

from franka_sim.api.errors import Refused
from franka_sim.server.ipc.messages.desk import Simulate
from franka_sim.server.services.desk.state import DeskState
from franka_sim.server.services.http import read_json

BUTTONS = ("circle", "cross", "check", "up", "down", "left", "right")


def pilot_routes(desk: DeskState) -> list[web.RouteDef]:
    listeners: set[web.WebSocketResponse] = set()

    async def buttons(request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(max_msg_size=4096)
        await socket.prepare(request)
        listeners.add(socket)
        try:
            async for _ in socket:
                pass
        finally:
            listeners.discard(socket)
        return socket

    async def joint_angles(request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(max_msg_size=4096)
        await socket.prepare(request)
        with contextlib.suppress(ConnectionError):
            while not socket.closed:
                await socket.send_json({"jointAngles": (await desk.status()).q})
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(socket.receive(), 0.1)
        return socket

    async def simulate(request: web.Request) -> None:
        body = await read_json(request)
        pressed = body.pop("buttons", {})
        if not isinstance(pressed, dict) or not all(
            key in BUTTONS and isinstance(on, bool) for key, on in pressed.items()
        ):
            raise Refused(400, "BadRequest", f"buttons must map some of {', '.join(BUTTONS)} to true or false")
        await desk.server.call(Simulate(desk.role, body))
        if pressed.get("circle") and desk.token.is_forced(time.monotonic()):
            await desk.release()
        for socket in list(listeners) if pressed else ():
            with contextlib.suppress(ConnectionError):
                await socket.send_json(pressed)

    return [
        desk.route("GET", "/desk/api/navigation/events", buttons),
        desk.route("GET", "/desk/api/robot/configuration", joint_angles),
        desk.route("POST", "/sim/desk", simulate),
    ]

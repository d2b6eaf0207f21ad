"""Desk's routes for its software and its logs. No client reads their fields, so the contents are the emulator's own."""

import importlib.metadata
import json

from aiohttp import web

from franka_sim.api import requests
from franka_sim.server.ipc.messages.control import route_call
from franka_sim.server.services.desk.state import DeskState

_PACKAGE = "franka-rig-sim"


def system_routes(desk: DeskState) -> list[web.RouteDef]:
    async def events(_: web.Request) -> web.Response:
        """A line of JSON for each of this robot's events."""
        kept = await desk.server.call(route_call(requests.EVENTS, requests.EVENTS.request()))
        own = (event for event in kept["events"] if event["role"] in (desk.role, None))
        return web.Response(text="".join(f"{json.dumps(event)}\n" for event in own))

    async def cyclic(_: web.Request) -> web.Response:
        """One line of JSON: the robot as it is now."""
        state = await desk.server.call(route_call(requests.STATE, requests.Empty()))
        return web.Response(text=json.dumps({"time": state["time"], **state["robots"][desk.role]}) + "\n")

    view, route = desk.view, desk.route
    return [
        view("/api/system/software", lambda _: {"name": _PACKAGE, "version": importlib.metadata.version(_PACKAGE)}),
        view("/api/system/software/update", lambda _: {"status": "None"}),
        view("/api/system/sse", lambda status: {"status": "Started", "operatingMode": {"status": status.mode}}),
        route("GET", "/api/system/log", events),
        route("GET", "/api/system/log/public/events", events),
        route("GET", "/api/system/log/public/cyclic", cyclic),
        *(
            desk.unsupported(f"/api/system/software/update:{step}", "software updates")
            for step in ("prepare-online", "prepare-offline", "apply")
        ),
    ]

"""Desk's page, and the few routes that only it needs. For all else it uses the routes of Desk's clients.

GET /sim/desk and /sim/desk/about serve only that page, and may change.
"""

import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path

from aiohttp import web

from franka_sim.api import requests
from franka_sim.server.ipc.messages.control import route_call
from franka_sim.server.ipc.messages.desk import SetEndEffector, SetToolPower
from franka_sim.server.ipc.messages.view import GetOverview
from franka_sim.server.services.desk.access import Token
from franka_sim.server.services.desk.state import DeskState
from franka_sim.server.services.http import compact_json, page_file, reachable, read_json

_PAGE = Path(__file__).with_name("page")
_FILES = {f"/page/{path.name}": path for path in _PAGE.iterdir()} | {"/": _PAGE / "index.html"}
_POLICY = "default-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'"


def page_routes(desk: DeskState, is_base: bool, desks: Mapping[str, str], console: str | None) -> list[web.RouteDef]:
    """The page links to `desks`, by role, and to `console`. Each is a host:port."""

    async def file(request: web.Request) -> web.Response:
        return page_file(_FILES[request.path], _POLICY)

    async def home(_: web.Request) -> web.Response:
        raise web.HTTPFound("/")

    async def about(request: web.Request) -> web.Response:
        """What the page shows before the login."""
        others = {role: f"https://{reachable(at, request)}/" for role, at in desks.items() if role != desk.role}
        return compact_json(
            {
                "role": desk.role,
                "kind": "base" if is_base else "panda" if desk.is_panda else "arm",
                "desks": others,
                "console": console and f"http://{reachable(console, request)}/",
            }
        )

    async def view(_: web.Request) -> object:
        """All that the page shows after it, in one answer."""
        robot = (await desk.server.call(GetOverview())).robots[desk.role]
        health = await desk.server.call(route_call(requests.HEALTH, requests.Empty()))
        status = await desk.status()
        return dataclasses.asdict(status) | {
            "robot": {"mode": robot.mode, "moving": bool(robot.motion), "has_tool": robot.width is not None},
            "paused": health["paused"],
            "holder": _public(desk.token.active),
            "waiting": _public(desk.token.waiting),
            "force_left": desk.token.force_left(time.monotonic()),
            "fci_ends_with_token": desk.fci_ends_with_token,
        }

    async def configure(request: web.Request) -> None:
        await desk.server.call(SetEndEffector(desk.role, await read_json(request)))

    routes = [
        *(web.get(path, file) for path in _FILES),
        *(web.get(path, home) for path in ("/desk", "/desk/")),  # where bookmarks of a real Desk point
        web.get("/sim/desk/about", about),
        desk.route("GET", "/sim/desk", view),
    ]
    if desk.is_panda:  # which has no /api, where other arms have these
        routes += [
            desk.route("PATCH", "/sim/desk/end-effector", configure, control=True),
            desk.command("/sim/desk/end-effector/power:on", SetToolPower(desk.role, True)),
            desk.command("/sim/desk/end-effector/power:off", SetToolPower(desk.role, False)),
        ]
    return routes


def _public(token: Token | None) -> object:
    return token and {"id": token.id, "owner": token.owner}

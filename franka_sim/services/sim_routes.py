"""The control API's routes. They check who asks and what, and then relay to the real-time process or a worker."""

import dataclasses
import functools
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from aiohttp import web

from franka_sim._util.schema import Invalid, parse
from franka_sim.api.access import admit
from franka_sim.api.requests import ROUTES
from franka_sim.ipc.channel import bad_field
from franka_sim.services.http import Call, read_json, respond

Handler = Callable[[web.Request, dict[str, Any]], Awaitable[web.StreamResponse]]
"""Takes the request, and its checked fields."""


def sim_routes(call: Call, token: str | None, handlers: Mapping[str, Handler]) -> list[web.RouteDef]:
    """The routes that have no handler go to `call`."""

    async def handle(name: str, request: web.Request) -> web.StreamResponse:
        headers = request.headers
        admit(
            headers.get("Host", ""),
            headers.get("Origin"),
            headers.get("Authorization", "").removeprefix("Bearer "),
            token,
        )
        if request.method != "POST":
            body = {key: _typed(value) for key, value in request.query.items()}
        elif request.query:
            return respond(bad_field(Invalid(min(request.query), "it goes in the JSON body, not in the query")))
        else:
            body = await read_json(request) if (await request.read()).strip() else {}
        kind = ROUTES[name].request
        try:
            fields = dataclasses.asdict(parse(kind, body)) if body or dataclasses.fields(kind) else {}
        except Invalid as invalid:
            return respond(bad_field(invalid))
        fields |= request.match_info
        return await handlers[name](request, fields) if name in handlers else respond(await call(name, fields))

    return [web.route(route.method, route.path, functools.partial(handle, name)) for name, route in ROUTES.items()]


def _typed(text: str) -> Any:
    try:
        return json.loads(text.lower() or "true")
    except (ValueError, RecursionError):
        return text

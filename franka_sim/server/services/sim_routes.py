"""The control API's routes. They check who asks and what, and then run a handler here or in the real-time process."""

import dataclasses
import functools
import json
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar, cast

from aiohttp import web

from franka_sim._util.schema import Invalid, parse
from franka_sim.api.access import admit
from franka_sim.api.errors import bad_field
from franka_sim.api.requests import ROUTES, Route
from franka_sim.server.ipc.async_caller import Caller
from franka_sim.server.ipc.messages.control import route_call
from franka_sim.server.services.http import read_json

_Q = TypeVar("_Q")
_A = TypeVar("_A")


@dataclasses.dataclass(frozen=True)
class LocalRoute:
    """A route that the HTTP service answers itself. `json_route` and `media_route` make one, and check its types."""

    name: str
    run: Callable[[web.Request, object], Awaitable[web.StreamResponse]]


def json_route(route: Route[_Q, _A], handler: Callable[[_Q, str], Awaitable[_A]]) -> LocalRoute:
    """A local route whose handler gets the checked request, and what stands for {role} or {name} in the path."""

    async def run(request: web.Request, checked: object) -> web.Response:
        return web.json_response(await handler(cast(_Q, checked), subject(request)))

    return LocalRoute(route.name, run)


def media_route(
    route: Route[_Q, bytes], handler: Callable[[web.Request, _Q], Awaitable[web.StreamResponse]]
) -> LocalRoute:
    return LocalRoute(route.name, lambda request, checked: handler(request, cast(_Q, checked)))


def subject(request: web.Request) -> str:
    return next(iter(request.match_info.values()), "")


def sim_routes(server: Caller, token: str | None, local: Iterable[LocalRoute]) -> list[web.RouteDef]:
    """All the control API's routes. Each that is not among the `local` ones goes to the real-time process."""
    handlers = {each.name: each.run for each in local}

    async def handle(route: Route[_Q, _A], request: web.Request) -> web.StreamResponse:
        admit(request.headers, request.headers.get("Authorization", "").removeprefix("Bearer "), token)
        try:
            checked = await _checked(route.request, request)
        except Invalid as invalid:
            raise bad_field(invalid) from None
        if route.name in handlers:
            return await handlers[route.name](request, checked)
        return web.json_response(await server.call(route_call(route, checked, subject(request))))

    return [web.route(route.method, route.path, functools.partial(handle, route)) for route in ROUTES.values()]


async def _checked(kind: type[_Q], request: web.Request) -> _Q:
    if request.method != "POST":
        body = {key: _typed(value) for key, value in request.query.items()}
    elif request.query:
        raise Invalid(min(request.query), "it goes in the JSON body, not in the query")
    else:
        body = await read_json(request) if (await request.read()).strip() else {}
    has_fields = dataclasses.is_dataclass(kind) and dataclasses.fields(kind)
    return parse(kind, body) if body or has_fields else kind()  # `parse` loads pydantic


def _typed(text: str) -> object:
    try:
        return json.loads(text.lower() or "true")
    except (ValueError, RecursionError):
        return text

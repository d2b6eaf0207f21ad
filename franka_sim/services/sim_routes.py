"""The control API's routes. They check who asks and what, and the real-time process does the rest."""

import dataclasses
import functools
import hmac
import ipaddress

from aiohttp import web

from franka_sim._schema import Invalid, parse
from franka_sim.services.http import Call, read_json, respond
from franka_sim.wire.channel import Refused, bad_field
from franka_sim.wire.sim_requests import ROUTES


def sim_routes(call: Call, token: str | None) -> list[web.RouteDef]:
    async def handle(name: str, request: web.Request) -> web.Response:
        _admit(request, token)
        if request.method != "POST":
            body = {key: _number(value) for key, value in request.query.items()}
        elif request.query:
            return respond(bad_field(Invalid(min(request.query), "it goes in the JSON body, not in the query")))
        else:
            body = await read_json(request) if (await request.read()).strip() else {}
        try:
            checked = parse(ROUTES[name].request, body) if body or dataclasses.fields(ROUTES[name].request) else None
        except Invalid as invalid:
            return respond(bad_field(invalid))
        return respond(await call(name, (dataclasses.asdict(checked) if checked else {}) | dict(request.match_info)))

    return [web.route(route.method, route.path, functools.partial(handle, name)) for name, route in ROUTES.items()]


def _number(text: str) -> int | str:
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 20 else text


def _admit(request: web.Request, token: str | None) -> None:
    """Origin keeps other sites' pages out. Host keeps out one whose name has been pointed at this machine."""
    host = request.headers.get("Host", "")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise Refused(403, "Forbidden", "Origin: a page from another origin may not use this API")
    if token:
        given = request.headers.get("Authorization", "").encode(errors="surrogateescape")
        if not hmac.compare_digest(given, f"Bearer {token}".encode()):
            raise Refused(401, "Unauthorized", "Authorization: send `Bearer TOKEN`, with the server's --api-token")
    elif not _is_loopback(host.rpartition(":")[0] or host):
        raise Refused(403, "Forbidden", "Host: use localhost or a 127.x.x.x address, or start with --api-token")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"

"""The spine's HTTP routes. The drive behind them decides every answer."""

import json
import socket
import ssl
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from aiohttp import web

from franka_sim.wire.channel import Answer, refusal

PREFIX = "/spine/api/"
ROUTES = {
    "state": "GET",
    "position-mm": "GET",
    "parameters": "GET",
    "spine:switch-on": "POST",
    "spine:switch-off": "POST",
    "spine:fault-reset": "POST",
    "motion-mm:start": "POST",
    "motion:quick-stop": "POST",
    "motion:halt": "POST",
}
MOST_BODY = 1024

Call = Callable[[str, Any], Awaitable[Answer]]


async def serve_spine(call: Call, listeners: Sequence[socket.socket], tls: ssl.SSLContext | None) -> web.AppRunner:
    async def handle(request: web.Request) -> web.Response:
        answer = await _answer(call, request)
        return web.json_response(answer.body, status=answer.status)

    app = web.Application(client_max_size=MOST_BODY)
    app.router.add_route("*", "/{path:.*}", handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
    await runner.setup()
    for listener in listeners:
        await web.SockSite(runner, listener, ssl_context=tls).start()
    return runner


async def _answer(call: Call, request: web.Request) -> Answer:
    route = request.path.removeprefix(PREFIX)
    if route not in ROUTES:
        return refusal(404, "NotFound", f"the routes under {PREFIX} are {', '.join(ROUTES)}")
    if request.method != ROUTES[route]:
        return refusal(405, "MethodNotAllowed", f"{route} takes {ROUTES[route]}")
    body = None
    if route == "motion-mm:start":
        try:
            body = json.loads(await request.read())
        except web.HTTPRequestEntityTooLarge:
            return refusal(413, "TooLarge", f"the body may have {MOST_BODY} bytes at most")
        except (ValueError, RecursionError) as error:
            return refusal(400, "BadRequest", f"the body is not JSON: {error}")
        if not isinstance(body, dict) or any(isinstance(value, dict | list) for value in body.values()):
            return refusal(400, "BadRequest", "the body must be a flat JSON object")
    return await call(route, body)

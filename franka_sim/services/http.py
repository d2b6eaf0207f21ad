"""What the HTTP devices share: JSON in and out, and one way to refuse."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from franka_sim.ipc.channel import Answer, Refused, refusal

MOST_BODY = 4096
MOST_NESTING = 8

Call = Callable[[str, Any], Awaitable[Answer]]
"""Asks a device in the real-time process: a route and a body."""


def respond(answer: Answer) -> web.Response:
    return web.json_response(answer.body, status=answer.status)


def _nested(value: Any, levels: int) -> bool:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(levels == 0 or _nested(child, levels - 1) for child in children)


async def read_json(request: web.Request, kind: type = dict) -> Any:
    try:
        body = json.loads(await request.read())
    except (ValueError, RecursionError) as error:
        raise Refused(400, "BadRequest", f"the body is not JSON: {error}") from None
    if not isinstance(body, kind) or _nested(body, MOST_NESTING):
        wanted = f"an object, at most {MOST_NESTING} levels deep" if kind is dict else "a string"
        raise Refused(400, "BadRequest", f"the body must be JSON for {wanted}")
    return body


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refused as refused:
        return respond(refusal(refused.status, refused.code, str(refused), refused.field))
    except web.HTTPClientError as error:
        message = {
            404: f"{request.path} is not served here",
            405: f"{request.path} takes {error.headers.get('Allow')}",
            413: f"the body may have {MOST_BODY} bytes at most",
        }.get(error.status, error.reason)
        return respond(refusal(error.status, error.reason.replace(" ", ""), message))

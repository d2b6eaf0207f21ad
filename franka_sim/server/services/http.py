"""What all HTTP routes share: JSON in, and one way to refuse, and the files and links of pages."""

import json
from pathlib import Path
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from franka_sim.api.errors import BadValue, CallError, NoSuchPart, Refused, WrongState

MOST_BODY = 4096  # bytes
MOST_NESTING = 8
_DEVICE_STATUSES: dict[type[CallError], int] = {BadValue: 400, NoSuchPart: 404, WrongState: 424}
_FILE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_T = TypeVar("_T")


def status_of(error: CallError) -> int:
    return error.status if isinstance(error, Refused) else _DEVICE_STATUSES[type(error)]


def compact_json(body: object, status: int = 200) -> web.Response:
    """JSON without spaces, as the robot writes it, since scripts search it for text such as `"code":"Timeout"`."""
    return web.json_response(text=json.dumps(body, separators=(",", ":")), status=status)


def page_file(path: Path, policy: str, status: int = 200) -> web.Response:
    """A file of one of our pages, under that Content-Security-Policy."""
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return web.Response(
        body=path.read_bytes(), status=status, headers=headers, content_type=_FILE_TYPES[path.suffix], charset="utf-8"
    )


def reachable(address: str, request: web.Request) -> str:
    """One of our host:port pairs, for a link. In place of 0.0.0.0 it has the host by which the visitor has come."""
    host, _, port = address.partition(":")
    return f"{request.host.partition(':')[0]}:{port}" if host == "0.0.0.0" else address


def _refusal(error: CallError) -> web.Response:
    field = {"field": error.field} if isinstance(error, Refused) and error.field else {}
    body = {"code": error.code, "message": str(error), "details": [error.code], **field}
    return compact_json(body, status_of(error))


async def read_json(request: web.Request) -> dict[str, object]:
    return await read_json_as(request, dict, f"an object, at most {MOST_NESTING} levels deep")


async def read_json_as(request: web.Request, kind: type[_T], wanted: str) -> _T:
    """The body, which must be of that kind. `wanted` names the kind in a refusal."""
    try:
        body = json.loads(await request.read())
    except (ValueError, RecursionError) as error:
        raise Refused(400, "BadRequest", f"the body is not JSON: {error}") from None
    if not isinstance(body, kind) or _nested(body, MOST_NESTING):
        raise Refused(400, "BadRequest", f"the body must be JSON for {wanted}")
    return body


def _nested(value: object, levels: int) -> bool:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(levels == 0 or _nested(child, levels - 1) for child in children)


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except CallError as error:
        return _refusal(error)
    except web.HTTPClientError as error:
        message = {
            404: f"{request.path} is not served here",
            405: f"{request.path} takes {error.headers.get('Allow')}",
            413: f"the body may have {MOST_BODY} bytes at most",
        }.get(error.status, error.reason)
        return _refusal(Refused(error.status, error.reason.replace(" ", ""), message))

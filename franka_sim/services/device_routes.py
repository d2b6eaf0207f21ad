"""The routes of the spine and the battery, which need no login. The devices behind them decide every answer."""

import functools
from collections.abc import Mapping

from aiohttp import web

from franka_sim.services.http import Call, read_json, respond

ROUTES = {
    **dict.fromkeys(("state", "position-mm", "parameters"), "GET"),
    **dict.fromkeys(("spine:switch-on", "spine:switch-off", "spine:fault-reset"), "POST"),
    **dict.fromkeys(("motion-mm:start", "motion:quick-stop", "motion:halt"), "POST"),
}
_BATTERY = {
    **dict.fromkeys(("system-states", "is-charging", "mobile-charging-system-status", "system-info"), "GET"),
    **dict.fromkeys(("wireless-charging:try-start", "wireless-charging:stop"), "POST"),
}


def spine_routes(call: Call) -> list[web.RouteDef]:
    return _relayed(call, "/spine/api/", ROUTES, "")


def battery_routes(call: Call) -> list[web.RouteDef]:
    return _relayed(call, "/battery/api/", _BATTERY, "battery/")


def _relayed(call: Call, path: str, routes: Mapping[str, str], prefix: str) -> list[web.RouteDef]:
    async def handle(route: str, request: web.Request) -> web.Response:
        return respond(await call(prefix + route, await read_json(request) if route == "motion-mm:start" else None))

    return [web.route(method, path + route, functools.partial(handle, route)) for route, method in routes.items()]

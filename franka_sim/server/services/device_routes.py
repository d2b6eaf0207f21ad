"""The routes of the spine and of the base's battery, which need no login."""

import functools

from aiohttp import web

from franka_sim.api.devices import SpineCommand
from franka_sim.api.errors import DeviceError, NoSuchPart
from franka_sim.server.ipc.async_caller import Caller
from franka_sim.server.ipc.messages import spine
from franka_sim.server.ipc.messages.desk import GetBattery, SetCharging
from franka_sim.server.ipc.messages.view import Warn
from franka_sim.server.services.http import compact_json, read_json, status_of

_MOVE, _HALT = "motion-mm:start", "motion:halt"
_COMMANDS = {
    "spine:switch-on": SpineCommand.SWITCH_ON,
    "spine:switch-off": SpineCommand.SWITCH_OFF,
    "spine:fault-reset": SpineCommand.FAULT_RESET,
    "motion:quick-stop": SpineCommand.QUICK_STOP,
}
ROUTES = dict.fromkeys(("state", "position-mm", "parameters"), "GET") | dict.fromkeys((*_COMMANDS, _MOVE), "POST")
_BATTERY = {
    **dict.fromkeys(("system-states", "is-charging", "mobile-charging-system-status", "system-info"), "GET"),
    **dict.fromkeys(("wireless-charging:try-start", "wireless-charging:stop"), "POST"),
}
_THERMOMETERS = ("heatsink", "coil_mobile", "hf1_terminal", "batt_pos_terminal")
_VERSIONS = [f"sw_version_mobile_{part}" for part in ("major", "minor", "revision")]


def spine_routes(server: Caller) -> list[web.RouteDef]:
    async def answer(route: str, request: web.Request) -> object:
        if route == _HALT:  # franka_ros2 posts it up to 3.5.2
            raise NoSuchPart("the spine has no halt, and a move goes on; POST motion:quick-stop")
        if route in _COMMANDS:
            return await server.call(spine.CommandSpine(_COMMANDS[route], route))
        if route == _MOVE:
            move = await read_json(request)
            return await server.call(spine.MoveSpine(move, f"{route} {move}" if move else route))
        if route == "position-mm":
            return {"position": await server.call(spine.GetSpinePosition())}
        if route == "parameters":
            lower, upper = await server.call(spine.GetSpineLimits())
            return {"user_limits": {"lower_limit_in_mm": lower, "upper_limit_in_mm": upper}}
        return await server.call(spine.GetSpineState())

    async def handle(route: str, request: web.Request) -> web.Response:
        try:
            return compact_json(await answer(route, request))
        except DeviceError as error:
            await server.call(Warn(f"spine: {route} refused with {status_of(error)}: {error}"))
            raise

    routes = ROUTES | {_HALT: "POST"}
    return [web.route(verb, f"/spine/api/{route}", functools.partial(handle, route)) for route, verb in routes.items()]


def battery_routes(server: Caller, role: str) -> list[web.RouteDef]:
    """The battery's API. Its temperatures are fixed, and its serial and version numbers are zero."""

    async def handle(route: str, request: web.Request) -> web.Response:
        if request.method == "POST":
            await server.call(SetCharging(role, route == "wireless-charging:try-start"))
            return compact_json({})
        battery = await server.call(GetBattery(role))
        answers = {
            "system-states": {
                "battery_level_rsoc": round(battery.level),
                "mob_charging_unit_errors": [],
                "wireless_charging_active": battery.charging,
                "wired_charging_active": False,
                "temperatures": dict.fromkeys(_THERMOMETERS, battery.temperature),
            },
            "is-charging": battery.charging,
            "mobile-charging-system-status": "Charging" if battery.charging else "Idle",
            "system-info": dict.fromkeys(("serial_number_mobile", "serial_number_station", *_VERSIONS), 0),
        }
        return compact_json(answers[route])

    return [
        web.route(verb, f"/battery/api/{route}", functools.partial(handle, route)) for route, verb in _BATTERY.items()
    ]

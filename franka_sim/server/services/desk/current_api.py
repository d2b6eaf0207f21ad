"""Desk's documented API under /api, from robot system 5. system_api.py has its software and its logs.

A recovery's `cause` is our own field.
"""

import asyncio
import time

from aiohttp import web

from franka_sim.api.answers import SAFE_INPUTS
from franka_sim.api.devices import DeskStatus
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.messages import desk as messages
from franka_sim.server.services.desk.state import DeskState
from franka_sim.server.services.http import read_json


def current_routes(desk: DeskState) -> list[web.RouteDef]:
    async def take(request: web.Request) -> object:
        body = await read_json(request)
        owner, timeout = body.get("owner"), body.get("timeout", float("inf"))
        if not isinstance(owner, str) or not isinstance(timeout, int | float) or not timeout >= 0:
            raise Refused(400, "BadRequest", "owner must be a string, and timeout a number of seconds")
        began = time.monotonic()
        token = desk.token.request(owner, False, began)
        while desk.token.waiting is token:
            if time.monotonic() - began >= timeout or request.transport is None:
                desk.token.waiting = None
                raise Refused(424, "Timeout", "another user holds the control token")
            await asyncio.sleep(0.02)
        if desk.token.active is not token:
            raise Refused(424, "RequestOverride", "another user has asked for the control token since")
        return {"token": token.secret, "tokenId": token.id}

    async def change_mode(request: web.Request) -> None:
        await desk.server.call(messages.SetMode(desk.role, (await read_json(request)).get("desiredOperatingMode")))

    async def require_recovery(request: web.Request) -> None:
        """Refuses unless a recovery of the named type is pending. Without a type, any will do."""
        body = await read_json(request) if await request.read() else {}
        stop = (await desk.status()).safety["stop"]
        if not stop or body.get("type", stop["type"]) != stop["type"]:
            raise Refused(424, "NoSuchRecovery", f"no {body.get('type', 'safety')} recovery is pending")

    async def start_recovery(request: web.Request) -> None:
        await require_recovery(request)
        await desk.server.call(messages.StartRecovery(desk.role))

    async def confirm(request: web.Request) -> None:
        await require_recovery(request)
        await desk.server.call(messages.ConfirmSafetyError(desk.role))

    async def configure(request: web.Request) -> None:
        body = await read_json(request)
        section = body.pop("endEffectorConfiguration", None)
        if body or not isinstance(section, dict) or not isinstance(section.get("endEffector"), dict):
            raise Refused(400, "BadRequest", "the emulator can configure endEffectorConfiguration.endEffector only")
        if desk.token.active and "X-Control-Token" in request.headers:
            desk.token.check(request.headers["X-Control-Token"])
        await desk.server.call(messages.SetEndEffector(desk.role, section["endEffector"]))

    async def mount(request: web.Request) -> None:
        await desk.server.call(messages.SetMounting(desk.role, await read_json(request)))

    def system(status: DeskStatus) -> object:
        serial = f"sim-{desk.role}"
        return {"status": "Started", "operatingMode": {"status": status.mode}, "controlSerialNumber": serial}

    def self_tests(status: DeskStatus) -> object:
        return {"status": status.self_test, "remaining": status.self_test_remaining}

    def recovery(status: DeskStatus) -> object:  # franky looks under "recovery", and aiofranka at the top
        if not (stop := status.safety["stop"]):
            return {}
        pending: dict[str, object] = {"type": stop["type"], "cause": stop["cause"]}
        if stop["type"] == "SafetyError":
            pending["safetyErrors"] = ["SimulatedSafetyError"]
        elif stop["type"] == "SafeInputUnacknowledged":
            pending["safeInputs"] = [name for name in SAFE_INPUTS if f"input {name}" in stop["cause"]]
        return {"recovery": pending, **pending}

    def holder(_: DeskStatus) -> object:
        token = desk.token.active
        return {"owner": token and token.owner, "tokenId": token and token.id}

    view, command, route = desk.view, desk.command, desk.route
    return [
        view("/api/system", system),
        view("/api/system/control-token", holder),
        route("POST", "/api/system/control-token:take", take),
        route("POST", "/api/system/control-token:release", lambda _: desk.release(), control=True),
        view("/api/system/operating-mode", lambda status: {"status": status.mode}),
        route("POST", "/api/system/operating-mode:change", change_mode, control=True),
        route("POST", "/api/system:reboot", desk.reboot),
        view("/api/arm", lambda _: {"serialNumber": f"sim-{desk.role}"}),
        view("/api/arm/warnings", lambda _: {}),
        view("/api/arm/joints", lambda status: [{"brakeStatus": brake} for brake in status.brakes]),
        command("/api/arm/joints:unlock", messages.SetBrakes(desk.role, False)),
        command("/api/arm/joints:lock", messages.SetBrakes(desk.role, True)),
        view("/api/fci", lambda status: {"status": "Active" if status.fci else "Inactive"}),
        route("POST", "/api/fci:activate", lambda _: desk.set_fci(True), control=True),
        route("POST", "/api/fci:deactivate", lambda _: desk.set_fci(False), control=True),
        view("/api/safety/self-tests", self_tests),
        command("/api/safety/self-tests:execute", messages.RunSelfTest(desk.role, wait=True)),
        view("/api/safety/recovery", recovery),
        route("POST", "/api/safety/recovery:start", start_recovery, control=True),
        route("POST", "/api/safety/recovery:confirm", confirm),
        view("/api/configuration", lambda status: {"endEffectorConfiguration": {"endEffector": status.end_effector}}),
        route("PATCH", "/api/configuration", configure),
        view("/api/configuration/arm-mounting", lambda status: {"orientation": status.mounting}),
        route("PUT", "/api/configuration/arm-mounting", mount, control=True),
        view("/api/end-effector/power", lambda status: {"status": "On" if status.tool_powered else "Off"}),
        command("/api/end-effector/power:on", messages.SetToolPower(desk.role, True)),
        command("/api/end-effector/power:off", messages.SetToolPower(desk.role, False)),
        desk.unsupported("/api/system:shutdown", "shutdown; stop the server instead"),
        desk.unsupported("/api/arm/motion:start", "pack pose"),
        desk.unsupported("/api/arm/motion:stop", "pack pose"),
    ]


def spine_power_routes(desk: DeskState) -> list[web.RouteDef]:
    """The "power on" button of the base's Desk. Its real route is not known, so these follow the end effector's."""
    return [
        desk.view("/api/spine/power", lambda status: {"status": "On" if status.spine_powered else "Off"}),
        desk.command("/api/spine/power:on", messages.SetSpinePower(desk.role, True)),
        desk.command("/api/spine/power:off", messages.SetSpinePower(desk.role, False)),
    ]

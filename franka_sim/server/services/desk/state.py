"""One robot's Desk as both APIs see it, and the guards on their routes."""

import functools
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from aiohttp import web

from franka_sim.api.access import cookies_named
from franka_sim.api.devices import DeskStatus
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.async_caller import Caller
from franka_sim.server.ipc.dispatcher import Message
from franka_sim.server.ipc.messages.desk import GetDeskStatus, Reboot, SetFci
from franka_sim.server.services.desk.access import ControlToken, Logins
from franka_sim.server.services.http import compact_json

Action: TypeAlias = Callable[[web.Request], Awaitable[object]]
"""Returns a response, a JSON body, or None for an empty object."""


def session_cookies(request: web.Request) -> list[str]:
    return cookies_named(request.headers, "authorization")


class DeskState:
    """Holds the logins and the control token, and makes the routes that check them."""

    def __init__(self, role: str, is_panda: bool, logins: Logins, server: Caller) -> None:
        self.role, self.is_panda, self.logins, self.server = role, is_panda, logins, server
        self.token = ControlToken()
        self._fci_ends_with_token = False

    async def status(self) -> DeskStatus:
        return await self.server.call(GetDeskStatus(self.role))

    async def set_fci(self, active: bool) -> None:
        await self.server.call(SetFci(self.role, active))
        self._fci_ends_with_token = active

    async def release(self) -> None:
        """FCI ends with the token that activated it. A robot that started ready stays so."""
        self.token.pass_on()
        if self._fci_ends_with_token:
            await self.set_fci(False)

    async def reboot(self, _: web.Request) -> None:
        self.token = ControlToken()
        await self.server.call(Reboot(self.role))

    def route(self, method: str, path: str, action: Action, control: bool = False) -> web.RouteDef:
        """A route for a logged-in user; with `control`, only for the holder of the token."""

        async def handle(request: web.Request) -> web.StreamResponse:
            self.logins.check(request.headers.get("Authorization", ""), session_cookies(request))
            if control:
                self.token.check(request.headers.get("X-Control-Token"))
            result = await action(request)
            return result if isinstance(result, web.StreamResponse) else compact_json({} if result is None else result)

        return web.route(method, path, handle)

    def view(self, path: str, show: Callable[[DeskStatus], object]) -> web.RouteDef:
        """A GET of something in the status."""

        async def action(_: web.Request) -> object:
            return show(await self.status())

        return self.route("GET", path, action)

    def command(self, path: str, message: Message[None], control: bool = True) -> web.RouteDef:
        """A POST that passes a fixed change to the robot."""

        async def action(_: web.Request) -> None:
            await self.server.call(message)

        return self.route("POST", path, action, control)

    def unsupported(self, path: str, what: str) -> web.RouteDef:
        return self.route("POST", path, functools.partial(_refuse, what))


async def _refuse(what: str, _: web.Request) -> None:
    raise Refused(501, "NotImplemented", f"the emulator has no {what}")

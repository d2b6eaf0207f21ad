"""One robot's Desk as both APIs see it, and the guards on their routes."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from aiohttp import web

from franka_sim.ipc.channel import Refused
from franka_sim.services.desk.access import ControlToken, Logins
from franka_sim.services.http import Call

Action: TypeAlias = Callable[[web.Request], Awaitable[Any]]
"""Returns a response, a JSON body, or None for an empty object."""


class DeskState:
    def __init__(self, role: str, is_panda: bool, logins: Logins, call: Call) -> None:
        self.role, self.is_panda, self.logins, self._call = role, is_panda, logins, call
        self.token = ControlToken()
        self._fci_is_the_token_s = False

    async def ask(self, route: str = "status", body: Any = None) -> Any:
        answer = await self._call(route, body)
        if answer.status != 200:
            raise Refused(
                answer.status, answer.body.get("code", "Failed"), answer.body.get("message", f"{route} failed")
            )
        return answer.body

    async def set_fci(self, active: bool) -> None:
        await self.ask("fci", active)
        self._fci_is_the_token_s = active

    async def release(self) -> None:
        """FCI ends with the token that activated it. A robot that started ready stays so."""
        self.token.pass_on()
        if self._fci_is_the_token_s:
            await self.set_fci(False)

    async def reboot(self, _: web.Request) -> None:
        self.token = ControlToken()
        await self.ask("reboot")

    def route(self, method: str, path: str, action: Action, control: bool = False) -> web.RouteDef:
        """A route for a logged-in user; with `control`, only for the holder of the token."""

        async def handle(request: web.Request) -> web.StreamResponse:
            self.logins.check(request.headers.get("Authorization", ""), request.cookies.get("authorization", ""))
            if control:
                self.token.check(request.headers.get("X-Control-Token"))
            result = await action(request)
            return (
                result
                if isinstance(result, web.StreamResponse)
                else web.json_response({} if result is None else result)
            )

        return web.route(method, path, handle)

    def view(self, path: str, show: Callable[[Any], Any]) -> web.RouteDef:
        """A GET of something in the status."""

        async def action(_: web.Request) -> Any:
            return show(await self.ask())

        return self.route("GET", path, action)

    def command(self, path: str, route: str, body: Any = None, control: bool = True) -> web.RouteDef:
        """A POST that passes a fixed change to the robot."""

        async def action(_: web.Request) -> None:
            await self.ask(route, body)

        return self.route("POST", path, action, control)

    def unsupported(self, path: str, what: str) -> web.RouteDef:
        return self.route("POST", path, functools.partial(_refuse, what))


async def _refuse(what: str, _: web.Request) -> None:
    raise Refused(501, "NotImplemented", f"the emulator has no {what}")

"""One robot's Desk as both APIs see it, and the guards on their routes."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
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
"""A route's work. It returns a response, a JSON body, or None for an empty object."""


def session_cookies(request: web.Request) -> list[str]:
    return cookies_named(request.headers, "authorization")


@dataclass
class DeskState:
    """Holds the logins and the control token, and makes the routes that check them."""

    role: str
    is_panda: bool
    logins: Logins
    server: Caller
    token: ControlToken = field(default_factory=ControlToken)
    fci_ends_with_token: bool = False

    async def status(self) -> DeskStatus:
        return await self.server.call(GetDeskStatus(self.role))

    async def set_fci(self, active: bool) -> None:
        await self.server.call(SetFci(self.role, active))
        self.fci_ends_with_token = active

    async def release(self) -> None:
        """Passes the token on. If it had activated FCI, that ends too; a robot that started with FCI on keeps it."""
        self.token.pass_on()
        if self.fci_ends_with_token:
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
        return self.route("POST", path, lambda _: self.server.call(message), control)

    def unsupported(self, path: str, what: str) -> web.RouteDef:
        async def refuse(_: web.Request) -> None:
            raise Refused(501, "NotImplemented", f"the emulator has no {what}")

        return self.route("POST", path, refuse)

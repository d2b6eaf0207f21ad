"""The control API's routes as messages to the real-time process."""

from collections.abc import Callable
from typing import TypeVar, cast

from franka_sim.api.requests import Route
from franka_sim.server.ipc.dispatcher import Handler, Message, R, Respond

Q = TypeVar("Q")


class _RouteCall(Message[R]):
    name: str
    request: object
    subject: str

    @property
    def handler_key(self) -> str:
        return self.name


def route_call(route: Route[Q, R], request: Q, subject: str = "") -> Message[R]:
    """The message for a checked request. `subject` is what stands for {role} or {name} in the route's path."""
    return _RouteCall(route.name, request, subject)


def route_handler(route: Route[Q, R], function: Callable[[Q], R]) -> Handler:
    return later_route_handler(route, lambda request, _, respond: respond(function(request)))


def later_route_handler(route: Route[Q, R], function: Callable[[Q, str, Respond[R]], None]) -> Handler:
    """A handler whose function gets the request and the subject. It may keep `respond` for a later tick."""

    def run(message: object, respond: Respond[object]) -> None:
        assert isinstance(message, _RouteCall)
        function(cast(Q, message.request), message.subject, respond)

    return Handler(route.name, run)

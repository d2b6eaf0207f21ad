"""Lets the HTTP service save a dataset's episode between the last tick and the server's end."""

import logging
from collections.abc import Callable

from franka_sim.server.ipc.dispatcher import Respond
from franka_sim.server.ipc.messages.view import AwaitStop, Finishing
from franka_sim.server.realtime.service_link import ServiceLink

log = logging.getLogger(__name__)

_NAP = 0.02  # s


class LastWork:
    """Tells the HTTP service when the server stops, and answers its calls until it has saved the open episode."""

    def __init__(self, service: ServiceLink) -> None:
        self._service = service
        self._tell: Respond[None] | None = None
        self._state: Finishing | None = None
        service.dispatcher.add([AwaitStop.handled_later_by(self._hold), Finishing.handled_by(self._note)])
        service.on_end.append(self._forget)

    def wait(self, is_hurried: Callable[[], bool]) -> None:
        """Serves the service until it is done, dead or frozen. If `is_hurried()`, only until nothing would be lost."""
        if self._tell:
            self._tell(None)
        while self._tell and not (self._state and (self._state.is_done or is_hurried())):
            if self._service.condition != "running":
                return log.error("an episode that was not saved is lost; the dataset keeps all that were")
            self._service.serve_alone(_NAP)

    def _hold(self, _: AwaitStop, respond: Respond[None]) -> None:
        self._tell = respond

    def _note(self, state: Finishing) -> None:
        self._state = state
        if state.text:
            log.info("%s", state.text)

    def _forget(self) -> None:
        self._tell = None

"""Lets the HTTP service save a dataset's episode between the last tick and the server's end."""

import logging
import time
from collections.abc import Callable

from franka_sim._util.channel import HEARTBEAT
from franka_sim.server.ipc.dispatcher import Respond
from franka_sim.server.ipc.messages.stopping import AwaitStop, Finishing
from franka_sim.server.realtime.service_link import ServiceLink

log = logging.getLogger(__name__)

_NAP = 0.02  # s


class LastWork:
    def __init__(self, service: ServiceLink) -> None:
        self._service = service
        self._tell: Respond[None] | None = None
        self._state: Finishing | None = None
        service.dispatcher.add([AwaitStop.handled_later_by(self._hold), Finishing.handled_by(self._note)])
        service.on_end.append(self._forget)

    def wait(self, is_hurried: Callable[[], bool]) -> None:
        """Serves the service until it is done, dead or frozen. In a hurry, only until nothing would be lost."""
        if self._tell:
            self._tell(None)
        service, next_check = self._service, time.monotonic() + HEARTBEAT
        while self._tell and not (self._state and (self._state.is_done or is_hurried())):
            if service.condition != "running":
                return log.error("an episode that was not saved is lost; the dataset keeps all that were")
            service.publish()
            service.serve_alone(_NAP)
            if service.alive and (now := time.monotonic()) >= next_check:
                next_check = now + HEARTBEAT
                service.check()

    def _hold(self, _: AwaitStop, respond: Respond[None]) -> None:
        self._tell = respond

    def _note(self, state: Finishing) -> None:
        self._state = state
        if state.text:
            log.info("%s", state.text)

    def _forget(self) -> None:
        self._tell = None

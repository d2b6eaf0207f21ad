"""What libfranka's hand and vacuum gripper share: one action at a time, answered when it ends."""

import logging
from abc import abstractmethod
from collections import deque
from collections.abc import Generator, Mapping
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from franka_sim._util.compiled.program import Step, when
from franka_sim._util.compiled.structs import Switch, field
from franka_sim.robot.fci.gripper import GripperStatus
from franka_sim.robot.firmware.motion import Fields, Reply
from franka_sim.robot.firmware.tool import Tool

log = logging.getLogger(__name__)

MOST_OPEN = 32
"""Commands without an answer. Our limit; a real gripper's is unknown."""

Action: TypeAlias = Generator[None, None, GripperStatus]
"""Yields once a tick, and returns the answer."""


class _Order(NamedTuple):
    command: IntEnum
    action: Action
    reply: Reply


class FciTool(Tool):
    """A gripper that takes the requests of an `FciChannel`, and runs their actions in the order of their arrival."""

    def __init__(self, role: str) -> None:
        super().__init__(role)
        self._orders: deque[_Order] = deque()
        """The first is running."""
        self._acting = Switch()

    @abstractmethod
    def state(self) -> Mapping[str, float]:
        """The fields of its datagram, but for the id."""

    @abstractmethod
    def _problem(self, command: IntEnum, fields: Fields) -> str:
        """What is wrong with the arguments, if anything."""

    @abstractmethod
    def _take(self, command: IntEnum, fields: Fields, reply: Reply) -> None:
        """Answers a valid command, or queues its action."""

    @abstractmethod
    def _release(self) -> None:
        """Stops gripping."""

    @abstractmethod
    def _actuating(self) -> Step:
        """The step that writes a tick's forces."""

    @property
    def busy(self) -> bool:
        return bool(self._orders)

    @property
    def _waiting(self) -> list[IntEnum]:
        """The commands behind the one that is running."""
        return [order.command for order in self._orders][1:]

    def request(self, command: IntEnum, fields: Fields, reply: Reply) -> None:
        problem = self._problem(command, fields) if self.powered else "Desk has switched its power off"
        if len(self._orders) >= MOST_OPEN:
            problem = f"{MOST_OPEN} commands are open; wait for each answer before you send the next"
        if problem:
            log.warning("%s: %s failed: %s", self.role, command.name, problem)
            return reply(GripperStatus.Fail)
        return self._take(command, fields, reply)

    def before_step(self) -> Step:
        return [when(field(self._acting, "on"), self._act), self._actuating()]

    def interrupt(self) -> None:
        self._abort()
        self._release()

    def _queue(self, command: IntEnum, action: Action, reply: Reply = lambda _: None) -> None:
        self._orders.append(_Order(command, action, reply))
        self._acting.on = True

    def _act(self) -> None:
        try:
            next(self._orders[0].action)
        except StopIteration as ended:
            self._end(ended.value)

    def _abort(self) -> None:
        while self._orders:
            self._end(GripperStatus.Aborted)

    def _end(self, status: GripperStatus) -> None:
        order = self._orders.popleft()
        self._acting.on = self.busy
        log.info("%s: %s ended with %s", self.role, order.command.name, status.name)
        order.reply(status)

"""What libfranka's hand and vacuum gripper share: one action at a time, answered when it ends."""

import logging
import operator
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from franka_sim._util.compiled.program import Step
from franka_sim._util.compiled.structs import field
from franka_sim._util.compiled.timer import Timer, counting_down
from franka_sim.robot.fci.gripper import GripperStatus
from franka_sim.robot.firmware.motion import Fields, Reply
from franka_sim.robot.firmware.tool import Tool

log = logging.getLogger(__name__)

MOST_OPEN = 32
"""The most commands that may be waiting for their answer. Our limit; a real gripper's is unknown."""
FOR_EVER = 2**62  # ticks

Action: TypeAlias = Generator[int, None, GripperStatus]
"""A command's work, which returns the answer. It yields the ticks for which it sleeps, unless a kernel wakes it."""


class _Order(NamedTuple):
    command: IntEnum
    action: Iterator[int]
    reply: Reply


class FciTool(Tool):
    """A gripper that takes the requests of an `FciChannel`, and runs their actions in the order of their arrival.

    Its `before_step` must include `_acting()`.
    """

    def __init__(self, role: str) -> None:
        super().__init__(role)
        self._orders: deque[_Order] = deque()
        """The commands that have no answer yet, of which the first is running."""
        self._sleep = Timer()
        self.working = field(self._sleep, "left")
        self.begin: Callable[[Callable[[], Action]], Iterator[int]] = operator.call
        """Makes a command's action. An environment that saves its state puts in one whose actions can be rewound."""

    @abstractmethod
    def state(self) -> Mapping[str, float]:
        """The fields of its state datagram, all but the id."""

    @abstractmethod
    def _problem(self, command: IntEnum, fields: Fields) -> str:
        """What is wrong with the arguments, if anything."""

    @abstractmethod
    def _take(self, command: IntEnum, fields: Fields, reply: Reply) -> None:
        """Answers a valid command, or queues its action."""

    @abstractmethod
    def _release(self) -> None:
        """Stops gripping."""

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

    def interrupt(self) -> None:
        self._abort()
        self._release()

    def _queue(self, command: IntEnum, start: Callable[[], Action], reply: Reply = lambda _: None) -> None:
        self._orders.append(_Order(command, self.begin(start), reply))
        self._sleep.left = self._sleep.left or 1

    def _acting(self) -> Step:
        """The step that resumes the running action when its sleep is over."""
        return counting_down(self._sleep, self._act)

    def _wake(self) -> None:
        """Cuts the running action's sleep short, so that `_acting` resumes it when that next runs."""
        self._sleep.left = int(self.busy)

    def _act(self) -> None:
        try:
            while self._sleep.left <= 0:
                self._sleep.left = next(self._orders[0].action)
        except StopIteration as ended:
            self._end(ended.value)

    def _abort(self) -> None:
        while self._orders:
            self._end(GripperStatus.Aborted)

    def _end(self, status: GripperStatus) -> None:
        order = self._orders.popleft()
        self._wake()
        log.info("%s: %s ended with %s", self.role, order.command.name, status.name)
        order.reply(status)

"""What libfranka's hand and vacuum gripper share: one action at a time, answered when it ends."""

import logging
from abc import abstractmethod
from collections.abc import Generator, Mapping
from enum import IntEnum
from typing import TypeAlias

from franka_sim._util.compiled.program import Step, when
from franka_sim._util.compiled.structs import Switch, field
from franka_sim.fci.gripper import GripperStatus
from franka_sim.firmware.motion import Fields, Reply
from franka_sim.firmware.tool import Tool

log = logging.getLogger(__name__)

Action: TypeAlias = Generator[None, None, GripperStatus]
"""Yields once a tick, and returns the answer."""


class FciTool(Tool):
    """A gripper that takes the requests of an `FciChannel`. A new command aborts the one that is running."""

    def __init__(self, role: str) -> None:
        super().__init__(role)
        self._action: tuple[Action, Reply, IntEnum] | None = None
        self._acting = Switch()

    @abstractmethod
    def state(self) -> Mapping[str, float]:
        """The fields of its datagram, but for the id."""

    @abstractmethod
    def _problem(self, command: IntEnum, fields: Fields) -> str:
        """What is wrong with the arguments, if anything."""

    def _declines(self, command: IntEnum) -> str:
        """Why it answers Unsuccessful and goes on as it was, if it does."""
        return ""

    @abstractmethod
    def _begin(self, command: IntEnum, fields: Fields) -> Action | None:
        """The action that carries the command out, or None for Stop."""

    @abstractmethod
    def _release(self) -> None:
        """Stops gripping. Every command starts with this."""

    @abstractmethod
    def _actuating(self) -> Step:
        """The step that writes a tick's forces."""

    @property
    def busy(self) -> bool:
        return self._action is not None

    def request(self, command: IntEnum, fields: Fields, reply: Reply) -> None:
        if problem := self._problem(command, fields) if self.powered else "Desk has switched its power off":
            log.warning("%s: %s failed: %s", self.role, command.name, problem)
            return reply(GripperStatus.Fail)
        if reason := self._declines(command):
            log.warning("%s: %s is unsuccessful: %s", self.role, command.name, reason)
            return reply(GripperStatus.Unsuccessful)
        self._start(command, self._begin(command, fields), reply)

    def before_step(self) -> Step:
        return [when(field(self._acting, "on"), self._act), self._actuating()]

    def _act(self) -> None:
        assert self._action
        try:
            next(self._action[0])
        except StopIteration as ended:
            self._end(ended.value)

    def interrupt(self) -> None:
        self._end(GripperStatus.Aborted)
        self._release()

    def _start(self, command: IntEnum, action: Action | None, reply: Reply = lambda _: None) -> None:
        if self.powered:
            self.interrupt()
            if action:
                self._action, self._acting.on = (action, reply, command), True
            else:
                reply(GripperStatus.Success)

    def _end(self, status: GripperStatus) -> None:
        if self._action:
            (_, reply, command), self._action, self._acting.on = self._action, None, False
            log.info("%s: %s ended with %s", self.role, command.name, status.name)
            reply(status)

"""What the hand and the vacuum gripper share: one action at a time, answered when it ends."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from enum import IntEnum
from typing import Any, TypeAlias

from franka_sim.fci.gripper import GripperStatus
from franka_sim.firmware.motion import Reply

log = logging.getLogger(__name__)

DEADBAND = 0.002

Action: TypeAlias = Generator[None, None, GripperStatus]
"""Yields once a tick, and returns the answer."""


class Tool(ABC):
    REMEMBERED: tuple[str, ...]
    can_home = False

    def __init__(self, role: str) -> None:
        self.role, self.powered = role, True
        self._action: tuple[Action, Reply, IntEnum] | None = None

    @property
    def busy(self) -> bool:
        return self._action is not None

    @property
    def is_settled(self) -> bool:
        """Whether passing time would change nothing."""
        return not self.busy

    @property
    @abstractmethod
    def is_grasped(self) -> bool: ...

    @abstractmethod
    def telemetry(self) -> tuple[float, float, float]:
        """What it measures, the force with which it grips, and what it has been told to reach."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """The fields of its datagram, but for the id."""

    @abstractmethod
    def go_to(self, value: float) -> None:
        """Takes a set-point from one of our own drivers, in the unit of `telemetry`."""

    @property
    def width(self) -> float | None:
        """The distance between its fingers in m, if it has any."""
        return None

    def aim(self, value: float) -> None:
        """`go_to` for a stream of set-points. It skips repeats, each of which would let go for a moment."""
        value *= value > DEADBAND
        if abs(value - self.telemetry()[2]) > DEADBAND / 2:
            self.go_to(value)

    def track(self, value: float) -> None:
        """Servos to a mirrored value, with no speed limit."""
        self.aim(value)

    def home(self, done: Callable[[bool], None]) -> None:
        """Runs Desk's homing if it `can_home`, and reports at the end whether that succeeded."""
        done(False)

    def _declines(self, command: IntEnum) -> str:
        """Why it answers Unsuccessful and goes on as it was, if it does."""
        return ""

    @abstractmethod
    def _problem(self, command: Any, fields: Any) -> str:
        """What is wrong with the arguments, if anything."""

    @abstractmethod
    def resume(self) -> None:
        """Goes on after a snapshot is restored, without the action that was running then."""

    @abstractmethod
    def _release(self) -> None:
        """Stops gripping. Every command starts with this."""

    @abstractmethod
    def _begin(self, command: Any, fields: Any) -> Action | None:
        """None for Stop."""

    @abstractmethod
    def _actuate(self) -> None: ...

    def request(self, command: IntEnum, fields: Any, reply: Reply) -> None:
        if problem := self._problem(command, fields) if self.powered else "Desk has switched its power off":
            log.warning("%s: %s failed: %s", self.role, command.name, problem)
            return reply(GripperStatus.Fail)
        if reason := self._declines(command):
            log.warning("%s: %s is unsuccessful: %s", self.role, command.name, reason)
            return reply(GripperStatus.Unsuccessful)
        self._start(command, self._begin(command, fields), reply)

    def _start(self, command: IntEnum, action: Action | None, reply: Reply = lambda _: None) -> None:
        if self.powered:
            self.interrupt()
            if action:
                self._action = (action, reply, command)
            else:
                reply(GripperStatus.Success)

    def adopt(self) -> None:
        """Holds still where it is, as at power-on."""
        self._release()

    def set_power(self, on: bool) -> None:
        self.powered = on
        if not on:
            self.interrupt()

    def before_step(self) -> None:
        if self._action:
            try:
                next(self._action[0])
            except StopIteration as ended:
                self._end(ended.value)
        self._actuate()

    def interrupt(self) -> None:
        self._end(GripperStatus.Aborted)
        self._release()

    def _end(self, status: GripperStatus) -> None:
        if self._action:
            (_, reply, command), self._action = self._action, None
            log.info("%s: %s ended with %s", self.role, command.name, status.name)
            reply(status)

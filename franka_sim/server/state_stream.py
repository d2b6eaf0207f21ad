"""One client's stream of states, also while time stands. docs/architecture.md gives the reasons."""

import math
from collections.abc import Callable

from franka_sim.control.motion import Phase
from franka_sim.control.robot import Robot
from franka_sim.wire.robot import DT

_PROBES = 3  # a read may swallow one or two on its way out; only one that is blocked takes them all
_SOONEST, _LATEST = DT / (_PROBES + 1), 0.01  # seconds between looks at the queue
_KEEPALIVE = 0.5  # libfranka gives up after 1 s without a datagram
_BLIND_IDLE, _BLIND_OPEN = 0.002, 0.02


class StateStream:
    def __init__(
        self,
        robot: Robot,
        pack: Callable[[], bytearray],
        send: Callable[[bytearray], None],
        has_unread: Callable[[], bool | None],
    ) -> None:
        self._robot, self._pack, self._send, self._has_unread = robot, pack, send, has_unread
        self._datagram = bytearray()
        self._last_id = self._offset = 0
        """Ids must rise, so they run ahead of robot time after a reset, and after reads while time stood."""
        self._sent_at = self._alive_at = self._look_at = -math.inf
        self._probes, self._pause, self._blind_pause = 0, _SOONEST, _BLIND_OPEN

    def send_state(self, now: float) -> None:
        time = self._robot.time
        self._last_id = max(time + self._offset, self._last_id + 1)
        self._offset = self._last_id - time
        self._datagram = datagram = self._pack()
        if self._offset:
            datagram[:8] = self._last_id.to_bytes(8, "little")
        self._send(datagram)
        self._sent_at = self._alive_at = now
        self._probes, self._pause, self._look_at = 0, _SOONEST, now + _SOONEST

    def receive(self, datagram: bytes, now: float, lockstep: bool) -> None:
        robot, message_id = self._robot, int.from_bytes(datagram[:8], "little")
        if robot.owner:
            return
        if not lockstep:
            robot.receive(datagram, message_id - self._offset)
        elif robot.motion and (robot.motion.is_async or (message_id == self._last_id and not robot.answered)):
            robot.receive(datagram, robot.time)
            robot.motion.late += robot.answered and not robot.motion.is_async and now - self._sent_at > DT

    def expect_read(self) -> None:
        """After a response, a client is likely to read."""
        self._pause, self._look_at, self._blind_pause = _SOONEST, -math.inf, _BLIND_OPEN

    def tend(self, now: float, ticking: bool) -> float:
        """Sends a state if the client is blocked for want of one. Returns when to call again."""
        robot, motion = self._robot, self._robot.motion
        cyclic = motion is not None and motion.is_cyclic
        running = motion is not None and cyclic and motion.phase is Phase.RUNNING
        if self._datagram and now >= self._alive_at + _KEEPALIVE:
            self._repeat(now)
        # A read during braking waits for rest, so that it cannot matter when the read came.
        if (cyclic and robot.answered) or robot.state_lost or (robot.braking and ticking):
            return self._alive_at + _KEEPALIVE if self._datagram else now + _LATEST
        if running and motion and not motion.lost and now < self._sent_at + _KEEPALIVE:
            return self._sent_at + _KEEPALIVE  # it is working on its answer
        if not self._datagram:
            self.send_state(now)
        elif now >= self._look_at and self._is_blocked(now, cyclic, running):
            if running:
                robot.state_lost = True  # it reads again without having answered, which costs it a cycle
                return now
            self.send_state(now)
        return self._look_at

    def _is_blocked(self, now: float, cyclic: bool, running: bool) -> bool:
        """libfranka takes a repeated state out of its queue only inside a read, and then goes on waiting."""
        unread = self._has_unread()
        if unread is None:
            self._look_at = now + _BLIND_IDLE
            if running or now < self._sent_at + (self._blind_pause if cyclic else _BLIND_IDLE):
                return False
            self._blind_pause = min(_KEEPALIVE, 2 * self._blind_pause) if cyclic else _BLIND_OPEN
            return True
        self._pause = min(_LATEST, 1.5 * self._pause) if unread else _SOONEST
        self._look_at = now + self._pause
        if unread:
            return False
        if self._probes == _PROBES:
            self._probes = 0
            return True
        self._probes += 1
        self._send(self._datagram)
        self._alive_at = now
        return False

    def _repeat(self, now: float) -> None:
        if not self._has_unread():
            self._send(self._datagram)
        self._alive_at = now

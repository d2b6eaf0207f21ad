"""One client's stream of states, also while time stands. docs/architecture.md gives the reasons."""

import math
from collections.abc import Callable

from franka_sim.fci.enums import RobotMode
from franka_sim.fci.robot import DT
from franka_sim.firmware.motion import START_DELAY, Phase
from franka_sim.firmware.robot import Robot

_PROBES = 3  # a read may swallow one or two on its way out; only one that is blocked takes them all
_SOONEST, _LATEST = DT / (_PROBES + 1), 0.01  # seconds between checks of the queue
_KEEPALIVE = 0.5  # libfranka gives up after 1 s without a datagram
_BLIND_IDLE, _BLIND_OPEN = 0.002, 0.02


class RisingIds:
    """Message ids, which must rise. They run ahead of robot time after a reset, and after reads while time stood."""

    def __init__(self) -> None:
        self.last = self.offset = 0

    def next(self, time: int) -> int:
        self.last = max(time + self.offset, self.last + 1)
        self.offset = self.last - time
        return self.last


class StateStream:
    """Sends one client its RobotState datagrams, and passes its commands on to the robot.

    In real time it sends every tick's state. While time stands, it sends one only when the client is blocked in a read.
    """

    def __init__(
        self,
        robot: Robot,
        pack: Callable[[], bytearray],
        send: Callable[[bytearray], None],
        has_unread: Callable[[], bool | None],
    ) -> None:
        self._robot, self._pack, self._send, self._has_unread = robot, pack, send, has_unread
        self._cycle, self._datagram = robot.timing.cycle, bytearray()
        self._ids = RisingIds()
        self.commands = False
        """Whether this client is the one that commands the robot."""
        self._in_motion = False
        """Whether its last state showed its own 1 kHz motion."""
        self._after_read: Callable[[], None] | None = None
        self._reads_wanted, self._read_by, self._starts_at = 0.0, 0.0, -math.inf
        self._sent_at = self._alive_at = self._check_at = -math.inf
        self._probes, self._pause, self._blind_pause = 0, _SOONEST, _BLIND_OPEN

    def ticked(self, now: float, time_stands: bool) -> None:
        """Sends the tick's state, if this client is to get it."""
        robot, cycle = self._robot, self._cycle
        if self.commands and (cycle.withholds_state or cycle.state_lost):
            return
        if not time_stands:
            if self._after_read:
                unread = self._has_unread()
                self._reads_wanted -= 1 / START_DELAY if unread is None else not unread
                if self._reads_wanted <= 0 or now > self._read_by:
                    self._call_back()
            self.send_state(now)
        # libfranka counts a gap before the state that shows a reflex as lost packets, so that one is not left for rest.
        elif (self.commands and cycle.in_cycle) or (self._in_motion and robot.mode is RobotMode.Reflex):
            self.send_state(now)

    def after_read(self, call: Callable[[], None], now: float) -> None:
        """Calls back when the client reads a state that is newer than this moment, or has long failed to."""
        self._call_back()
        self._after_read, self._read_by = call, now + _KEEPALIVE
        self._reads_wanted = 2.0  # its queue must be seen empty before such a state is sent, and again after

    def delay_start(self, now: float) -> None:
        """While time stands, the delay from MotionStarted to the motion's first state passes on the wall clock."""
        self._starts_at = now + START_DELAY * DT

    def _call_back(self) -> None:
        call, self._after_read = self._after_read, None
        if call:
            call()

    def send_state(self, now: float) -> None:
        robot, ids = self._robot, self._ids
        message_id = ids.next(robot.time)
        self._in_motion = (
            self.commands and robot.mode is RobotMode.Move and bool(robot.motion and robot.motion.is_cyclic)
        )
        self._datagram = datagram = self._pack()
        if ids.offset:
            datagram[:8] = message_id.to_bytes(8, "little")
        self._send(datagram)
        self._sent_at = self._alive_at = now
        self._probes, self._pause, self._check_at = 0, _SOONEST, now + _SOONEST

    def receive(self, datagram: bytes, now: float, lockstep: bool) -> None:
        robot, message_id = self._robot, int.from_bytes(datagram[:8], "little")
        if robot.owner:
            return
        if not lockstep:
            robot.receive(datagram, message_id - self._ids.offset)
        elif robot.motion and (robot.motion.is_async or (message_id == self._ids.last and not self._cycle.answered)):
            robot.receive(datagram, robot.time)
            if now - self._sent_at > DT and self._cycle.answered and not robot.motion.is_async:
                robot.timing.note_late()

    def expect_read(self) -> None:
        """After a response, a client is likely to read."""
        self._pause, self._check_at, self._blind_pause = _SOONEST, -math.inf, _BLIND_OPEN

    def tend(self, now: float, ticking: bool) -> float:
        """Sends a state if the client is blocked for want of one. Returns when to call again."""
        if now < self._starts_at:
            return self._starts_at
        if self._after_read and now > self._read_by:
            self._call_back()
        robot, motion = self._robot, self._robot.motion if self.commands else None
        cyclic = motion is not None and motion.is_cyclic
        running = motion is not None and cyclic and motion.phase is Phase.RUNNING
        if self._datagram and now >= self._alive_at + _KEEPALIVE:
            self._repeat(now)
        # A read during braking waits for rest, so that it cannot matter when the read came.
        if (cyclic and (self._cycle.answered or self._cycle.state_lost)) or (robot.braking and ticking):
            return self._alive_at + _KEEPALIVE if self._datagram else now + _LATEST
        if running and not self._cycle.lost and now < self._sent_at + _KEEPALIVE:
            return self._sent_at + _KEEPALIVE  # it is working on its answer
        if not self._datagram:
            self.send_state(now)
        elif now >= self._check_at and self._is_blocked(now, cyclic, running):
            if running:
                robot.timing.lose_state()  # it reads again without having answered, which costs it a cycle
                return now
            self._call_back()
            self.send_state(now)
        return self._check_at

    def _is_blocked(self, now: float, cyclic: bool, running: bool) -> bool:
        """libfranka takes a repeated state out of its queue only inside a read, and then goes on waiting."""
        unread = self._has_unread()
        if unread is None:
            self._check_at = now + _BLIND_IDLE
            if running or now < self._sent_at + (self._blind_pause if cyclic else _BLIND_IDLE):
                return False
            self._blind_pause = min(_KEEPALIVE, 2 * self._blind_pause) if cyclic else _BLIND_OPEN
            return True
        self._pause = min(_LATEST, 1.5 * self._pause) if unread else _SOONEST
        self._check_at = now + self._pause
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

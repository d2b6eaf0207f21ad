"""One client's stream of states, also while time stands. docs/architecture.md gives the reasons."""

import ctypes
import math
import os
from collections.abc import Callable
from typing import Protocol

from franka_sim._util.compiled.program import Program, Step, call, sequence, when
from franka_sim._util.compiled.structs import field
from franka_sim._util.compiled.system import read_clock
from franka_sim._util.jit import bind
from franka_sim.robot.fci.packing import Packer
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.motion import START_DELAY, Phase
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.realtime.fci import datagrams
from franka_sim.server.realtime.fci.datagrams import PROBES, SOONEST, Ids, Stream

_LATEST = 0.01  # seconds between checks of the queue, at most
_KEEPALIVE = 0.5  # libfranka gives up after 1 s without a datagram
_BLIND_IDLE, _BLIND_OPEN = 0.002, 0.02


class Peer(Protocol):
    """The client's end."""

    @property
    def descriptor(self) -> int: ...

    def send(self, datagram: bytearray) -> None: ...

    def has_unread(self) -> bool | None:
        """None if its queue cannot be seen."""

    def lost(self, error: OSError) -> None:
        """A datagram could not be sent."""

    def sent_wrong_size(self, size: int, wanted: int) -> None: ...


class StateStream:
    """Sends one client its RobotState datagrams, and passes its commands on to the robot.

    In real time it sends every tick's state. While time stands, it sends one only when the client is blocked in a read.
    """

    def __init__(self, robot: Robot, packer: Packer, peer: Peer, refresh: Step = ()) -> None:
        """`refresh` brings the packer's record up to date."""
        self._robot, self._peer, self._datagram = robot, peer, packer.datagram
        self._cycle, self._ids, timing = robot.timing.cycle, Ids(), robot.timing
        self.record = record = Stream(socket=peer.descriptor, datagram=packer.address, state_size=len(packer.datagram))
        record.ids, record.cycle, record.inbox = map(ctypes.addressof, (self._ids, timing.cycle, timing.inbox))
        record.command, record.pause = timing.command.array.ctypes.data, SOONEST
        record.sent_at = record.alive_at = record.check_at = -math.inf
        self._stating = sequence(refresh, packer.packing, call(datagrams.stamp, record, robot.state))
        self._make_state, self._read_command = Program(self._stating), bind(datagrams.read_command, record)
        self._after_read: Callable[[], None] | None = None
        self._reads_wanted, self._read_by, self._starts_at = 0.0, 0.0, -math.inf
        self._blind_pause = _BLIND_OPEN

    def give_command(self, size: int, lockstep: bool) -> None:
        """Makes this client the one that commands the robot, with datagrams of that size."""
        self.record.commands, self.record.command_size, self.record.lockstep = True, size, lockstep

    def close(self) -> None:
        self.record.socket = -1

    def after_tick(self, time_stands: bool) -> Step:
        return [read_clock(field(self.record, "now")), self.sending(time_stands)]

    def sending(self, time_stands: bool) -> Step:
        """Sends the tick's state at `record.now`, if this client is to get it."""
        record = self.record
        return [
            call(datagrams.decide, record, self._robot.state, time_stands, then=self._count_reads),
            when(field(record, "is_due"), self._stating, call(datagrams.send_state, record, then=self.complain)),
        ]

    def after_read(self, call: Callable[[], None], now: float) -> None:
        """Calls back when the client reads a state that is newer than this moment, or has long failed to."""
        self._call_back()
        self._after_read, self._read_by, self.record.awaits_read = call, now + _KEEPALIVE, True
        self._reads_wanted = 2.0  # its queue must be seen empty before such a state is sent, and again after

    def delay_start(self, now: float) -> None:
        """While time stands, the delay from MotionStarted to the motion's first state passes on the wall clock."""
        self._starts_at = now + START_DELAY * DT

    def receive(self, now: float) -> None:
        if self._read_command(now):
            self.complain()

    def complain(self) -> None:
        """Of the last datagram, sent or read."""
        if error := self.record.error:
            self._peer.lost(OSError(error, os.strerror(error)))
        else:
            self._peer.sent_wrong_size(self._robot.timing.inbox.size, self.record.command_size)

    def _count_reads(self) -> None:
        unread = self._peer.has_unread()
        self._reads_wanted -= 1 / START_DELAY if unread is None else not unread
        if self._reads_wanted <= 0 or self.record.now > self._read_by:
            self._call_back()

    def _call_back(self) -> None:
        call, self._after_read, self.record.awaits_read = self._after_read, None, False
        if call:
            call()

    def _send_state(self, now: float) -> None:
        self.record.now = now
        self._make_state()
        self._peer.send(self._datagram)

    def expect_read(self) -> None:
        """After a response, a client is likely to read."""
        self.record.pause, self.record.check_at, self._blind_pause = SOONEST, -math.inf, _BLIND_OPEN

    def tend(self, now: float, ticking: bool) -> float:
        """Sends a state if the client is blocked for want of one. Returns when to call again."""
        if now < self._starts_at:
            return self._starts_at
        if self._after_read and now > self._read_by:
            self._call_back()
        robot, record, has_begun = self._robot, self.record, self.record.sent_at > -math.inf
        motion = robot.motion if record.commands else None
        cyclic = motion is not None and motion.is_cyclic
        running = motion is not None and cyclic and motion.phase is Phase.RUNNING
        if has_begun and now >= record.alive_at + _KEEPALIVE:
            self._repeat(now)
        # A read during braking waits for rest, so that it cannot matter when the read came.
        if (cyclic and (self._cycle.answered or self._cycle.state_lost)) or (robot.braking and ticking):
            return record.alive_at + _KEEPALIVE if has_begun else now + _LATEST
        if running and not self._cycle.lost and now < record.sent_at + _KEEPALIVE:
            return record.sent_at + _KEEPALIVE  # it is working on its answer
        if not has_begun:
            self._send_state(now)
        elif now >= record.check_at and self._is_blocked(now, cyclic, running):
            if running:
                robot.timing.lose_state()  # it reads again without having answered, which costs it a cycle
                return now
            self._call_back()
            self._send_state(now)
        return record.check_at

    def _is_blocked(self, now: float, cyclic: bool, running: bool) -> bool:
        """libfranka takes a repeated state out of its queue only inside a read, and then goes on waiting."""
        record, unread = self.record, self._peer.has_unread()
        if unread is None:
            record.check_at = now + _BLIND_IDLE
            if running or now < record.sent_at + (self._blind_pause if cyclic else _BLIND_IDLE):
                return False
            self._blind_pause = min(_KEEPALIVE, 2 * self._blind_pause) if cyclic else _BLIND_OPEN
            return True
        record.pause = min(_LATEST, 1.5 * record.pause) if unread else SOONEST
        record.check_at = now + record.pause
        if unread:
            return False
        if record.probes == PROBES:
            record.probes = 0
            return True
        record.probes += 1
        self._peer.send(self._datagram)
        record.alive_at = now
        return False

    def _repeat(self, now: float) -> None:
        if not self._peer.has_unread():
            self._peer.send(self._datagram)
        self.record.alive_at = now

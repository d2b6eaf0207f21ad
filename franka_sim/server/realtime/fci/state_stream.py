"""One client's stream of states, also while time stands: in lockstep, or paused.

A tick then sends a state only to the clients in a motion. Any other gets one when it is blocked in a read. libfranka
never asks for a state, so we repeat the last one and watch the client's receive queue: three taken in a row mean a
blocked read. Where Linux does not show that queue, states go out on a timer.
"""

import os
from collections.abc import Callable

import numpy as np

from franka_sim._util.compiled.program import Program, Step, call, sequence, when
from franka_sim._util.compiled.structs import field
from franka_sim._util.compiled.system import read_clock
from franka_sim.robot.fci.packing import Packer
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.motion import START_DELAY, Phase
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.realtime.fci import datagrams
from franka_sim.server.realtime.fci.datagrams import PROBES, SOONEST, Stream
from franka_sim.server.realtime.fci.endpoint import Connection
from franka_sim.server.realtime.fci.stopwatch import Stopwatch

_LATEST = 0.01  # s between looks at the client's receive queue, at most
_KEEPALIVE = 0.5  # s between repeated states, because libfranka gives up after 1 s without a datagram
_BLIND_IDLE = 0.002  # s between states for a client whose queue cannot be seen
_BLIND_OPEN = 0.02  # s, the same in a motion that awaits its first command; it doubles with each state


class StateStream:
    """Sends one client its RobotState datagrams, and passes its commands on to the robot.

    In real time it sends every tick's state. While time stands, it sends one only when the client is blocked in a read.
    """

    def __init__(
        self, robot: Robot, packer: Packer, peer: Connection, refresh: Step = (), stopwatch: Stopwatch | None = None
    ) -> None:
        """`refresh` brings the packer's record up to date."""
        self._stopwatch = stopwatch
        self._robot = robot
        self._peer = peer
        self._datagram = packer.datagram
        self._cycle = cycle = robot.timing.cycle
        self.record = record = Stream(socket=peer.udp.fileno(), datagram=packer.address, state_size=len(self._datagram))
        stamping = call(datagrams.stamp, record, cycle, robot.state, np.frombuffer(self._datagram, np.int64, 1))
        self._stating = sequence(refresh, packer.packing, stamping)
        self._make_state = Program(self._stating)
        timing = robot.timing
        reading = call(datagrams.read_command, record, cycle, timing.inbox, timing.command, then=self._complain)
        self.receiving = sequence(reading, stopwatch.stopping(record) if stopwatch else ())
        """The step that reads one command, at `record.now`."""
        self._receive = Program(read_clock(field(record, "now")), self.receiving)
        self._after_read: Callable[[], None] | None = None
        self._reads_wanted = self._read_by = self._starts_at = 0.0
        self._blind_pause = _BLIND_OPEN

    def give_command(self, size: int, lockstep: bool) -> Callable[[], None]:
        """Lets this client command the robot, with datagrams of that size. Returns the function that reads one."""
        self.record.commands = True
        self.record.command_size = size
        self.record.lockstep = lockstep
        return self._receive

    def sending(self, time_stands: bool) -> Step:
        """The steps that send the tick's state at `record.now`, if this client is to get it."""
        record = self.record
        send: Step = call(datagrams.send_state, record, then=self._complain)
        if self._stopwatch and record.commands:
            send = self._stopwatch.around(send, record, time_stands)
        return [
            call(datagrams.decide, record, self._cycle, self._robot.state, time_stands, then=self._count_reads),
            when(field(record, "is_due"), self._stating, send),
        ]

    def after_read(self, call: Callable[[], None], now: float) -> None:
        """Calls back when the client reads a state that is newer than this moment, or has long failed to."""
        self._call_back()
        self._after_read = call
        self._read_by = now + _KEEPALIVE
        self.record.awaits_read = True
        self._reads_wanted = 2.0  # its queue must be seen empty before such a state is sent, and again after

    def delay_start(self, now: float) -> None:
        """While time stands, lets the delay from MotionStarted to the first state pass on the wall clock."""
        self._starts_at = now + START_DELAY * DT

    def _complain(self) -> None:
        """Reports what was wrong with the last datagram that was sent or read."""
        if error := self.record.error:
            self._peer.lost(OSError(error, os.strerror(error)))
        else:
            self._peer.blame_size(self._robot.timing.inbox.size, self.record.command_size)

    def _count_reads(self) -> None:
        unread = self._peer.has_unread()
        self._reads_wanted -= 1 / START_DELAY if unread is None else not unread
        if self._reads_wanted <= 0 or self.record.now > self._read_by:
            self._call_back()

    def _call_back(self) -> None:
        call, self._after_read = self._after_read, None
        self.record.awaits_read = False
        if call:
            call()

    def _send_state(self, now: float) -> None:
        self.record.now = now
        self._make_state()
        self._peer.send(self._datagram)

    def expect_read(self) -> None:
        """Looks at the client's queue at once, as it is likely to read after a response."""
        self.record.pause = SOONEST
        self.record.check_at = 0.0
        self._blind_pause = _BLIND_OPEN

    def tend(self, now: float, ticking: bool) -> float:
        """Sends a state if the client is blocked for want of one. Returns when to call again."""
        if now < self._starts_at:
            return self._starts_at
        if self._after_read and now > self._read_by:
            self._call_back()
        robot = self._robot
        record = self.record
        motion = robot.motion if record.commands else None
        cyclic = motion is not None and motion.is_cyclic
        running = motion is not None and cyclic and motion.phase is Phase.RUNNING
        if record.has_begun and now >= record.alive_at + _KEEPALIVE:
            if not self._peer.has_unread():
                self._peer.send(self._datagram)
            record.alive_at = now
        # A read during braking waits for rest, so that it cannot matter when the read came.
        if (cyclic and (self._cycle.answered or self._cycle.state_lost)) or (robot.braking and ticking):
            return record.alive_at + _KEEPALIVE if record.has_begun else now + _LATEST
        if running and record.has_begun and not self._cycle.counts.lost and now < record.sent_at + _KEEPALIVE:
            return record.sent_at + _KEEPALIVE  # it is working on its answer
        if not record.has_begun:
            self._send_state(now)
        elif now >= record.check_at and self._is_blocked(now, cyclic, running):
            if running:
                robot.timing.lose_state()  # it reads again without having answered, which costs it a cycle
                return now
            self._call_back()
            self._send_state(now)
        return record.check_at

    def _is_blocked(self, now: float, cyclic: bool, running: bool) -> bool:
        """Whether the client is blocked in a read: only there does libfranka take a repeated state, and wait on."""
        record = self.record
        unread = self._peer.has_unread()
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

"""Turns the segments of a TCP connection into FCI's requests and responses, whatever their order and their repeats."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from franka_sim.apps.recording.capture.network import ACK, SYN, Segment

_MOST_COMMAND = 15  # no protocol has a higher number
_MOST_REQUEST = 512  # bytes
_MOST_RESPONSE = 64 << 20  # a model library or a URDF
_KEPT = 4096  # bytes of a message; a URDF names its robot within them
_MOST_EARLY = 256  # segments that wait for one before them
_MOST_OPEN = 256  # requests that wait for their response


class Message(NamedTuple):
    """A request or a response. Of a payload of `size` bytes, `payload` has the start, as far as it was captured."""

    command: int
    command_id: int
    size: int
    payload: bytes


@dataclass(slots=True)
class Exchange:
    """A request with its responses, each with its tick. A capture may lack either."""

    command: int
    tick: int
    request: Message | None
    responses: list[tuple[int, Message]] = field(default_factory=list)


class _Direction:
    """The bytes that one side sends. After a hole, it goes on at the next segment that starts with a sound header."""

    def __init__(self, header: struct.Struct, most: int) -> None:
        self._header = header
        self._most = most
        self.first: int | None = None  # the sequence number of its SYN
        self.acknowledged: int | None = None  # by the other side
        self.holes = 0  # places at which whole messages may be missing
        self._next: int | None = None
        self._early: dict[int, Segment] = {}
        self._kept = b""  # the start of the present message
        self._passed = 0  # its bytes so far, kept or not

    def take(self, segment: Segment) -> Iterator[Message]:
        if segment.flags & SYN:
            if self._next is None:
                self.first, self._next = segment.sequence, segment.sequence + 1
        elif segment.size:
            if self._next is None:
                self._next = segment.sequence
            if segment.size >= self._early.get(segment.sequence, segment).size:
                self._early[segment.sequence] = segment
            yield from self.drain(give_up=len(self._early) > _MOST_EARLY)

    def drain(self, give_up: bool = False) -> Iterator[Message]:
        """A hole that the other side has acknowledged is the capture's, and no retransmission will fill it."""
        while self._early and self._next is not None:
            sequence = min(self._early, key=self._ahead)
            if (ahead := self._ahead(sequence)) > 0:
                if not give_up and (self.acknowledged is None or self._ahead(self.acknowledged) < ahead):
                    return
                yield from self._feed(b"", ahead)
                self._next = sequence
                ahead = 0
            segment = self._early.pop(sequence)
            if segment.size + ahead > 0:
                self._next = sequence + segment.size
                yield from self._feed(segment.data[-ahead:], segment.size + ahead)

    def _ahead(self, sequence: int) -> int:
        return (sequence - (self._next or 0) + 2**31) % 2**32 - 2**31

    def _feed(self, data: bytes, size: int) -> Iterator[Message]:
        """Takes the next `size` bytes, of which `data` is the captured start."""
        header = self._header
        while size:
            if len(self._kept) < header.size:
                start = self._kept + data[: header.size]
                if len(start) < header.size and len(data) == size:
                    self._kept, self._passed = start, len(start)
                    return
                command, _, total = header.unpack_from(start.ljust(header.size, b"\xff"))
                if command > _MOST_COMMAND or not header.size <= total <= self._most:
                    self.holes += 1
                    self._kept, self._passed = b"", 0
                    return
            command, command_id, total = header.unpack_from(self._kept + data[: header.size])
            step = min(size, total - self._passed)
            if self._passed == len(self._kept):
                self._kept = (self._kept + data[:step])[:_KEPT]
            self._passed += step
            data, size = data[step:], size - step
            if self._passed == total:
                yield Message(command, command_id, total - header.size, self._kept[header.size :])
                self._kept, self._passed = b"", 0


class Connection:
    """One client's connection to a device. It calls `heard` with each exchange, when that begins and when it grows."""

    def __init__(self, header: struct.Struct, now: Callable[[float], int], heard: Callable[[Exchange, bool], None]):
        self._requests = _Direction(header, _MOST_REQUEST)
        self._responses = _Direction(header, _MOST_RESPONSE)
        self._now = now
        self._heard = heard
        self._open: dict[int, Exchange] = {}
        self._time = 0.0

    @property
    def holes(self) -> int:
        return self._requests.holes + self._responses.holes

    def is_replaced_by(self, segment: Segment) -> bool:
        """Whether the client's segment opens another connection from the same port."""
        return bool(segment.flags & SYN) and segment.sequence != self._requests.first

    def take(self, time: float, segment: Segment, from_client: bool) -> None:
        self._time = time
        own, other = (self._requests, self._responses) if from_client else (self._responses, self._requests)
        if segment.flags & ACK:
            other.acknowledged = segment.acknowledged
            self._pair(other.drain(), not from_client)
        self._pair(own.take(segment), from_client)

    def finish(self) -> None:
        self._pair(self._requests.drain(give_up=True), True)
        self._pair(self._responses.drain(give_up=True), False)

    def _pair(self, messages: Iterator[Message], are_requests: bool) -> None:
        for message in messages:
            is_handshake = not message.command and (are_requests or message.payload[:1] == b"\0")
            tick = 0 if is_handshake else self._now(self._time)  # the run begins after it
            exchange = self._open.get(message.command_id)
            if is_new := exchange is None or (are_requests and exchange.request is not None):
                exchange = self._open[message.command_id] = Exchange(message.command, tick, None)
                if len(self._open) > _MOST_OPEN:
                    del self._open[next(iter(self._open))]
            assert exchange
            if are_requests:
                exchange.request = message
            elif len(exchange.responses) < 2:
                exchange.responses.append((tick, message))
            self._heard(exchange, is_new)

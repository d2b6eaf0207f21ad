"""The TCP framing that the robot and its end effectors share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from construct import Construct, Int16ul, Struct


class MalformedFrame(Exception):
    """The peer broke the framing, so nothing after this point can be trusted."""


@dataclass(frozen=True)
class Request:
    """A client's TCP request. Its response repeats `command_id`, and `fields` is its parsed payload."""

    command: IntEnum
    command_id: int
    fields: Any

    def __str__(self) -> str:
        return f"{self.command.name}({_arguments(self.fields)})"


def _arguments(fields: Any) -> str:
    shown = {
        name: f"({_arguments(value)})" if isinstance(value, dict) else list(value) if isinstance(value, list) else value
        for name, value in fields.items()
        if not name.startswith("_")
    }
    return ", ".join(f"{name}={value}" for name, value in shown.items())


@dataclass(frozen=True)
class Protocol:
    """The layouts of one device's TCP messages, in one version. Command 0 is always Connect."""

    version: int
    header: Struct
    status: Construct
    requests: Mapping[Any, Struct]
    """Each command's payload, in the order of the commands' numbers on the wire."""
    statuses: Mapping[int, Mapping[int, int]] = field(default_factory=dict)
    """By command, the wire's number for each status, where this version differs from the latest."""

    def frame(self, command: int, command_id: int, payload: bytes) -> bytes:
        size = self.header.sizeof() + len(payload)
        return bytes(self.header.build({"command": command, "command_id": command_id, "size": size})) + payload

    def request(self, command: IntEnum, command_id: int, **fields: Any) -> bytes:
        return self.frame(list(self.requests).index(command), command_id, self.requests[command].build(fields))

    def response(self, request: Request, status: int, tail: bytes = b"") -> bytes:
        if request.command == 0:
            tail = Int16ul.build(self.version)
        payload = self.status.build(self.statuses.get(request.command, {}).get(status, status)) + tail
        return self.frame(list(self.requests).index(request.command), request.command_id, payload)


@dataclass
class Decoder:
    """Cuts a byte stream into requests. Every request has one size, so a bad header is refused unread."""

    protocol: Protocol  # the handshake may replace it with another version
    _buffer: bytes = b""

    def feed(self, data: bytes) -> Iterator[Request]:
        self._buffer += data
        header_size = self.protocol.header.sizeof()
        while len(self._buffer) >= header_size:
            header = self.protocol.header.parse(self._buffer[:header_size])
            command = dict(enumerate(self.protocol.requests)).get(header.command)
            if command is None:
                raise MalformedFrame(f"unknown command {header.command}")
            layout = self.protocol.requests[command]
            size = header_size + layout.sizeof()
            if header.size != size:
                raise MalformedFrame(f"{command.name} of {header.size} bytes, expected {size}")
            if len(self._buffer) < size:
                return
            payload, self._buffer = self._buffer[header_size:size], self._buffer[size:]
            yield Request(command, header.command_id, layout.parse(payload))

"""Messages between the real-time process and a service process, one JSON object a line."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from franka_sim._util.schema import Invalid

SPINE = "spine"
SIM, VIEW, PILOT, VR = "sim", "view", "pilot", "vr"
"""The spine, the control API, what viewers ask, what moves robots
other than FCI, and the VR page. Every other device is a robot's Desk, and goes by its role."""

HEARTBEAT = 1.0
"""Seconds between the empty messages by which a service shows that it runs."""


@dataclass(frozen=True)
class Answer:
    """What a device says to a call: an HTTP status and a JSON body."""

    status: int
    body: Any


Respond: TypeAlias = Callable[[Answer], None]


def refusal(status: int, code: str, message: str, field: str | None = None) -> Answer:
    return Answer(status, {"code": code, "message": message, "details": [code]} | ({"field": field} if field else {}))


def bad_field(invalid: Invalid) -> Answer:
    return refusal(400, "BadRequest", str(invalid), invalid.key)


class Refused(Exception):
    def __init__(self, status: int, code: str, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.answer = refusal(status, code, message, field)


def encode(**message: Any) -> bytes:
    return json.dumps(message).encode() + b"\n"


def decode(buffer: bytearray) -> list[dict[str, Any]]:
    """Takes the complete messages out of the buffer."""
    *lines, rest = buffer.split(b"\n")
    buffer[:] = rest
    return [json.loads(line) for line in lines]

"""Messages between the real-time process and a service process, one JSON object a line."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from franka_sim._schema import Invalid

SPINE = "spine"
SIM = "sim"
"""The spine and the control API. Every other device is a robot's Desk, and goes by its role."""


@dataclass(frozen=True)
class Answer:
    """What a device says to a call: an HTTP status and a JSON body."""

    status: int
    body: Any


Respond: TypeAlias = Callable[[Answer], None]


def refusal(status: int, code: str, message: str) -> Answer:
    return Answer(status, {"code": code, "message": message, "details": [code]})


def bad_field(invalid: Invalid) -> Answer:
    return Answer(400, refusal(400, "BadRequest", str(invalid)).body | {"field": invalid.key})


class Refused(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.answer = refusal(status, code, message)


def encode(**message: Any) -> bytes:
    return json.dumps(message).encode() + b"\n"


def decode(buffer: bytearray) -> list[dict[str, Any]]:
    """Takes the complete messages out of the buffer."""
    *lines, rest = buffer.split(b"\n")
    buffer[:] = rest
    return [json.loads(line) for line in lines]

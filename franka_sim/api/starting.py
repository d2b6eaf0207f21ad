"""How a server that is still starting tells of its progress: it answers a UDP datagram on each robot's FCI port.

The TCP port refuses connections until the robot is ready, as a real one does, so it cannot tell.
"""

import contextlib
import re
import socket
from typing import NamedTuple

SIZE = 256
"""Bytes of a question. No answer is longer, so a forged sender gains nothing."""
_QUESTION = b"franka-sim: starting?".ljust(SIZE)
_ANSWER = re.compile(rb"franka-sim: starting (\d+) (.*)", re.DOTALL)


class Progress(NamedTuple):
    """`lines` rises while the start goes on. `doing` is the latest line of the server's log."""

    lines: int
    doing: str

    def pack(self) -> bytes:
        return f"franka-sim: starting {self.lines} {self.doing}".encode(errors="replace")[:SIZE]


def is_question(datagram: bytes) -> bool:
    return datagram == _QUESTION


def ask_progress(host: str, port: int, timeout: float) -> Progress | None:
    """The progress of the server that is starting on this address, or None if none answers in `timeout` s."""
    with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.settimeout(timeout)
        udp.connect((host, port))
        udp.send(_QUESTION)
        if answer := _ANSWER.fullmatch(udp.recv(SIZE)):
            text = answer[2].decode(errors="ignore")
            return Progress(int(answer[1]), "".join(each if each.isprintable() else " " for each in text))
    return None

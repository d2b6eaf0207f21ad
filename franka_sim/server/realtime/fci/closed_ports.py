"""Logs why a client was refused at a port that is closed on purpose.

The kernel refuses such a connection by itself, as a robot's does, and tells no process. But Linux reports each TCP
socket that is destroyed (as `ss -E` shows), so a refused client on this machine is seen when it closes its socket.
"""

import contextlib
import ctypes
import logging
import socket
import struct
import sys
import time
from collections.abc import Callable, Collection, Iterator

from franka_sim.server.ipc.peers import NETLINK_SOCK_DIAG
from franka_sim.server.realtime.sockets import Poller

log = logging.getLogger(__name__)

_TCP_DESTROYED, _SO_ATTACH_FILTER, _INET_DIAG_INFO = 1, 26, 2
_PORT_AT, _HOST_AT, _ATTRIBUTES_AT = 22, 40, 88  # offsets in an nlmsghdr with its inet_diag_msg
_BYTES_ACKED_AT = 120  # in tcp_info; it is zero only if the connection was never made
_QUIET = 10.0  # seconds between two lines about one port, because clients retry


class ClosedPorts:
    """Watches for refused connections to these ports, and logs why each was refused."""

    def __init__(self, ports: Collection[int], why_closed: Callable[[str, int], str], poller: Poller) -> None:
        """`why_closed(host, port)` returns the reason, or "" if that address is open or is not ours."""
        self._why_closed = why_closed
        self._told: dict[tuple[str, int], float] = {}
        if sys.platform == "linux":
            with contextlib.suppress(OSError):  # a kernel without sock_diag
                self._link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, NETLINK_SOCK_DIAG)
                _pass_only(self._link, ports)
                self._link.bind((0, _TCP_DESTROYED))
                poller.watch(self._link, self._read)

    def _read(self) -> None:
        try:
            message = self._link.recv(4096)
        except OSError:
            return
        info = dict(_attributes(message)).get(_INET_DIAG_INFO, b"")
        if any(info[_BYTES_ACKED_AT : _BYTES_ACKED_AT + 8]):
            return
        address = socket.inet_ntoa(message[_HOST_AT : _HOST_AT + 4]), struct.unpack_from("!H", message, _PORT_AT)[0]
        now = time.monotonic()
        if now >= self._told.get(address, now) and (reason := self._why_closed(*address)):
            self._told[address] = now + _QUIET
            log.warning("a client was refused at %s:%d, because %s", *address, reason)


def _attributes(message: bytes) -> Iterator[tuple[int, bytes]]:
    at = _ATTRIBUTES_AT
    while at + 4 <= len(message):
        size, kind = struct.unpack_from("HH", message, at)
        yield kind, message[at + 4 : at + size]
        at += max(4, (size + 3) & ~3)


def _pass_only(link: socket.socket, ports: Collection[int]) -> None:
    """Attaches a classic BPF filter for these ports, so that the machine's other connections do not wake the tick."""
    load_half, jump_if_equal, leave = 0x28, 0x15, 0x06
    tests = [(jump_if_equal, len(ports) - index, 0, port) for index, port in enumerate(ports)]
    program = [(load_half, 0, 0, _PORT_AT), *tests, (leave, 0, 0, 0), (leave, 0, 0, 0xFFFF)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    link.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(program), ctypes.addressof(code)))

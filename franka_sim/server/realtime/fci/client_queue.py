"""Looks into the receive queue of a client's UDP socket, which Linux allows for a client on this machine."""

import contextlib
import functools
import socket
import struct
import sys
from pathlib import Path

NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_RQUEUE_AT = 72  # in nlmsghdr and inet_diag_msg


@functools.cache
def _netlink() -> socket.socket:
    link = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG)
    link.setblocking(False)  # the kernel answers within the request
    return link


class ClientQueue:
    def __init__(self, udp: socket.socket) -> None:
        (our_host, our_port), (host, port) = udp.getsockname(), udp.getpeername()
        self._visible = sys.platform == "linux" and (host == our_host or host.startswith("127."))
        ends = struct.pack("!HH16s16s", our_port, port, socket.inet_aton(our_host), socket.inet_aton(host))
        query = struct.pack("BBxxi", socket.AF_INET, socket.IPPROTO_UDP, -1) + ends + struct.pack("Iii", 0, -1, -1)
        self._request = struct.pack("IHHII", 16 + len(query), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0) + query
        self._listed_as = [f"{each:08X}:{port:04X}" for each in (0, *struct.unpack("I", socket.inet_aton(host)))]

    def has_unread(self) -> bool | None:
        """None if the socket cannot be seen."""
        if not self._visible:
            return None
        with contextlib.suppress(OSError):
            _netlink().send(self._request)
            answer = _netlink().recv(1024)
            if struct.unpack_from("H", answer, 4)[0] == _SOCK_DIAG_BY_FAMILY:
                return bool(struct.unpack_from("I", answer, _RQUEUE_AT)[0])
        with contextlib.suppress(OSError):  # ten times slower, for kernels without udp_diag
            for line in Path("/proc/net/udp").read_text().splitlines():
                _, address, _, _, queues, *_ = line.split()
                if address in self._listed_as:
                    return int(queues.partition(":")[2], 16) > 0
        self._visible = False
        return None

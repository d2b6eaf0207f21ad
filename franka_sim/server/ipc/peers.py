"""What Linux shows of the other end of a socket, if that is on this machine and in this network namespace."""

import contextlib
import socket
import struct
import sys
from pathlib import Path

NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_STATE_AT, _RQUEUE_AT = 17, 72  # offsets in an nlmsghdr with its inet_diag_msg
_TCP_LISTEN = 10


def unread_by_peer(ours: socket.socket) -> int | None:
    """The bytes in the receive queue of a connected TCP or UDP socket's peer, or None if that cannot be seen."""
    is_udp = ours.type == socket.SOCK_DGRAM
    if sys.platform != "linux" or (is_udp and not _is_local(ours)):
        return None
    with contextlib.suppress(OSError), socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        ends = (ours.getsockname(), ours.getpeername())[:: 1 if is_udp else -1]  # udp_diag takes them swapped
        key = struct.pack("!HH16s16s", *(end[1] for end in ends), *(socket.inet_pton(ours.family, e[0]) for e in ends))
        protocol = socket.IPPROTO_UDP if is_udp else socket.IPPROTO_TCP
        query = struct.pack("BBxxi", ours.family, protocol, -1) + key + struct.pack("Iii", 0, -1, -1)
        kernel.send(struct.pack("IHHII", 16 + len(query), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0) + query)
        answer = kernel.recv(1024, socket.MSG_DONTWAIT)  # the kernel answers within the request
        if struct.unpack_from("H", answer, 4)[0] == _SOCK_DIAG_BY_FAMILY and answer[_STATE_AT] != _TCP_LISTEN:
            return int(struct.unpack_from("I", answer, _RQUEUE_AT)[0])
    row = udp_peer_row(ours) if is_udp else None  # ten times slower, for kernels without udp_diag
    return int(row[4].partition(":")[2], 16) if row else None


def udp_peer_row(ours: socket.socket) -> list[str] | None:
    """The peer's row of /proc/net/udp, as words: its queues are word 4, and its inode is word 9."""
    host, port = ours.getpeername()
    listed_as = [f"{each:08X}:{port:04X}" for each in (0, *struct.unpack("I", socket.inet_aton(host)))]
    with contextlib.suppress(OSError):
        rows = map(str.split, Path("/proc/net/udp").read_text().splitlines()) if _is_local(ours) else ()
        return next((row for row in rows if row[1] in listed_as), None)
    return None


def _is_local(ours: socket.socket) -> bool:
    host: str = ours.getpeername()[0]
    return host == ours.getsockname()[0] or host.startswith("127.")

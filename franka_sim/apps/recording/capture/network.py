"""Takes the link layer and IPv4 off captured packets, and joins fragments. libfranka speaks no IPv6.

The few header fields are unpacked in place. A library's object for each layer would take most of a packet's time: ten
times real time leaves 17 µs for each of three robots' packets, where dpkt took 10 µs for the headers and tshark 90 µs.
Checksums are ignored, because a network card's offloading leaves them wrong in a capture.
"""

import struct
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from socket import IPPROTO_TCP, IPPROTO_UDP
from typing import NamedTuple, TypeAlias

from franka_sim.apps.recording.capture.container import Packet

Holes: TypeAlias = tuple[tuple[int, int], ...]
"""The start and the end, within a datagram, of each part that the snap length has cut off."""
FIN, SYN, RST, ACK = 1, 2, 4, 16
"""TCP's flags."""

# By libpcap's link type: the offset of the EtherType, if it has one, and that of the payload.
_LINKS: dict[int, tuple[int | None, int]] = {
    1: (12, 14),  # Ethernet
    113: (14, 16),  # `-i any`
    276: (0, 20),  # `-i any` since tcpdump 4.99
    12: (None, 0),  # raw IP, as on a tunnel
    228: (None, 0),  # raw IPv4
    0: (None, 4),  # BSD's loopback
}
_IPV4 = 0x0800
_VLAN = (0x8100, 0x88A8, 0x9100)
_IP = struct.Struct(">BxHHHxB2xII").unpack_from
_UDP = struct.Struct(">HHH").unpack_from
_TCP = struct.Struct(">HHIIBB").unpack_from
_MORE_FRAGMENTS, _FRAGMENT_OFFSET = 0x2000, 0x1FFF
_MOST_UNFINISHED = 256
_MOST_FRAGMENTS = 64
_PATIENCE = 1.0  # s for a datagram's fragments. Its id comes again after 65,536 packets


class Segment(NamedTuple):
    """A TCP segment. `size` counts the payload's bytes on the wire, of which `data` is what was captured."""

    source: int
    source_port: int
    target: int
    target_port: int
    sequence: int
    acknowledged: int
    flags: int
    size: int
    data: bytes


OnDatagram: TypeAlias = Callable[[float, int, int, int, int, bytes, Holes], None]
"""Takes the time, the source's and the target's address and port, the payload with 0 for lost bytes, and its holes."""


class _Fragments:
    """The parts of one datagram so far: by offset, the size on the wire and the captured bytes."""

    def __init__(self, time: float) -> None:
        self.time = time
        self.parts: dict[int, tuple[int, bytes]] = {}
        self.size: int | None = None

    def joined(self) -> tuple[bytes, Holes] | None:
        """The UDP header with the payload, and the payload's holes, once all parts have come."""
        data = b""
        holes: Holes = ()
        while len(data) != self.size:
            if not (part := self.parts.get(len(data))):
                return None
            size, captured = part
            if len(captured) < size:
                holes += ((len(data) + len(captured) - 8, len(data) + size - 8),)
            data += captured.ljust(size, b"\0")
        return data, holes


class Network:
    """Hands on the UDP datagrams of the given sizes, and the TCP segments of the given ports."""

    def __init__(self, sizes: Collection[int], ports: Collection[int]) -> None:
        self._sizes = sizes
        self._ports = ports
        self.packets = 0
        self.unknown_links: Counter[int] = Counter()
        self.snap_length: int | None = None  # the shortest to which a packet that could be FCI was cut
        self.first_fragments = 0  # of datagrams of the given sizes
        self.joined = 0
        self._unfinished: dict[tuple[int, int, int], _Fragments] = {}

    def read(self, packets: Iterable[Packet], datagram: OnDatagram, segment: Callable[[float, Segment], None]) -> None:
        sizes = self._sizes
        for time, link, data in packets:
            self.packets += 1
            if not (layout := _LINKS.get(link)):
                self.unknown_links[link] += 1
                continue
            type_at, at = layout
            end = len(data)
            if at + 20 > end:
                continue
            if type_at is not None:
                kind = data[type_at] << 8 | data[type_at + 1]
                while kind != _IPV4 and kind in _VLAN and at + 24 <= end:
                    kind = data[at + 2] << 8 | data[at + 3]
                    at += 4
                if kind != _IPV4:
                    continue
            first, total, number, fragment, protocol, source, target = _IP(data, at)
            if not 0x45 <= first <= 0x4F:
                continue
            stop = at + total if total else end  # with segmentation offload, the length may be left to the card
            at += 4 * (first & 15)
            if stop < end:
                end = stop  # Ethernet's padding or checksum
            if protocol == IPPROTO_UDP:
                if fragment & (_MORE_FRAGMENTS | _FRAGMENT_OFFSET):
                    if whole := self._join(time, (source, target, number), fragment, stop - at, data[at:end], end):
                        source_port, target_port, _ = _UDP(whole[0])
                        datagram(time, source, source_port, target, target_port, whole[0][8:], whole[1])
                elif (size := stop - at - 8) in sizes:
                    payload = data[at + 8 : end]
                    holes: Holes = ()
                    if end < stop:
                        self._note_snap(end)
                        payload, holes = payload.ljust(size, b"\0"), ((len(payload), size),)
                    if at + 8 <= end:
                        source_port, target_port, _ = _UDP(data, at)
                        datagram(time, source, source_port, target, target_port, payload, holes)
            elif protocol == IPPROTO_TCP and at + 14 <= end and not fragment & _FRAGMENT_OFFSET:
                source_port, target_port, sequence, acknowledged, words, flags = _TCP(data, at)
                at += 4 * (words >> 4)
                if (source_port in self._ports or target_port in self._ports) and at <= stop:
                    if end < stop:
                        self._note_snap(end)
                    ends = (source, source_port, target, target_port)
                    segment(time, Segment(*ends, sequence, acknowledged, flags, stop - at, data[at:end]))

    def _note_snap(self, length: int) -> None:
        self.snap_length = min(length, self.snap_length or length)

    def _join(
        self, time: float, key: tuple[int, int, int], fragment: int, size: int, captured: bytes, length: int
    ) -> tuple[bytes, Holes] | None:
        offset = 8 * (fragment & _FRAGMENT_OFFSET)
        if size <= 0 or offset + size > max(self._sizes) + 8:
            return None
        if not offset:
            if len(captured) < 8 or _UDP(captured)[2] - 8 not in self._sizes:
                return None
            self.first_fragments += 1
            if len(captured) < size:
                self._note_snap(length)
        known = self._unfinished.get(key)
        if not known or abs(time - known.time) > _PATIENCE or len(known.parts) > _MOST_FRAGMENTS:
            known = self._unfinished[key] = _Fragments(time)
            if len(self._unfinished) > _MOST_UNFINISHED:
                del self._unfinished[next(iter(self._unfinished))]
        known.parts[offset] = size, captured
        if not fragment & _MORE_FRAGMENTS:
            known.size = offset + size
        if not (whole := known.joined()):
            return None
        del self._unfinished[key]
        self.joined += 1
        return whole if len(whole[0]) - 8 in self._sizes else None

"""The packets of a pcap or pcapng file, also of one that is gzipped, cut short or damaged.

dpkt parses the file's header and the blocks that describe interfaces. Its readers are not used for the packets: they
give no offsets, know one interface only, and trust a damaged length.
"""

import contextlib
import gzip
import os
import re
import struct
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

import dpkt
from dpkt import pcap, pcapng

from franka_sim._util.errors import SetupError
from franka_sim.apps.recording.capture.magic import GZIP, OTHER_PACKERS, PCAP, PCAPNG

MOST_BYTES = 100 * 10**9
MOST_DAMAGED = 1000  # places
_MOST_RECORD = 1 << 20  # bytes; tcpdump's snap length is a quarter of it
_WINDOW = 4 * _MOST_RECORD
_MOST_INTERFACES = 4096
_BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_SECTION, _STATISTICS = pcapng.PCAPNG_BT_SHB, 5  # kinds of block
_BLOCK = {order: struct.Struct(order + "2I").unpack_from for order in "<>"}
_PACKET = {  # the interface, the time's two halves and the captured length, by kind of block and byte order
    kind: {order: struct.Struct(order + layout).unpack_from for order in "<>"}
    for kind, layout in ((pcapng.PCAPNG_BT_EPB, "4I"), (pcapng.PCAPNG_BT_PB, "H2x3I"))
}
_DROP_OPTIONS = (5, 7)  # isb_ifdrop and isb_osdrop
_BAD_BLOCK = (dpkt.Error, struct.error, ValueError, IndexError)

Packet: TypeAlias = tuple[float, int, bytes, int, int, int]
"""Seconds since `began`, the link type, a buffer, the packet's start and end in it, and the buffer's file offset."""


class _Interface(NamedTuple):
    link: int
    per_second: int
    offset: int  # s


class CaptureFile:
    """An open capture. What it says about cuts, damage and drops is complete once `packets` has run to its end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.began: int | None = None  # the whole Unix second of the first packet
        self.is_cut = False
        self.damaged = 0  # bytes that were skipped
        self.damaged_places = 0
        self.untimed = 0  # packets in blocks that have no time
        self._drops: dict[tuple[int, int], int] = {}  # by section and interface
        self._file = self._open()
        weakref.finalize(self, self._file.close)
        self._size = os.fstat(self._file.fileno()).st_size
        self._check_size(self._size)

    @property
    def dropped(self) -> int:
        """The packets that the capturing program says it has dropped. Only Wireshark's pcapng files tell."""
        return sum(self._drops.values())

    def read(self, offset: int, size: int) -> bytes:
        try:
            return os.pread(self._file.fileno(), size, offset)
        except OSError as error:
            raise SetupError(f"cannot read {self.path}: {error.strerror}") from None

    def packets(self) -> Iterator[Packet]:
        head = self.read(0, pcap.FileHdr.__hdr_len__)
        if packer := OTHER_PACKERS.get(head[:4]):
            raise SetupError(f"{self.path} is compressed with {packer}; unpack it first, or save it with gzip")
        if head[:4] not in (*PCAP, PCAPNG):
            what = "does not begin as a pcap or pcapng file does" if head else "is empty"
            raise SetupError(f"{self.path} {what}; capture with tcpdump -w FILE, and stop it before you read the file")
        if len(head) < pcap.FileHdr.__hdr_len__:
            raise SetupError(f"{self.path} is cut short within its header, and holds no packet")
        return self._blocks() if head[:4] == PCAPNG else self._records(head)

    def _open(self) -> IO[bytes]:
        if self.path.exists() and not self.path.is_file():
            raise SetupError(f"{self.path} is not a regular file; a capture is read twice, so save it to one")
        try:
            with self.path.open("rb") as file:
                return self._unpacked() if file.read(len(GZIP)) == GZIP else self.path.open("rb")
        except OSError as error:
            raise SetupError(f"cannot read {self.path}: {error.strerror}") from None

    def _unpacked(self) -> IO[bytes]:
        """A nameless copy, because gzip cannot be read from the middle."""
        with contextlib.ExitStack() as stack, gzip.open(self.path) as packed:
            copy = stack.enter_context(tempfile.TemporaryFile())
            try:
                while part := packed.read1(_WINDOW):
                    self._check_size(copy.tell() + len(part))
                    copy.write(part)
                    copy.flush()
            except EOFError:
                self.is_cut = True
            except (zlib.error, gzip.BadGzipFile) as error:  # what came before the fault may be wrong too
                raise SetupError(f"{self.path} is a damaged gzip file ({error}); copy it again") from None
            except OSError as error:
                place = f"{tempfile.gettempdir()}: {error.strerror}"
                raise SetupError(f"cannot unpack {self.path} into {place}; set TMPDIR, or run gunzip") from None
            stack.pop_all()
        return copy

    def _check_size(self, size: int) -> None:
        if size > MOST_BYTES:
            raise SetupError(f"{self.path} holds more than {MOST_BYTES / 1e9:g} GB; split it with editcap -i SECONDS")

    def _records(self, head: bytes) -> Iterator[Packet]:
        order, per_second = PCAP[head[:4]]
        link = (pcap.LEFileHdr if order == "<" else pcap.FileHdr)(head).linktype & 0xFFFF  # the rest tells of checksums
        unpack = struct.Struct(order + "4I").unpack_from
        second = 0

        def follows(data: bytes, at: int) -> bool:
            """Whether two sound headers begin here, or one that ends the file. Their time must be near the last."""
            for _ in range(2):
                if at + 16 > len(data):
                    return at == len(data)
                when, part, size, whole = unpack(data, at)
                if not (0 < size <= whole < _MOST_RECORD and part < per_second and when):
                    return False
                if second and abs(when - second) > 86400:
                    return False
                at += 16 + size
            return True

        # A record's two lengths are below 2^20, and not 0.
        lengths = rb"(?!\0{4})..[\0-\x0f]\0" if order == "<" else rb"(?!\0{4})\0[\0-\x0f].."
        header = re.compile(rb"(?=.{8}" + 2 * lengths + rb")", re.DOTALL)
        base = len(head)
        held: Packet | None = None  # damage that has reached the next header has probably begun within this packet
        while base < self._size:
            data, at = self.read(base, _WINDOW), 0
            while at + 16 <= len(data):
                when, part, size, whole = unpack(data, at)
                if not (0 < size <= whole < _MOST_RECORD and part < per_second):
                    self.damaged += held[4] - held[3] if held else 0
                    held = None
                    at = self._skip_damage(base + at, header, follows) - base
                    break
                if (end := at + 16 + size) > len(data):
                    break
                if self.began is None:
                    self.began = when
                second = when
                if held:
                    yield held
                held = when - self.began + part / per_second, link, data, at + 16, end, base
                at = end
            if not at:
                self.is_cut = True
                break
            base += at
        if held:
            yield held

    def _blocks(self) -> Iterator[Packet]:
        order = "<"
        interfaces: list[_Interface | None] = []
        section = base = 0

        def follows(data: bytes, at: int) -> bool:
            size = data[at + 4 : at + 8]
            end = at + int.from_bytes(size, "little" if order == "<" else "big")
            return end >= at + 32 and data[end - 4 : end] == size

        while base < self._size:
            data, at = self.read(base, _WINDOW), 0
            while at + 12 <= len(data):
                kind, size = _BLOCK[order](data, at)
                if kind == _SECTION:
                    order = _BYTE_ORDERS.get(data[at + 8 : at + 12], order)
                    (size,) = struct.unpack_from(order + "I", data, at + 4)
                    interfaces, section = [], base + at
                end = at + size
                is_sound = 12 <= size <= _MOST_RECORD and size % 4 == 0
                if is_sound and end > len(data):
                    break
                if not is_sound or data[end - 4 : end] != data[at + 4 : at + 8]:
                    header = re.compile(re.escape(struct.pack(order + "I", pcapng.PCAPNG_BT_EPB)))
                    at = self._skip_damage(base + at, header, follows) - base
                    break
                if kind in _PACKET and size >= 32:
                    number, high, low, length = _PACKET[kind][order](data, at + 8)
                    if number < len(interfaces) and (interface := interfaces[number]) and length <= size - 32:
                        link, per_second, offset = interface
                        when, part = divmod(high << 32 | low, per_second)
                        if self.began is None:
                            self.began = when + offset
                        yield (
                            when + offset - self.began + part / per_second,
                            link,
                            data,
                            at + 28,
                            at + 28 + length,
                            base,
                        )
                    else:
                        self.damaged += size
                elif kind == pcapng.PCAPNG_BT_IDB and len(interfaces) < _MOST_INTERFACES:
                    interfaces.append(_interface(data[at:end], order))
                elif kind == _STATISTICS:
                    self._note_drops(data[at:end], order, section)
                elif kind == pcapng.PCAPNG_BT_SPB:
                    self.untimed += 1
                at = end
            if not at:
                self.is_cut = True
                return
            base += at

    def _note_drops(self, block: bytes, order: str, section: int) -> None:
        option = pcapng.PcapngOptionLE if order == "<" else pcapng.PcapngOption
        with contextlib.suppress(*_BAD_BLOCK):
            (number,) = struct.unpack_from(order + "I", block, 8)
            at, count = 20, 0
            while at < len(block) - 4:
                each = option(block[at : at + 4 + 0xFFFF])
                count += struct.unpack(order + "Q", each.data)[0] if each.code in _DROP_OPTIONS else 0
                at += 4 + each.len + -each.len % 4
            if len(self._drops) < _MOST_INTERFACES:
                self._drops[section, number] = count

    def _skip_damage(self, start: int, header: re.Pattern[bytes], follows: Callable[[bytes, int], bool]) -> int:
        """The offset of the next sound record after a damaged one, or the file's size."""
        found = self._size
        self.damaged_places += 1
        for base in range(start + 1, self._size if self.damaged_places <= MOST_DAMAGED else 0, _MOST_RECORD):
            data = self.read(base, 3 * _MOST_RECORD + 32)
            places = (each.start() for each in header.finditer(data, 0, _MOST_RECORD + 16))
            if (at := next((at for at in places if follows(data, at)), None)) is not None:
                found = base + at
                break
        self.damaged += found - start
        return found


def _interface(block: bytes, order: str) -> _Interface | None:
    try:
        parsed = (pcapng.InterfaceDescriptionBlockLE if order == "<" else pcapng.InterfaceDescriptionBlock)(block)
        options = {option.code: option.data for option in parsed.opts}
        resolution = options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, b"\6")[0]
        (offset,) = struct.unpack(order + "q", options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    except _BAD_BLOCK:
        return None
    return _Interface(parsed.linktype, (2 if resolution & 0x80 else 10) ** (resolution & 0x7F), offset)

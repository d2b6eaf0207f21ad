"""Finds the records of an MCAP file, also behind a damaged part, where the library's readers stop."""

import io
import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.stream_reader import get_chunk_data_stream

from franka_sim.apps.recording.flight.format import MAGIC

_RECORD = struct.Struct("<BQ")  # its opcode and its length
_CHUNK = struct.Struct("<QQQII")  # first and last stamp, size and checksum unpacked, length of the compression's name
_MESSAGE = struct.Struct("<BQHIQQ")  # opcode, length, channel, sequence, stamp, publishing time
_FOOTER = struct.Struct("<BQQQI8s")  # opcode, length, where the index and its table begin, checksum, MAGIC
_START = re.compile(rb"(?=[\x06\x0c\x0f].{4}\0{4})", re.DOTALL)  # of a chunk, of metadata, or of the data's end
_BLOCK = 1 << 20  # bytes searched at once
_MOST = 1 << 28  # bytes in a record, packed or not


class Chunk(NamedTuple):
    """Where a chunk lies in the file, and the stamps in ns that its header gives, which no checksum covers."""

    offset: int
    size: int
    first: int
    last: int


@dataclass
class Container:
    """What an open file's record headers say. Chunks are read and checked only by `unpack`."""

    descriptor: int
    chunks: list[Chunk] = field(default_factory=list)
    metadata: list[records.Metadata] = field(default_factory=list)
    damaged: list[tuple[int, int]] = field(default_factory=list)  # ranges of bytes without a record, but for a cut end
    has_index: bool = False  # a writer begins the index only after its last message

    def __post_init__(self) -> None:
        self.size = os.fstat(self.descriptor).st_size
        tail = self._read(max(0, self.size - _FOOTER.size), _FOOTER.size).rjust(_FOOTER.size, b"\0")
        opcode, _, index, _, _, magic = _FOOTER.unpack(tail)
        self.has_index = magic == MAGIC and opcode == Opcode.FOOTER and 0 < index < self.size
        self.is_mcap = MAGIC in (magic, self._read(0, len(MAGIC)))
        if self.is_mcap:
            self._walk()

    def unpack(self, chunk: Chunk) -> bytes | None:
        """The chunk's records, or None if it is damaged."""
        packed = self._read(chunk.offset + _RECORD.size, chunk.size - _RECORD.size)
        try:
            record = records.Chunk.read(ReadDataStream(io.BytesIO(packed)))
            stream, size = get_chunk_data_stream(record, validate_crc=True)
            return stream.read(size)
        except Exception:  # MCAP, its compression and its checksum each raise their own kinds
            return None

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self.descriptor, size, offset)

    def _walk(self) -> None:
        offset = previous = len(MAGIC)
        while offset < self.size:
            if (record := self._record(offset)) is None:
                # From inside the previous record, which is shorter than it says if bytes were taken out of the file.
                if (found := self._search(previous + 1)) is None:
                    self.damaged += [(offset, self.size)] * self.has_index
                    return
                self.damaged.append((min(offset, found), found))
                offset = previous = found
                continue
            opcode, end, content = record
            if opcode == Opcode.DATA_END:
                self.has_index |= self._read(end, 1) not in (b"", bytes([Opcode.FOOTER]))
                return
            if isinstance(content, Chunk):
                self.chunks.append(content)
            elif content:
                self.metadata.append(content)
            previous = offset
            offset = end

    def _search(self, start: int) -> int | None:
        for offset in range(start, self.size, _BLOCK):
            for match in _START.finditer(self._read(offset, _BLOCK + _RECORD.size)):
                if self._record(offset + match.start()):
                    return offset + match.start()
        return None

    def _record(self, offset: int) -> tuple[int, int, Chunk | records.Metadata | None] | None:
        """The opcode, the end and the content of the record there, if its lengths agree with each other."""
        head = self._read(offset, 128).ljust(128, b"\0")
        opcode, length = _RECORD.unpack_from(head)
        body = head[_RECORD.size :]
        end = offset + _RECORD.size + length
        if length > _MOST or end > self.size:
            return None
        if opcode == Opcode.CHUNK:
            first, last, unpacked, _, name = _CHUNK.unpack_from(body)
            packed = int.from_bytes(body[_CHUNK.size + name :][:8], "little")
            if unpacked <= _MOST and packed and length == _CHUNK.size + name + 8 + packed:
                return opcode, end, Chunk(offset, end - offset, first, last)
        elif opcode in (Opcode.METADATA, Opcode.ATTACHMENT):
            stream = ReadDataStream(io.BytesIO(self._read(offset + _RECORD.size, length)))
            try:
                content = (records.Metadata if opcode == Opcode.METADATA else records.Attachment).read(stream)
            except Exception:  # a wrong length, or text that is not UTF-8
                return None
            if content.name and stream.count == length:
                return opcode, end, content if isinstance(content, records.Metadata) else None
        elif (
            (opcode == Opcode.MESSAGE_INDEX and length == 6 + int.from_bytes(body[2:6], "little"))
            or (opcode == Opcode.DATA_END and length == 4)
            or (opcode == Opcode.HEADER and offset == len(MAGIC))
        ):
            return opcode, end, None
        return None


def messages(data: bytes) -> Iterator[tuple[int, int, memoryview]]:
    """The channel, the stamp and the content of each message in an unpacked chunk."""
    view = memoryview(data)
    offset = 0
    while offset + _MESSAGE.size <= len(data):
        opcode, length, channel, _, stamp, _ = _MESSAGE.unpack_from(data, offset)
        end = offset + _RECORD.size + length
        if opcode == Opcode.MESSAGE:
            yield channel, stamp, view[offset + _MESSAGE.size : end]
        offset = end


def definitions(data: bytes) -> Iterator[records.Schema | records.Channel]:
    """The schemas and channels in an unpacked chunk."""
    offset = 0
    while offset < len(data):
        opcode, length = _RECORD.unpack_from(data, offset)
        offset += _RECORD.size
        if opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
            kind = records.Schema if opcode == Opcode.SCHEMA else records.Channel
            yield kind.read(ReadDataStream(io.BytesIO(data[offset : offset + length])))
        offset += length

"""The packets of a pcap or pcapng file, which libpcap reads. The file may be gzipped, rotated, cut short or damaged.

The run.pcap1, run.pcap2 and so on of `tcpdump -C` are read after run.pcap. Other series must be joined with mergecap.
"""

import contextlib
import gzip
import itertools
import os
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TypeAlias

import cypcap

from franka_sim._util.errors import SetupError
from franka_sim.apps.recording.capture.magic import GZIP, MAGICS, OTHER_PACKERS
from franka_sim.apps.recording.capture.spool import temporary_folder

MOST_BYTES = 100 * 10**9
_PART = 1 << 20  # bytes
_LAST_SECOND = 2**32  # of Unix time, as pcap has it
_REORDERED = 1.0  # s by which a rotated file may begin before the last one's end

Packet: TypeAlias = tuple[float, int, bytes]
"""Seconds since `began`, libpcap's link type, and the captured bytes."""


class CaptureFile:
    """A capture. What it says about itself is complete once `packets` has run to its end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.paths: list[Path] = []  # those that have packets: `path`, and the ones that `tcpdump -C` went on in
        self.began = 0  # the whole Unix second of the first packet
        self.is_cut = False
        self.damage = ""  # why libpcap has stopped before the end
        self._latest = 0.0  # the Unix time at which the last file ends
        self._size = 0

    def packets(self) -> Iterator[Packet]:
        yield from self._read(self.path)
        for number in itertools.count(1) if self.path.suffix.lower() == ".pcap" else ():
            path = self.path.with_name(f"{self.path.name}{number}")
            if self.is_cut or self.damage or len(self.paths) < number or not (path.is_file() and path.stat().st_size):
                return
            yield from self._read(path)

    def _read(self, path: Path) -> Iterator[Packet]:
        """Nothing of a file that begins before the last one ends: an earlier capture has left that one."""
        held: Packet | None = None  # damage that has reached the next header has probably begun within this packet
        with self._open(path) as file:
            try:
                with cypcap.open_offline(f"/dev/fd/{file.fileno()}") as reader:
                    link = int(reader.datalink())
                    for header, data in reader:
                        time = header.ts
                        if not (data and 0 <= time < _LAST_SECOND):
                            self.damage = "a packet is empty, or its time is impossible"
                            return
                        if held:
                            yield held
                        elif time < self._latest - _REORDERED:
                            return
                        else:
                            self.began = self.began if self.paths else int(time)
                            self.paths.append(path)
                        held = time - self.began, link, data
            except cypcap.Error as error:
                if "first interface" in error.msg:
                    fix = "capture on the robot's interface alone, or split the file as docs/capture.md shows"
                    raise SetupError(f"{path} mixes unlike interfaces ({error.msg}); {fix}") from None
                if "truncated" not in error.msg:
                    self.damage = error.msg
                    return
                self.is_cut = True
        if held:
            self._latest = held[0] + self.began
            yield held

    def _open(self, path: Path) -> IO[bytes]:
        if path.exists() and not path.is_file():
            raise SetupError(f"{path} is not a regular file; save the capture to one")
        with contextlib.ExitStack() as stack:
            try:
                file: IO[bytes] = stack.enter_context(path.open("rb"))
                if os.pread(file.fileno(), len(GZIP), 0) == GZIP:
                    file.close()
                    file = stack.enter_context(tempfile.TemporaryFile(dir=temporary_folder()))
                    self._unpack(path, file)
                else:
                    self._count(os.fstat(file.fileno()).st_size)
                head = os.pread(file.fileno(), 4, 0)
            except OSError as error:
                raise SetupError(f"cannot read {path}: {error.strerror}") from None
            if packer := OTHER_PACKERS.get(head):
                raise SetupError(f"{path} is compressed with {packer}; unpack it first, or save it with gzip")
            if head not in MAGICS:
                what = "does not begin as a pcap or pcapng file does" if head else "is empty"
                raise SetupError(f"{path} {what}; capture with tcpdump -w FILE, and stop it before you read the file")
            stack.pop_all()
        return file

    def _unpack(self, path: Path, copy: IO[bytes]) -> None:
        with gzip.open(path) as packed:
            try:
                while part := packed.read1(_PART):
                    self._count(len(part))
                    copy.write(part)
                    copy.flush()
            except EOFError:
                self.is_cut = True
            except (zlib.error, gzip.BadGzipFile) as error:  # what came before the fault may be wrong too
                raise SetupError(f"{path} is a damaged gzip file ({error}); copy it again") from None
            except OSError as error:
                place = f"{temporary_folder()}: {error.strerror}"
                raise SetupError(f"cannot unpack {path} into {place}; set TMPDIR, or run gunzip") from None
        copy.seek(0)

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > MOST_BYTES:
            raise SetupError(f"{self.path} holds more than {MOST_BYTES / 1e9:g} GB; split it with editcap -i SECONDS")

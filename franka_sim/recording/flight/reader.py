"""Reads a flight recording, also one that a kill has cut short.

Opening it notes where each of its chunks lies, and keeps the events. States and poses stay on disk until they are
asked for, so memory does not grow with the recording's length.
"""

import bisect
import functools
import io
import json
import logging
import math
import os
import weakref
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
from mcap import records
from mcap.stream_reader import StreamReader, breakup_chunk, get_chunk_data_stream
from numpy.typing import NDArray

from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Event
from franka_sim.recording.flight import format as form
from franka_sim.recording.flight.about import About, RecordedEvent
from franka_sim.recording.flight.timeline import Timeline, in_words
from franka_sim.viewer.trace import TRACE, WINDOW, ReflexTrace, Trace, between, trace_of

log = logging.getLogger(__name__)

_WORLD_EVERY = 10  # ticks; nobody watches more than 100 frames a second
_STRAY = 4096  # ticks by which an event may be written ahead of the states
_KEPT = 64  # decoded chunks, of at most 1 MB each; more than the viewer's plots span


@dataclass(frozen=True)
class Piece:
    """What one chunk holds, which is a fifth of a second or so. Any part may be empty."""

    traces: dict[str, Trace]
    world_times: NDArray[np.int64]
    worlds: NDArray[np.void]


class Flight:
    """An open recording, or the part of it from `first` to `last`. Times are ticks since its server started."""

    about: About

    def __init__(self, path: Path, first: int = 0, last: int | None = None) -> None:
        self.events: list[RecordedEvent] = []
        self._began: int | None = None
        """The wall time of tick 0 in ns, once the metadata is read."""
        self._path, self._span = path, (first, math.inf if last is None else last)
        self._definitions: dict[int, bytes] = {}
        self._topics: dict[int, str] = {}
        self._dtypes: dict[str, np.dtype[np.void]] = {}
        self._chunks = np.array(self._scan(), np.int64).reshape(-1, 4)
        self._recent = functools.lru_cache(_KEPT)(self._piece)
        self.roles = self.about["shape"]["roles"]
        begins, ends = (self._edge(backwards) for backwards in (False, True))
        if begins is None or ends is None or not any(len(piece.worlds) for piece in self.pieces()):
            raise SetupError(f"{path} holds no ticks{' in that span' if first or last else ''}")
        self.first, self.last = begins, ends
        self.dropped = sum(event["count"] for _, event in self.events if event["kind"] == "dropped")
        self.reflexes = [(at, event) for at, event in self.events if event["kind"] == "reflex"]
        jumps = [(at, round(1000 * event["time"])) for at, event in self.events if event["kind"] == "reset"]
        # An event's time is exact, where a scene's latency delays the state's.
        earlier = [time + begins - at for at, time in jumps if at < begins]
        time = earlier[-1] if earlier else int(self.trace(self.roles[0], begins, 1)["message_id"][0])
        self.timeline = Timeline(begins, ends, time, jumps)
        self._reset_ids = [event["id"] for at, event in self.events if event["kind"] == "reset" and at >= begins]

    def pieces(self) -> Iterator[Piece]:
        return map(self._piece, range(len(self._chunks)))

    def states(self, role: str) -> Iterator[NDArray[np.void]]:
        """A robot's whole states, a chunk at a time."""
        topic = f"/{role}/state"
        return (self._tables(index, [topic])[topic][1] for index in range(len(self._chunks)))

    def trace(self, role: str, at: float, count: int) -> Trace:
        """The last `count` states up to that tick, or as many as there are."""
        parts, missing = [np.zeros(0, TRACE)], count
        for piece in self._back_from(at):
            parts.append(between(piece.traces[role], 0, math.floor(at))[-missing:])
            if not (missing := missing - len(parts[-1])):
                break
        return np.concatenate(parts[::-1])

    def world(self, at: float) -> np.void:
        """The last pose up to that tick, or else the first."""
        for piece in self._back_from(at):
            if count := int(np.searchsorted(piece.world_times, at, "right")):
                return cast(np.void, piece.worlds[count - 1])
        return cast(np.void, next(piece.worlds[0] for piece in self.pieces() if len(piece.worlds)))

    def stamp(self, event: Event) -> str:
        """Its robot time in words, with the number of resets before it."""
        return in_words(1000 * event["time"], bisect.bisect_right(self._reset_ids, event["id"]))

    def reflex(self, at: int, event: Event) -> ReflexTrace:
        return ReflexTrace.at(event, at, between(self.trace(str(event["role"]), at, WINDOW + 1), at - WINDOW, at))

    def _back_from(self, at: float) -> Iterator[Piece]:
        return (self._recent(int(index)) for index in np.flatnonzero(self._chunks[:, 2] <= at)[::-1])

    def _edge(self, backwards: bool) -> int | None:
        """The tick of the first or the last state."""
        for index in range(len(self._chunks))[:: -1 if backwards else 1]:
            if len(trace := self._piece(index).traces[self.roles[0]]):
                return int(trace["elapsed"][-1 if backwards else 0])
        return None

    def _piece(self, index: int) -> Piece:
        *states, worlds = self._tables(index, [*(f"/{role}/state" for role in self.roles), form.WORLD_TOPIC]).values()
        traces = {role: trace_of(at, rows, rows) for role, (at, rows) in zip(self.roles, states, strict=True)}
        return Piece(traces, *worlds)

    def _tables(self, index: int, topics: list[str]) -> dict[str, tuple[NDArray[np.int64], NDArray[np.void]]]:
        """The ticks and the messages of these topics in one chunk."""
        offset, size, *_ = self._chunks[index].tolist()
        data = io.BytesIO(os.pread(self._file.fileno(), size, offset))
        try:
            chunk = next(StreamReader(data, skip_magic=True, emit_chunks=True).records)
            assert isinstance(chunk, records.Chunk)
            contents = breakup_chunk(chunk, validate_crc=True)
        except Exception:  # it was sound when the file was opened
            raise SetupError(f"{self._path} has changed since it was opened") from None
        found: dict[str, list[tuple[int, bytes]]] = defaultdict(list)
        for topic, elapsed, message in self._messages(contents):
            if topic != form.WORLD_TOPIC or elapsed % _WORLD_EVERY == 0:
                found[topic].append((elapsed, message))

        def table(topic: str) -> tuple[NDArray[np.int64], NDArray[np.void]]:
            dtype = self._dtypes[topic]
            rows = b"".join(message[len(form.CDR) :].ljust(dtype.itemsize, b"\0") for _, message in found[topic])
            return np.array([at for at, _ in found[topic]], np.int64), np.frombuffer(rows, dtype)

        return {topic: table(topic) for topic in topics}

    def _messages(self, contents: list[records.McapRecord]) -> Iterator[tuple[str, int, bytes]]:
        first, last = self._span
        for record in contents:
            if isinstance(record, records.Message) and first <= (elapsed := self._elapsed(record.log_time)) <= last:
                yield self._topics[record.channel_id], elapsed, record.data

    def _elapsed(self, stamp: int) -> int:
        return (stamp - (self._began or 0)) // form.TICK

    def _scan(self) -> list[tuple[int, int, int, int]]:
        """Returns the offset, size, first tick and last tick of each chunk in the span."""
        chunks: list[tuple[int, int, int, int]] = []
        try:
            self._file = self._path.open("rb")
            weakref.finalize(self, self._file.close)
            chunks.extend(self._index(self._file))  # keeps those before any damage
        except OSError as error:
            raise SetupError(f"cannot read {self._path}: {error.strerror}") from None
        except SetupError:
            raise
        except Exception as error:  # the container, its compression and its checksums each have their own
            if self._began is not None:
                log.warning("%s ends in a damaged part (%r), which is left out", self._path, error)
        if self._began is None:
            raise SetupError(f"{self._path} is not a recording from run-franka-sim-server --record")
        return chunks

    def _index(self, file: BinaryIO) -> Iterator[tuple[int, int, int, int]]:
        offset = 0
        for record in StreamReader(file, emit_chunks=True, validate_crcs=True).records:
            if isinstance(record, records.Metadata) and record.name == form.METADATA:
                self.about, self._began = _about(self._path, record.metadata)
            elif isinstance(record, records.Chunk) and self._began is not None:
                first, last = self._elapsed(record.message_start_time), self._elapsed(record.message_end_time)
                if first > self._span[1] + _STRAY:
                    return
                in_span = first <= self._span[1] and last >= self._span[0]
                if in_span or not self._topics:
                    self._note(record)
                if in_span:
                    yield offset, file.tell() - offset, first, last
            offset = file.tell()

    def _note(self, chunk: records.Chunk) -> None:
        """Checks a chunk, and takes its definitions and events."""
        stream, size = get_chunk_data_stream(chunk, validate_crc=True)
        if self._topics and b'"kind"' not in stream.read(size):  # every event has that key, and few chunks have one
            return
        contents = breakup_chunk(chunk)
        for record in contents:
            if isinstance(record, records.Schema):
                self._definitions[record.id] = record.data
            elif isinstance(record, records.Channel):
                self._topics[record.id] = record.topic
                if record.topic != form.EVENTS_TOPIC:
                    self._dtypes[record.topic] = form.dtype_of(self._definitions[record.schema_id])
        for topic, elapsed, message in self._messages(contents):
            if topic == form.EVENTS_TOPIC:
                self.events.append((elapsed, json.loads(form.string_of(message))))


def _about(path: Path, metadata: dict[str, str]) -> tuple[About, int]:
    if int(metadata["version"]) > form.VERSION:
        raise SetupError(f"{path} has version {metadata['version']}, and this release reads {form.VERSION}; upgrade it")
    about = json.loads(metadata["about"])
    return about, int(about["began"])

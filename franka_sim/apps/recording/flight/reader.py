"""Reads a flight recording, also one that is cut short or damaged, and warns of what it lacks.

Opening it notes where each of its chunks lies, and keeps the events. States and poses stay on disk until they are
asked for, so memory does not grow with the recording's length.
"""

import bisect
import functools
import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Event
from franka_sim.apps.recording.flight import format as form
from franka_sim.apps.recording.flight import losses
from franka_sim.apps.recording.flight.file import FlightFile
from franka_sim.apps.recording.flight.survey import Survey
from franka_sim.apps.recording.flight.timeline import Timeline, in_words
from franka_sim.apps.recording.trace import TRACE, WINDOW, ReflexTrace, Trace, between, trace_of

log = logging.getLogger(__name__)

_WORLD_EVERY = 10  # ticks; nobody watches more than 100 frames a second
_KEPT = 64  # decoded chunks, of at most 1 MB each; more than the viewer's plots span


@dataclass(frozen=True)
class Piece:
    """What one chunk holds, which is a fifth of a second or so. Any part may be empty."""

    traces: dict[str, Trace]
    world_times: NDArray[np.int64]
    worlds: NDArray[np.void]


class Flight:
    """An open recording, or the part of it from `first` to `last`. Times are ticks since its server started."""

    def __init__(self, path: Path, first: int = 0, last: int | None = None, warn: bool = True) -> None:
        """Logs each of its `losses` as a warning, unless the caller shows them itself."""
        self._file = file = FlightFile(path)
        self._span = (first, math.inf if last is None else last)
        self._survey = survey = Survey(file, *self._span)
        self.about, self.roles, self.events = file.about, file.about["shape"]["roles"], survey.events
        self._first_ticks = np.array([chunk.first for chunk in survey.chunks], np.int64)
        self._recent = functools.lru_cache(_KEPT)(self._piece)
        begins, ends = (self._edge(backwards) for backwards in (False, True))
        if begins is None or ends is None or not any(len(piece.worlds) for piece in self.pieces()):
            why = "; it is damaged there" if survey.gaps else "; it was cut short" * (file.ending == "cut")
            raise SetupError(f"{path} holds no ticks{' in that span' if first or last else ''}{why}")
        self.first, self.last, self.gaps = begins, ends, survey.gaps
        self.dropped = sum(event["count"] for _, event in self.events if event["kind"] == "dropped")
        self.reflexes = [(at, event) for at, event in self.events if event["kind"] == "reflex"]
        self._set_clock()
        self.losses = losses.in_words(file, survey, self.timeline, self.dropped)
        """What the recording lacks, as sentences about "it". A whole recording has none."""
        for loss in self.losses if warn else ():
            log.warning("warning: %s: %s", path, loss)

    def pieces(self) -> Iterator[Piece]:
        return map(self._piece, range(len(self._first_ticks)))

    def states(self, role: str) -> Iterator[NDArray[np.void]]:
        """A robot's whole states, a chunk at a time."""
        topic = f"/{role}/state"
        return (self._tables(index, [topic])[topic][1] for index in range(len(self._first_ticks)))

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
        return (self._recent(int(index)) for index in np.flatnonzero(self._first_ticks <= at)[::-1])

    def _edge(self, backwards: bool) -> int | None:
        """The tick of the first or the last state."""
        for index in range(len(self._first_ticks))[:: -1 if backwards else 1]:
            if len(trace := self._piece(index).traces[self.roles[0]]):
                return int(trace["elapsed"][-1 if backwards else 0])
        return None

    def _piece(self, index: int) -> Piece:
        *states, worlds = self._tables(index, [*(f"/{role}/state" for role in self.roles), form.WORLD_TOPIC]).values()
        traces = {role: trace_of(at, rows, rows) for role, (at, rows) in zip(self.roles, states, strict=True)}
        return Piece(traces, *worlds)

    def _tables(self, index: int, topics: list[str]) -> dict[str, tuple[NDArray[np.int64], NDArray[np.void]]]:
        """The ticks and the messages of these topics in one chunk."""
        if (messages := self._file.messages(self._survey.chunks[index].chunk)) is None:
            raise SetupError(f"{self._file.path} has changed since it was opened")
        first, last = self._span
        found: dict[str, list[tuple[int, memoryview]]] = defaultdict(list)
        for topic, elapsed, message in messages:
            if first <= elapsed <= last and (topic != form.WORLD_TOPIC or elapsed % _WORLD_EVERY == 0):
                found[topic].append((elapsed, message))

        def table(topic: str) -> tuple[NDArray[np.int64], NDArray[np.void]]:
            dtype = self._file.dtypes[topic]
            rows = b"".join(bytes(data[len(form.CDR) :]).ljust(dtype.itemsize, b"\0") for _, data in found[topic])
            return np.array([at for at, _ in found[topic]], np.int64), np.frombuffer(rows, dtype)

        return {topic: table(topic) for topic in topics}

    def _set_clock(self) -> None:
        """An event's time is exact, where a scene's latency delays the state's. So states only bridge a gap."""
        resets = [(at, event) for at, event in self.events if event["kind"] == "reset"]
        jumps = [(at, round(1000 * event["time"])) for at, event in resets]
        earlier = [time + self.first - at for at, time in jumps if at < self.first]
        time = earlier[-1] if earlier else self._state_time(self.first)
        self.timeline = Timeline(self.first, self.last, time, jumps)
        self._reset_ids = [event["id"] + 0.0 for at, event in resets if at >= self.first]
        for before, after in ((gap.before, gap.after) for gap in self.gaps):
            if before is None or after is None or before < self.first or after > self.last:
                continue
            passed = self._state_time(after) - self._state_time(before)
            if passed != after - before and not any(before <= at < after for at, _ in jumps):  # its event is lost
                bisect.insort(jumps, (after - 1, round(self.timeline.robot_time(before)) + passed - 1))
                told = [event["id"] for at, event in self.events if at < after and event["kind"] != "dropped"]
                bisect.insort(self._reset_ids, max(told, default=0) + 0.5)
                self.timeline = Timeline(self.first, self.last, time, jumps)

    def _state_time(self, at: int) -> int:
        return int(self.trace(self.roles[0], at, 1)["message_id"][0])

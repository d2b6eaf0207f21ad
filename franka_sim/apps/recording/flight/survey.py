"""One pass over a span of a recording, which finds its sound chunks, its events and its gaps."""

import json
from dataclasses import dataclass

from franka_sim.apps.recording.flight import format as form
from franka_sim.apps.recording.flight.about import RecordedEvent
from franka_sim.apps.recording.flight.container import Chunk
from franka_sim.apps.recording.flight.file import FlightFile


@dataclass(frozen=True)
class Sound:
    """A chunk whose checksum holds, and the tick of its earliest message."""

    chunk: Chunk
    first: int


@dataclass(frozen=True)
class Gap:
    """Missing states or damaged bytes, between the states of two ticks. None stands for the file's start or end."""

    before: int | None
    after: int | None
    is_damaged: bool

    @property
    def missing(self) -> int:
        """The ticks between, where that is known."""
        return 0 if self.before is None or self.after is None else self.after - self.before - 1


class Survey:
    """Every tick has a state, so a gap in the first robot's states is a gap in the recording, whatever made it."""

    def __init__(self, file: FlightFile, first: int, last: float) -> None:
        self.chunks: list[Sound] = []
        self.events: list[RecordedEvent] = []
        self.gaps: list[Gap] = []
        self.last_state: int | None = None
        """Of the whole file, whatever the span."""
        self._file, self._first, self._last = file, first, last
        self._is_damaged = self._has_skipped = False
        chunks, holes = file.container.chunks, [start for start, _ in reversed(file.container.damaged)]
        # No checksum covers a chunk's own stamps, so it is skipped only if its neighbours' agree.
        sides = [-1 if file.tick(each.last) < first else int(file.tick(each.first) > last) for each in chunks]
        for index, chunk in enumerate(chunks):
            while holes and holes[-1] <= chunk.offset:
                self._is_damaged = bool(holes.pop())
            if sides[index] and len(set(sides[max(0, index - 1) : index + 2])) == 1 and index + 2 < len(chunks):
                self._has_skipped = True
            else:
                self._read(chunk)
        if self._is_damaged or holes:
            self._note(Gap(self.last_state, None, True))

    def _read(self, chunk: Chunk) -> None:
        if (messages := self._file.messages(chunk)) is None:
            self._is_damaged = True
            return
        states, earliest = f"/{self._file.about['shape']['roles'][0]}/state", None
        for topic, at, content in messages:
            if topic == states:
                if self._is_damaged or self._has_skipped or self.last_state not in (None, at - 1):
                    if not self._has_skipped:
                        self._note(Gap(self.last_state, at, self._is_damaged))
                    self._is_damaged = self._has_skipped = False
                self.last_state = at
            if self._first <= at <= self._last:
                earliest = at if earliest is None else min(earliest, at)
                if topic == form.EVENTS_TOPIC:
                    self.events.append((at, json.loads(form.string_of(content))))
        if earliest is not None:
            self.chunks.append(Sound(chunk, earliest))

    def _note(self, gap: Gap) -> None:
        if (gap.before is None or gap.before < self._last) and (gap.after is None or gap.after > self._first):
            self.gaps.append(gap)

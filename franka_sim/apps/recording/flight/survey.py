"""One pass over a span of a recording, which finds its sound chunks, its events, and what it lacks."""

import json

from franka_sim.apps.recording.flight import format as form
from franka_sim.apps.recording.flight.container import Chunk
from franka_sim.apps.recording.flight.file import FlightFile
from franka_sim.apps.recording.run import Gap, RecordedEvent
from franka_sim.apps.recording.timeline import Timeline

POSE_EVERY = 10  # ticks between the poses that are read; nobody watches more than 100 frames a second
_MOST_GAPS = 5  # with a sentence of their own
_ENDINGS = {
    "cut": "its disk was full, its recorder was killed or is still writing, or this is a partial copy",
    "server_died": "the server was killed or has crashed",
}


class Survey:
    """What a recording holds from tick `first` to tick `last`.

    Every tick has a state, so a gap in the first robot's states is a gap in the recording, whatever made it.
    """

    def __init__(self, file: FlightFile, first: int, last: float) -> None:
        self.chunks: list[Chunk] = []  # those whose checksum holds
        self.starts: list[int] = []  # the tick of each one's earliest message
        self.events: list[RecordedEvent] = []
        self.gaps: list[Gap] = []
        self.span: tuple[int, int] | None = None  # the ticks of the first and the last state
        self.times: dict[int, int] = {}  # by tick, the `message_id` of the first state and of those around each gap
        self.has_poses = False
        self.last_state: int | None = None  # its tick, in the whole file
        self._last_time = 0
        self._file = file
        self._first, self._last = first, last
        self._is_damaged = self._has_skipped = False
        chunks = file.container.chunks
        holes = [start for start, _ in reversed(file.container.damaged)]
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

    def losses(self, timeline: Timeline) -> list[str]:
        """A sentence for each loss, which calls the recording "it" and gives robot times."""
        said = []
        if earlier := self._file.metadata.get("continues"):
            said.append(f"it lacks the run's start, which is in {earlier}, whose recorder died")
        if self._file.metadata.get("was_damaged"):
            said.append("it was converted from a damaged recording, and lacks whatever was damaged there")
        said += [_gap(gap, timeline) for gap in self.gaps[:_MOST_GAPS]]
        if more := self.gaps[_MOST_GAPS:]:
            said.append(f"it has {len(more)} more gaps, of {sum(gap.missing for gap in more)} ms in all")
        ids = [event["id"] for _, event in self.events if event["kind"] != "dropped"]
        if ids and (lost := max(ids) - min(ids) + 1 - len(ids)) and any(gap.is_damaged for gap in self.gaps):
            said.append(f"it lacks at least {lost} of its events, by their numbers")
        if dropped := sum(event["count"] for _, event in self.events if event["kind"] == "dropped"):
            said.append(f"its recorder fell behind, and dropped {dropped} samples and events")
        if why := _ENDINGS.get(self._file.ending):
            is_shown = self.last_state is not None and self.last_state <= timeline.last
            when = f"at {timeline.stamp(timeline.last)}" if is_shown else "after this span"
            said.append(f"it was cut short {when}, and lacks whatever followed: {why}")
        return said

    def _read(self, chunk: Chunk) -> None:
        if (messages := self._file.messages(chunk)) is None:
            self._is_damaged = True
            return
        states = f"/{self._file.about['shape']['roles'][0]}/state"
        ticks = []
        for topic, at, content in messages:
            if topic == states:
                self._follow(at, form.message_id(content))
            if self._first <= at <= self._last:
                ticks.append(at)
                if topic == form.EVENTS_TOPIC:
                    self.events.append((at, json.loads(form.string_of(content))))
                elif topic == form.WORLD_TOPIC and at % POSE_EVERY == 0:
                    self.has_poses = True
        if ticks:
            self.chunks.append(chunk)
            self.starts.append(min(ticks))

    def _follow(self, at: int, time: int) -> None:
        """Takes the next state's tick and `message_id`."""
        if not self._has_skipped and (self._is_damaged or self.last_state not in (None, at - 1)):
            self._note(Gap(self.last_state, at, self._is_damaged))
            self.times |= {} if self.last_state is None else {self.last_state: self._last_time, at: time}
        if self._first <= at <= self._last:
            self.span = (self.span[0] if self.span else at, at)
            self.times.setdefault(self.span[0], time)
        self._is_damaged = self._has_skipped = False
        self.last_state = at
        self._last_time = time

    def _note(self, gap: Gap) -> None:
        if (gap.before is None or gap.before < self._last) and (gap.after is None or gap.after > self._first):
            self.gaps.append(gap)


def _gap(gap: Gap, timeline: Timeline) -> str:
    before, after = (None if at is None else timeline.stamp(at) for at in (gap.before, gap.after))
    if gap.missing:
        cause = ", because that part is damaged" * gap.is_damaged
        return f"it lacks the {gap.missing} ms between {before} and {after}, and any event in them{cause}"
    if before and after:
        return f"it is damaged at {before}, where it lacks no state, but may lack an event"
    return f"it is damaged {f'after {before}' if before else f'before {after}'}, and lacks whatever was there"

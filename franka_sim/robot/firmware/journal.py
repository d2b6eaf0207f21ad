"""The latest events of a rig, numbered, so that a reader can ask for those that it has not seen."""

import bisect
import heapq
import itertools
import operator
from collections import deque
from collections.abc import Callable, Iterable, Mapping

from franka_sim.api.answers import Breach, Event, EventKind, Events

KEPT = 1000
KEPT_LONGER: dict[EventKind, int] = {"reflex": 100_000, "incident": 1000, "rejected": 1000, "limit_warning": 1000}
"""The kinds that explain a failure, and how many of each are kept whatever else happens."""
_id = operator.itemgetter("id")


class Journal:
    """A rig's latest events, and the listeners that hear of each new one. `seconds` gives the robot time."""

    def __init__(self, seconds: Callable[[], float]) -> None:
        self._seconds = seconds
        self._events: deque[Event] = deque(maxlen=KEPT)
        self._failures = {kind: deque[Event](maxlen=most) for kind, most in KEPT_LONGER.items()}
        self._last = 0
        self.listeners: list[Callable[[Event], None]] = []

    def follow(self, listener: Callable[[Event], None]) -> None:
        """Calls the listener with each event so far, and with each to come."""
        for event in self._events:
            listener(event)
        self.listeners.append(listener)

    def add(
        self, kind: EventKind, role: str | None, message: str, errors: Iterable[str] = (), breach: Breach | None = None
    ) -> Event:
        now = self._seconds()
        return self._tell(Event(id=0, time=now, kind=kind, role=role, message=message, errors=[*errors], breach=breach))

    def add_reset(self, message: str, varied: Mapping[str, float]) -> None:
        """Tells of a reset or a restored snapshot, with the variations' values that hold from now on."""
        event = Event(id=0, time=self._seconds(), kind="reset", role=None, message=message, errors=[], breach=None)
        self._tell(event | {"varied": dict(varied)} if varied else event)

    def recall(self, reflex: Event) -> None:
        """Tells of a reflex that a snapshot has brought back. It is a fault, so that nobody counts it twice."""
        self._tell(reflex | {"kind": "fault"})

    def _tell(self, event: Event) -> Event:
        self._last = event["id"] = self._last + 1
        self._events.append(event)
        if event["kind"] in self._failures:
            self._failures[event["kind"]].append(event)
        for listener in self.listeners:
            listener(event)
        return event

    def since(self, seen: int) -> Events:
        """At most KEPT events, in order.

        If there were more, failures take the place of the oldest others. The first half of the answer then skips no
        failure that is kept, so a reader gets them all by asking again from there.
        """
        events = [event for event in self._events if event["id"] > seen]
        if self._last - seen > KEPT:
            half = KEPT // 2
            older, newer = events[:half], events[half:]
            kept = heapq.merge(*(_after(seen, each) for each in self._failures.values()), key=_id)
            failures = [event for event in itertools.islice(kept, half) if event["id"] < newer[0]["id"]]
            known = set(map(_id, failures))
            others = [event for event in reversed(older) if event["id"] not in known][: half - len(failures)]
            events = sorted(failures + others, key=_id) + newer
        return Events(events=events, last_id=self._last, missed=max(0, self._last - seen - len(events)))


def _after(seen: int, events: deque[Event]) -> Iterable[Event]:
    return itertools.islice(events, bisect.bisect_right(events, seen, key=_id), None)

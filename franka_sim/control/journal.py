"""The latest events of a rig, numbered, so that a reader can ask for those that it has not seen."""

from collections import deque
from collections.abc import Callable, Iterable

from franka_sim.wire.sim_answers import Event, EventKind, Events

KEPT = 1000


class Journal:
    def __init__(self, seconds: Callable[[], float]) -> None:
        self._seconds = seconds
        self._events: deque[Event] = deque(maxlen=KEPT)
        self._last = 0

    def add(self, kind: EventKind, role: str | None, message: str, errors: Iterable[str] = ()) -> None:
        self._last += 1
        self._events.append(
            Event(id=self._last, time=self._seconds(), kind=kind, role=role, message=message, errors=list(errors))
        )

    def since(self, seen: int) -> Events:
        events = [event for event in self._events if event["id"] > seen]
        return Events(events=events, last_id=self._last, missed=max(0, self._last - seen - len(events)))

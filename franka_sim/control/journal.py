"""The latest events of a rig, numbered, so that a reader can ask for those that it has not seen."""

from collections import deque
from collections.abc import Callable, Iterable

from franka_sim.wire.sim_answers import Breach, Event, EventKind, Events

KEPT = 1000


class Journal:
    def __init__(self, seconds: Callable[[], float]) -> None:
        self._seconds = seconds
        self._events: deque[Event] = deque(maxlen=KEPT)
        self._last = 0
        self.listeners: list[Callable[[Event], None]] = []

    def follow(self, listener: Callable[[Event], None]) -> None:
        """Tells it of the events so far, and of all to come."""
        for event in self._events:
            listener(event)
        self.listeners.append(listener)

    def add(
        self, kind: EventKind, role: str | None, message: str, errors: Iterable[str] = (), breach: Breach | None = None
    ) -> None:
        self._last += 1
        event = Event(
            id=self._last,
            time=self._seconds(),
            kind=kind,
            role=role,
            message=message,
            errors=list(errors),
            breach=breach,
        )
        self._events.append(event)
        for listener in self.listeners:
            listener(event)

    def since(self, seen: int) -> Events:
        events = [event for event in self._events if event["id"] > seen]
        return Events(events=events, last_id=self._last, missed=max(0, self._last - seen - len(events)))

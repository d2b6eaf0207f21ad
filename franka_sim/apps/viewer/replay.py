"""A flight recording, as the browser viewer's source."""

import bisect
import functools
import threading
import time
from collections import defaultdict

import numpy as np

from franka_sim.api.answers import Event
from franka_sim.api.errors import Refused
from franka_sim.apps.recording.flight.reader import Flight
from franka_sim.apps.recording.trace import ReflexTrace, Trace, tells_of_reflex
from franka_sim.apps.viewer.source import Moment
from franka_sim.apps.viewer.view import Button, Mark, Playback, Request, Status
from franka_sim.world.scene.tasks.condition import HOLD

_MOST_MARKS = 200  # of each kind; more would not fit on the slider
_FASTEST = 16.0


class ReplaySource:
    """Plays a recording on the wall clock, in a loop. Its visitors can seek, pause and change the speed."""

    def __init__(self, flight: Flight) -> None:
        self._flight, self.limits = flight, flight.about["limits"]
        self._told: dict[str, list[tuple[int, Event]]] = defaultdict(list)
        self._resets = [(at, event) for at, event in flight.events if event["kind"] == "reset"]
        for at, event in flight.events:
            if event["kind"] != "dropped" and tells_of_reflex(event):
                self._told[str(event["role"])].append((at, event))
        self._reflex = functools.lru_cache(len(flight.roles))(
            lambda role, index: flight.reflex(*self._told[role][index])
        )
        self._marks = [
            Mark(
                at=at,
                kind="reset" if kind == "reset" else "reflex",
                text=f"{event['role'] or ''} {kind} at {flight.stamp(event)}".strip(),
            )
            for kind, events in (
                ("reset", [each for each in self._resets if each[0] >= flight.first]),
                ("reflex", flight.reflexes),
            )
            for at, event in events[:: len(events) // _MOST_MARKS + 1]
        ]
        self._turn = threading.Lock()  # for the next four, so that playing never overwrites a seek
        self._position, self._wall, self._playing, self._speed = float(flight.first), time.monotonic(), True, 1.0
        self._at, self._held = flight.first, 0

    def moment(self) -> Moment:
        flight = self._flight
        with self._turn:
            before, self._wall = self._wall, time.monotonic()
            if self._playing:
                ahead = min(flight.last, self._position + (self._wall - before) * 1000 * self._speed)
                self._position = flight.first if self._position >= flight.last else ahead
            self._at = int(self._position)
        world = flight.world(self._at)
        self._held = int(world["held"])
        return Moment(world["positions"], world["looks"] if "looks" in (world.dtype.names or ()) else np.zeros(0))

    def history(self, role: str, ticks: int, stride: int) -> Trace:
        return self._flight.trace(role, self._at, ticks)[::-stride][::-1]

    def reflex(self, role: str) -> ReflexTrace | None:
        if not (count := bisect.bisect_right(self._told[role], self._at, key=lambda told: told[0])):
            return None
        reflex, reset = self._reflex(role, count - 1), self._last_reset()
        # The first release did not tell of a reflex that a snapshot brought back.
        is_over = reset and reset["id"] > reflex.event["id"] and not self.history(role, 1, 1)[-1]["has_errors"]
        return None if is_over else reflex

    def status(self) -> Status:
        self.moment()  # so that it shows every seek so far
        flight, reset = self._flight, self._last_reset()
        rows = [("replay", loss) for loss in flight.losses or ["the recording is whole"]]
        rows += [("last reset", reset["message"])] if reset else []
        if task := flight.about["task"]:
            rows += [("task", task), ("", "solved" if self._held >= HOLD else "not solved")]
        buttons = [
            Button(do="pause" if self._playing else "resume", label="Pause" if self._playing else "Play", why_not=""),
            Button(do="next_reflex", label="Next reflex", why_not="This recording has none." * (not flight.reflexes)),
        ]
        playback = Playback(first=flight.first, last=flight.last, at=self._at, speed=self._speed, marks=self._marks)
        return Status(flight.timeline.stamp(self._at), rows, buttons, playback=playback)

    def act(self, request: Request) -> None:
        flight = self._flight
        with self._turn:
            if request.do == "next_reflex" and (times := [at for at, _ in flight.reflexes]):
                self._seek(next((at for at in times if at > self._position), times[0]))
                self._playing = False
            elif request.do == "seek":
                self._seek(request.value)
            elif request.do == "speed":
                self._speed = min(request.value, _FASTEST)
            elif request.do in ("pause", "resume"):
                self._playing = request.do == "resume"
            else:
                raise Refused(409, "Replay", "A replay cannot do that.")

    def frame(self, camera: str) -> bytes:
        raise Refused(404, "Replay", "A replay has no cameras.")

    def _seek(self, at: float) -> None:
        self._position, self._wall = min(max(at, self._flight.first), self._flight.last), time.monotonic()

    def _last_reset(self) -> Event | None:
        """The state of a reset's own tick is from before it."""
        count = bisect.bisect_left(self._resets, self._at, key=lambda reset: reset[0])
        return self._resets[count - 1][1] if count else None

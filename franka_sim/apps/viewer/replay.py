"""A recorded run, as the browser viewer's source."""

import bisect
import functools
import threading
import time
from collections import defaultdict
from typing import Literal

import numpy as np

from franka_sim.api.answers import SAFETY_STOP, Event
from franka_sim.api.errors import Refused
from franka_sim.apps.recording.run import Run
from franka_sim.apps.recording.trace import TRACE, ReflexTrace, Trace, tells_of_reflex
from franka_sim.apps.viewer.view import MOST_INCIDENTS, Button, Mark, Moment, Playback, Request, Status
from franka_sim.world.scene.tasks.condition import HOLD

_MOST_MARKS = 200  # of each kind; more would not fit on the slider
_FASTEST = 16.0
_SILENT = 100  # ticks without a state, after which a captured robot counts as having no client


class ReplaySource:
    """Plays a recording on the wall clock, in a loop. Its visitors can seek, pause and change the speed.

    All visitors share one position. A replay shows no cameras and no margins.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self.limits = {role: robot.limits or {} for role, robot in run.robots.items()}
        self._resets = [(at, event) for at, event in run.events if event["kind"] == "reset"]
        self._told: dict[str, list[tuple[int, Event]]] = defaultdict(list)  # each robot's reflexes
        for at, event in run.events:
            if event["kind"] != "dropped" and tells_of_reflex(event):
                self._told[str(event["role"])].append((at, event))
        self._recoveries = [(at, event) for at, event in run.events if event["kind"] == "recovered"]
        self._reflex = functools.lru_cache(len(run.robots))(lambda role, index: run.reflex(*self._told[role][index]))
        self._stops = sorted(at for at, _ in run.reflexes + run.incidents)  # of the button for the next reflex
        marked: dict[Literal["reset", "reflex", "incident"], list[tuple[int, Event]]] = {
            "reset": [each for each in self._resets if each[0] >= run.first],
            "reflex": run.reflexes,
            "incident": run.incidents,
        }
        self._marks = [
            Mark(at=at, kind=kind, text=_mark_text(kind, event, run.timeline.stamp_of(event)))
            for kind, events in marked.items()
            for at, event in events[:: len(events) // _MOST_MARKS + 1]
        ]
        self._marks.sort(key=lambda mark: mark["at"])
        self._turn = threading.Lock()  # guards the next four, so that playing never overwrites a seek
        self._position = float(run.first)  # in ticks
        self._wall = time.monotonic()  # when the position was set
        self._playing = True
        self._speed = 1.0
        self._at = run.first  # the tick that is shown

    def moment(self) -> Moment:
        run = self._run
        with self._turn:
            before = self._wall
            self._wall = time.monotonic()
            if self._playing:
                ahead = min(run.last, self._position + (self._wall - before) * 1000 * self._speed)
                self._position = run.first if self._position >= run.last else ahead
            self._at = int(self._position)
        pose = run.pose(self._at)
        return Moment(pose["positions"], pose["looks"] if "looks" in (pose.dtype.names or ()) else np.zeros(0))

    def history(self, role: str, ticks: int, stride: int) -> Trace:
        """A capture has no states while a robot has no client. One empty state then says so."""
        since = self._at - max(ticks, _SILENT) if self._run.capture else 0
        if not len(trace := self._run.trace(role, self._at, ticks, since)):
            trace = np.zeros(1, TRACE)
            trace["elapsed"] = self._at
        return trace[::-stride][::-1]

    def reflex(self, role: str) -> ReflexTrace | None:
        if not (count := bisect.bisect_right(self._told[role], self._at, key=lambda told: told[0])):
            return None
        reflex = self._reflex(role, count - 1)
        reset = self._last_reset()
        return None if reset and reset["id"] > reflex.event["id"] else reflex

    def status(self) -> Status:
        self.moment()  # so that it shows every seek so far
        run = self._run
        reset = self._last_reset()
        rows = [
            ("replay", loss) for loss in run.losses or [f"the {'capture' if run.capture else 'recording'} is whole"]
        ]
        rows += [("", "a capture shows no objects and no lift, and the base by its odometry")] if run.capture else []
        rows += [("file", str(run.path)), ("length", f"{(run.last - run.first) / 1000:.3f} s")]
        rows += [("last reset", reset["message"])] if reset else []
        if task := run.world and run.world.task:
            rows += [("task", task), ("", "solved" if run.pose(self._at)["held"] >= HOLD else "not solved")]
        onwards = "Next reflex or incident" if run.incidents else "Next reflex"
        buttons = [
            Button(do="pause" if self._playing else "resume", label="Pause" if self._playing else "Play", why_not=""),
            Button(do="next_reflex", label=onwards, why_not="This recording has none." * (not self._stops)),
        ]
        playback = Playback(first=run.first, last=run.last, at=self._at, speed=self._speed, marks=self._marks)
        count = bisect.bisect_right(run.incidents, self._at, key=lambda told: told[0])
        latest = run.incidents[max(0, count - MOST_INCIDENTS) : count]
        incidents = [event for _, event in latest if not reset or event["id"] > reset["id"]]
        stops = {role: cause for role in run.robots if (cause := self._safety_stop(role))}
        clock = run.timeline.stamp(self._at)
        return Status(clock, rows, buttons, incidents=incidents, safety_stops=stops, playback=playback)

    def act(self, request: Request) -> None:
        with self._turn:
            if request.do == "next_reflex" and (times := self._stops):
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
        self._position = min(max(at, self._run.first), self._run.last)
        self._wall = time.monotonic()

    def _safety_stop(self, role: str) -> str:
        """The explanation of that robot's safety stop, until its recovery."""
        if not (reflex := self.reflex(role)) or SAFETY_STOP not in reflex.event["errors"]:
            return ""
        since = (event for at, event in self._recoveries if reflex.elapsed <= at <= self._at)
        is_over = any(event["role"] == role and event["id"] > reflex.event["id"] for event in since)
        return "" if is_over else reflex.event["message"]

    def _last_reset(self) -> Event | None:
        """The last reset before the tick that is shown. The state of a reset's own tick is from before the reset."""
        count = bisect.bisect_left(self._resets, self._at, key=lambda reset: reset[0])
        return self._resets[count - 1][1] if count else None


def _mark_text(kind: str, event: Event, stamp: str) -> str:
    """A reset's message has its seed."""
    if kind == "reset":
        return f"reset to {stamp}: {event['message']}"
    return f"{event['role']} {'safety stop' if SAFETY_STOP in event.get('errors', ()) else kind} at {stamp}"

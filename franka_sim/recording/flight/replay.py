"""A flight recording, as the browser viewer's source."""

import bisect
import functools
import time
from typing import TYPE_CHECKING

import numpy as np

from franka_sim.recording.flight.reader import Flight
from franka_sim.scene.tasks.condition import HOLD
from franka_sim.viewer.source import Moment
from franka_sim.viewer.trace import ReflexTrace, Trace

if TYPE_CHECKING:
    import viser

_SPEEDS = ("0.1", "0.25", "1", "4")


class ReplaySource:
    """Plays a recording on the wall clock, in a loop, with controls to seek, to pause and to change the speed."""

    def __init__(self, flight: Flight) -> None:
        self._flight = flight
        self._first, self._last = flight.first, flight.last
        self._reflex = functools.lru_cache(1)(flight.reflex)  # the panel redraws when it gets another object
        self._at, self._wall, self._held = float(self._first), time.monotonic(), 0

    def add_controls(self, gui: "viser.GuiApi") -> None:
        self._slider = gui.add_slider(
            "Time (s)", self._first / 1000, max(self._last, self._first + 1) / 1000, 0.001, self._first / 1000
        )
        self._playing = gui.add_checkbox("Play", True)
        self._speed = gui.add_dropdown("Speed", _SPEEDS, initial_value="1")
        self._slider.on_update(self._seek)
        gui.add_button("Next reflex", visible=bool(self._flight.reflexes)).on_click(self._to_next_reflex)

    def moment(self) -> Moment:
        before, self._wall = self._wall, time.monotonic()
        if self._playing.value:
            self._at = (
                self._first
                if self._at >= self._last
                else min(self._last, self._at + (self._wall - before) * 1000 * float(self._speed.value))
            )
        self._slider.value = round(self._at) / 1000
        world = self._flight.world(self._at)
        self._held = int(world["held"])
        return Moment(world["positions"], world["looks"] if "looks" in (world.dtype.names or ()) else np.zeros(0))

    def history(self, role: str, ticks: int, stride: int) -> Trace:
        return self._flight.trace(role, max(self._at, self._first), ticks)[::-stride][::-1]

    def reflex(self) -> ReflexTrace | None:
        count = bisect.bisect_right(self._flight.reflexes, self._at, key=lambda reflex: reflex[0])
        return self._reflex(count - 1) if count else None

    def status(self) -> list[tuple[str, str]]:
        rows = [
            ("replay", f"{self._at / 1000:.2f} of {self._last / 1000:.2f} s, {self._flight.dropped} samples dropped")
        ]
        if task := self._flight.about["task"]:
            rows += [("task", task), ("", "solved" if self._held >= HOLD else "not solved")]
        return rows

    def _seek(self, event: "viser.GuiEvent[viser.GuiSliderHandle[float]]") -> None:
        if event.client is not None:  # and not our own update
            self._at = self._slider.value * 1000

    def _to_next_reflex(self, _: object) -> None:
        times = [min(self._last, at + 1) for at, _ in self._flight.reflexes]
        self._playing.value = False
        self._at = next((at for at in times if at > self._at), times[0])

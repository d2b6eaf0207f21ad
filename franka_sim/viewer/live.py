"""A running server, as the browser viewer's source."""

import contextlib
import functools
from collections.abc import Callable

import numpy as np
import viser
from numpy.typing import NDArray

from franka_sim.api import answers, requests
from franka_sim.ipc.caller import ServerCaller
from franka_sim.ipc.messages.control import route_call
from franka_sim.ipc.messages.startup import FeedLayout, TimedEvent, ViewerSetup
from franka_sim.ipc.messages.view import IsUserStopPressed, Pull, RecoverAll
from franka_sim.ipc.ring import SLOTS, Ring, slot_dtype
from franka_sim.scene.tasks.task import unmet
from franka_sim.viewer.source import Moment
from franka_sim.viewer.trace import WINDOW, ReflexTrace, Trace, between, trace_of


class LiveSource:
    """Reads states and poses from the ring, and calls the server for its health and for the panel's buttons."""

    def __init__(self, server: ServerCaller, setup: ViewerSetup, feed: FeedLayout) -> None:
        self._server, self._roles, self._task = server, feed["shape"]["roles"], feed["task"]
        self._ring = Ring(setup.ring, slot_dtype(**feed["shape"]))
        self._reflex: ReflexTrace | None = None

    def add_controls(self, gui: viser.GuiApi) -> None:
        def button(
            label: str, hint: str, action: Callable[[], None], color: str | None = None
        ) -> viser.GuiButtonHandle:
            handle = gui.add_button(label, hint=hint, color=color)
            handle.on_click(functools.partial(_click, action))
            return handle

        button("Reset", "Lays the scene out with the next seed", self._reset)
        self._stop = button("User stop", "Presses or releases every robot's stop button", self._toggle_stop, "red")
        button("Recover", "automaticErrorRecovery, for every robot in a reflex", self._recover)
        self._pause = button("Pause", "Stops or restarts robot time", self._toggle_pause)

    def moment(self) -> Moment | None:
        if self._server.closed.is_set():
            return None
        while not self._server.events.empty():
            self._hear(self._server.events.get())
        sample = self._latest(1)[-1]
        return Moment(sample["positions"], sample["looks"])

    def history(self, role: str, ticks: int, stride: int) -> Trace:
        samples = self._latest(ticks, stride)
        return trace_of(samples["elapsed"], samples[role]["state"], samples[role])

    def reflex(self) -> ReflexTrace | None:
        return self._reflex

    def status(self) -> list[tuple[str, str]]:
        health = self._health()
        self._pause.label = "Resume" if health["paused"] else "Pause"
        self._stop.label = "Release the stop" if self._server.call(IsUserStopPressed()) else "User stop"
        pace = f"{health['rate']:.2f}x real time{', in lockstep' * health['lockstep']}"
        rows = [("time", f"{health['time']:.1f} s, {'paused' if health['paused'] else pace}")]
        if recording := health["recording"]:
            progress = f"{recording['ticks'] / 1000:.0f} s, {recording['dropped']} dropped"
            rows.append(("recording", recording["error"] or progress))
        if mirror := health["mirror"]:
            flow = "no data" if mirror["stale"] else f"{mirror['rate']:.0f} Hz, {1000 * mirror['lag']:.0f} ms behind"
            rows.append(("mirror", f"{mirror['source']}: {flow}"))
        if self._task:
            task = self._server.call(route_call(requests.TASK_STATUS, requests.Empty()))
            rows += [
                ("task", self._task),
                ("", f"solved, held for {task['held_s']:.1f} s" if task["success"] else unmet(task)),
            ]
        return rows

    def pull(self, pull: Pull) -> None:
        self._server.call(pull)

    def _latest(self, count: int, stride: int = 1) -> NDArray[np.void]:
        """Every `stride`th of the ring's last `count` samples, ending with the newest."""
        end = self._ring.count
        return self._ring.read(end - 1 - min(end - 1, count - 1) // stride * stride, end, stride)

    def _hear(self, timed: TimedEvent) -> None:
        event, elapsed = timed.event, timed.elapsed
        if event["kind"] == "reset":
            self._reflex = None
        elif event["kind"] == "reflex" and (role := event["role"]):
            behind = int(self._latest(1)[-1]["elapsed"]) - elapsed
            samples = self._latest(min(SLOTS, max(0, behind) + 2 * WINDOW))
            samples = samples[samples["ticked"] == 1]
            trace = trace_of(samples["elapsed"], samples[role]["state"], samples[role])
            self._reflex = ReflexTrace(event, elapsed, between(trace, elapsed - WINDOW, elapsed))

    def _health(self) -> answers.Health:
        return self._server.call(route_call(requests.HEALTH, requests.Empty()))

    def _reset(self) -> None:
        self._server.call(route_call(requests.RESET, requests.Reset(randomize=True)))

    def _recover(self) -> None:
        self._server.call(RecoverAll())

    def _toggle_pause(self) -> None:
        self._server.call(route_call(requests.RESUME if self._health()["paused"] else requests.PAUSE, requests.Empty()))

    def _toggle_stop(self) -> None:
        button = requests.Button(pressed=not self._server.call(IsUserStopPressed()))
        for role in self._roles:
            self._server.call(route_call(requests.USER_STOP, button, role))


def _click(action: Callable[[], None], _event: object) -> None:
    with contextlib.suppress(ConnectionError):
        action()

"""A running server, as the browser viewer's source."""

import contextlib
import functools
from typing import Any

from franka_sim.api.task import unmet
from franka_sim.ipc.channel import SIM, VIEW
from franka_sim.ipc.link import Link
from franka_sim.ipc.ring import SLOTS, Ring, slot_dtype
from franka_sim.viewer.source import Moment
from franka_sim.viewer.trace import WINDOW, ReflexTrace, Trace, between, trace_of


class LiveSource:
    def __init__(self, link: Link, feed: Any) -> None:
        self._link, self._roles, self._task = link, feed["shape"]["roles"], feed["task"]
        self._ring = Ring(link.setup["ring"], slot_dtype(**feed["shape"]))
        self._reflex: ReflexTrace | None = None
        self._buttons: dict[str, Any] = {}
        self._stopped = False

    def add_controls(self, gui: Any) -> None:
        for label, hint in (
            ("Reset", "Lays the scene out with the next seed"),
            ("User stop", "Presses or releases every robot's stop button"),
            ("Recover", "automaticErrorRecovery, for every robot in a reflex"),
            ("Pause", "Stops or restarts robot time"),
        ):
            self._buttons[label] = gui.add_button(label, hint=hint, color="red" if label == "User stop" else None)
            self._buttons[label].on_click(functools.partial(self._press, label))

    def moment(self) -> Moment | None:
        if self._link.closed.is_set():
            return None
        while not self._link.events.empty():
            self._hear(**self._link.events.get())
        sample = self._latest(1)[-1]
        return Moment(sample["positions"], sample["looks"])

    def history(self, role: str, ticks: int, stride: int) -> Trace:
        samples = self._latest(ticks, stride)
        return trace_of(samples["elapsed"], samples[role]["state"], samples[role])

    def reflex(self) -> ReflexTrace | None:
        return self._reflex

    def status(self) -> list[tuple[str, str]]:
        health = self._link.call(SIM, "health", {})
        self._buttons["Pause"].label = "Resume" if health["paused"] else "Pause"
        self._buttons["User stop"].label = "Release the stop" if self._stopped else "User stop"
        pace = (
            "paused" if health["paused"] else f"{health['rate']:.2f}x real time{', in lockstep' * health['lockstep']}"
        )
        rows = [("time", f"{health['time']:.1f} s, {pace}")]
        if recording := health["recording"]:
            rows.append(
                (
                    "recording",
                    recording["error"] or f"{recording['ticks'] / 1000:.0f} s, {recording['dropped']} dropped",
                )
            )
        if mirror := health["mirror"]:
            flow = "no data" if mirror["stale"] else f"{mirror['rate']:.0f} Hz, {1000 * mirror['lag']:.0f} ms behind"
            rows.append(("mirror", f"{mirror['source']}: {flow}"))
        if self._task:
            task = self._link.call(SIM, "task_status", {})
            rows += [
                ("task", self._task),
                ("", f"solved, held for {task['held_s']:.1f} s" if task["success"] else unmet(task)),
            ]
        return rows

    def pull(self, body: str, point: list[float], target: list[float] | None) -> None:
        self._link.call(VIEW, "pull", {"body": body, "point": point, "target": target})

    def _latest(self, count: int, stride: int = 1) -> Any:
        end = self._ring.count
        return self._ring.read(end - 1 - min(end - 1, count - 1) // stride * stride, end, stride)

    def _hear(self, event: Any, elapsed: int) -> None:
        if event["kind"] == "reset":
            self._reflex, self._stopped = None, False
        elif event["kind"] == "fault" and event["message"].startswith("user_stop"):
            self._stopped = event["message"].endswith("True")
        elif event["kind"] == "reflex":
            role, behind = event["role"], int(self._latest(1)[-1]["elapsed"]) - elapsed
            samples = self._latest(min(SLOTS, max(0, behind) + 2 * WINDOW))
            samples = samples[samples["ticked"] == 1]
            trace = trace_of(samples["elapsed"], samples[role]["state"], samples[role])
            self._reflex = ReflexTrace(event, elapsed, between(trace, elapsed - WINDOW, elapsed))

    def _press(self, label: str, _: Any) -> None:
        call = self._link.call
        with contextlib.suppress(ConnectionError):
            if label == "Reset":
                call(SIM, "reset", {"randomize": True})
            elif label == "Recover":
                call(VIEW, "recover")
            elif label == "Pause":
                call(SIM, "resume" if call(SIM, "health", {})["paused"] else "pause", {})
            else:
                pressed = not self._stopped
                for role in self._roles:
                    call(SIM, "user_stop", {"role": role, "pressed": pressed})

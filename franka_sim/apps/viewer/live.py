"""A running server, as the browser viewer's source."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from franka_sim.api import requests
from franka_sim.api.answers import Event, Health, Margin
from franka_sim.api.margins import in_words
from franka_sim.apps.recording.trace import WINDOW, ReflexTrace, Trace, tells_of_reflex, trace_of
from franka_sim.apps.viewer.operator import Operator
from franka_sim.apps.viewer.view import MOST_INCIDENTS, Gauge, Moment, Row, Status
from franka_sim.apps.viewer.words import in_page_words
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.control import route_call
from franka_sim.server.ipc.messages.startup import FeedLayout, TimedEvent, ViewerSetup
from franka_sim.server.ipc.messages.view import GetOverview, Overview, RobotOverview
from franka_sim.server.ipc.ring import SLOTS, Ring, slot_dtype
from franka_sim.world.scene.tasks.task import unmet
from franka_sim.world.sensors.scenery import Scenery


class LiveSource:
    """Reads states and poses from the ring, and calls the server for the rest. Its operator acts on requests."""

    def __init__(self, server: ServerCaller, setup: ViewerSetup, feed: FeedLayout, scenery: Scenery) -> None:
        self._server = server
        self._task = feed["task"]
        self.limits = feed["limits"]
        self._ring = Ring(setup.ring, slot_dtype(**feed["shape"]))
        self._reflexes: dict[str, ReflexTrace] = {}
        self._incidents: deque[Event] = deque(maxlen=MOST_INCIDENTS)
        self.operator = Operator(server, setup, scenery, self._task)
        self.act = self.operator.act
        self.frame = self.operator.frame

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

    def reflex(self, role: str) -> ReflexTrace | None:
        return self._reflexes.get(role)

    def status(self) -> Status:
        health = self._server.call(route_call(requests.HEALTH, requests.Empty()))
        overview = self._server.call(GetOverview())
        self.moment()  # so that each reflex in the overview has been heard of
        self.operator.note(overview, health["paused"])
        pace = f"{health['rate']:.2f}x real time{', in lockstep' * health['lockstep']}"
        return Status(
            f"{health['time']:.3f} s, {'paused' if health['paused'] else pace}",
            self._rows(health, overview),
            self.operator.buttons(),
            {role: _facts(robot) for role, robot in overview.robots.items()},
            {role: [_gauge(each) for each in robot.margins] for role, robot in overview.robots.items()},
            list(self._incidents),
            {role: robot.safety_stop for role, robot in overview.robots.items() if robot.safety_stop},
            operation=self.operator.operation(),
        )

    def _rows(self, health: Health, overview: Overview) -> list[Row]:
        rows = [("seed", str(overview.seed))]
        if self._task:
            task = self._server.call(route_call(requests.TASK_STATUS, requests.Empty()))
            progress = f"solved, held for {task['held_s']:.1f} s" if task["success"] else unmet(task)
            rows += [("task", self._task), ("", progress)]
        if overview.lift:
            rows.append(("lift", f"{round(1000 * overview.lift['position'])} mm, {overview.lift['state']}"))
        if recording := health["recording"]:
            rows.append(("recording", recording["error"] or f"{recording['path']}, {recording['dropped']} dropped"))
        if mirror := health["mirror"]:
            flow = "no data" if mirror["stale"] else f"{mirror['rate']:.0f} Hz, {1000 * mirror['lag']:.0f} ms behind"
            rows.append(("mirror", f"{mirror['source']}: {flow}"))
        return rows

    def _latest(self, count: int, stride: int = 1) -> NDArray[np.void]:
        """Every `stride`th of the ring's last `count` samples, ending with the newest."""
        end = self._ring.count
        return self._ring.read(end - 1 - min(end - 1, count - 1) // stride * stride, end, stride)

    def _hear(self, timed: TimedEvent) -> None:
        event = timed.event
        if event["kind"] == "reset":
            self._reflexes.clear()
            self._incidents.clear()
        elif event["kind"] == "incident":
            self._incidents.append(event)
        elif tells_of_reflex(event) and (role := event["role"]):
            behind = int(self._latest(1)[-1]["elapsed"]) - timed.elapsed
            samples = self._latest(min(SLOTS, max(0, behind) + 2 * WINDOW))
            samples = samples[samples["ticked"] == 1]
            trace = trace_of(samples["elapsed"], samples[role]["state"], samples[role])
            self._reflexes[role] = ReflexTrace.at(event, timed.elapsed, trace)


def _facts(robot: RobotOverview) -> list[str]:
    owner = f"owned by {robot.owner}" if robot.owner else f"FCI: {robot.motion}" if robot.motion else "no owner"
    facts = [in_page_words(owner), "brakes locked" if robot.brakes_locked else "brakes open"]
    if robot.is_grasped is not None:
        # libfranka's is_grasped says only that the width is in the grasp's window, which may include 0.
        mm = None if robot.width is None else round(1000 * robot.width)
        content = "closed on nothing" if mm == 0 else "holding" if robot.is_grasped else "empty"
        facts.append(f"gripper {content}" if mm is None else f"gripper {mm} mm, {content}")
    return facts + [f"fault: {fault}" for fault in robot.faults]


def _gauge(margin: Margin) -> Gauge:
    joint = f", joint {margin['joint']}" if margin["joint"] else ""
    return Gauge(rule=margin["rule"] + joint, share=round(margin["share"], 3), text=in_words(margin))

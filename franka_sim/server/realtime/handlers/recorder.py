"""The flight recorder's reports, and how far the ticks may run ahead of it."""

import math
from dataclasses import dataclass

from franka_sim.api.answers import Recording
from franka_sim.server.ipc.messages.view import ReportRecording
from franka_sim.server.realtime.feed import Feed
from franka_sim.server.realtime.service_link import ServiceLink


@dataclass
class RecorderWatch:
    """Keeps the recorder's latest report. Without --record there is no `link`, and the ticks never wait.

    In lockstep and in single steps, time waits for the recorder, unless that has been silent for 5 s.
    """

    link: ServiceLink | None
    feed: Feed | None
    _report: ReportRecording | None = None

    def note(self, report: ReportRecording) -> None:
        self._report = report

    def status(self) -> Recording | None:
        status = self._report.status if self._report else None
        if status and not status["error"] and self.link and self.link.condition == "ended":
            status["error"] = "the recorder has died"
        return status

    def room(self) -> float:
        """How many ticks may run before a working recorder misses one."""
        report = self._report
        if not (self.feed and self.link and self.link.condition == "running") or (report and report.status["error"]):
            return math.inf
        return self.feed.room(report.read if report else 0)

"""What viewers, cameras and recorders ask of the real-time process. None of it is public."""

import logging
from typing import Any

from franka_sim.api.answers import Recording
from franka_sim.fci.enums import Command, RobotMode
from franka_sim.ipc.channel import Answer, Respond
from franka_sim.rig import episode_sampler
from franka_sim.rig.episode_sampler import EpisodeSampler
from franka_sim.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

_BATCH = 4  # rows, which take a fraction of a tick to encode


class ViewDevice:
    def __init__(self, rig: SimulatedRig) -> None:
        self._rig = rig
        self.tap: EpisodeSampler | None = None
        self.recording: Recording | None = None

    def call(self, route: str, body: Any, respond: Respond) -> None:
        respond(Answer(200, getattr(self, f"_{route}")(body)))

    def _pose(self, _: None) -> Any:
        return episode_sampler.pose(self._rig)

    def _pull(self, body: Any) -> None:
        self._rig.pushes.pull(**body)

    def _recover(self, _: None) -> None:
        for robot in self._rig.robots.values():
            if robot.mode is RobotMode.Reflex:
                robot.request(Command.AutomaticErrorRecovery, None, lambda _: None, robot.owner)

    def _warn(self, message: str) -> None:
        log.warning("%s", message)

    def _recording(self, status: Recording) -> None:
        self.recording = status

    def _columns(self, _: None) -> Any:
        return {name: list(column) for name, column in episode_sampler.columns(self._rig).items()}

    def _start_episode(self, fps: int) -> None:
        self.tap = EpisodeSampler(self._rig, fps)

    def _episode(self, _: None = None) -> Any:
        assert self.tap
        self.tap.notice_jump()
        return {"ended_by": self.tap.ended_by, "jumped": self._rig.jumps != self.tap.jumps_at_start}

    def _stop_episode(self, keep: bool) -> None:
        if self.tap:
            self.tap.end()
            if not keep:
                self.tap.rows.clear()

    def _take_rows(self, _: None) -> Any:
        assert self.tap
        ended_by, tap = self._episode()["ended_by"], self.tap
        about, tap.about = tap.about, None
        return {
            "about": about,
            "rows": [tap.rows.popleft() for _ in range(min(_BATCH, len(tap.rows)))],
            "left": len(tap.rows),
            "ended": tap.ended,
            "ended_by": ended_by,
        }

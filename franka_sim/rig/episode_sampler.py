"""Keeps what a dataset needs of each frame's tick, until a writer takes it."""

import logging
import math
from collections import deque
from typing import Any

from franka_sim.api.answers import EpisodeEnd
from franka_sim.api.task import THRESHOLDS
from franka_sim.firmware.tools.hand import Hand
from franka_sim.rig import report
from franka_sim.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

MOST_SECONDS = 3600
FEWEST_TICKS = 100
"""A reset that comes sooner is taken to prepare the episode, which then begins anew."""


def pose(rig: SimulatedRig) -> dict[str, Any]:
    """All that is needed to draw this instant."""
    plant = rig.plant
    motion = plant.base_motion() if rig.lift else None
    return {
        "time": rig.time / 1000,
        "positions": plant.positions.tolist(),
        "looks": plant.stage.looks(),
        "base": motion,
    }


def columns(rig: SimulatedRig) -> dict[str, dict[str, float]]:
    """`state` and `effort` are as clients read them. `action` has the set-points in force."""
    table: dict[str, dict[str, float]] = {"state": {}, "effort": {}, "action": {}}
    state, effort, action = table.values()
    for role, arm in rig.description.arms.items():
        shown, motion, names = rig.shown(role), rig.robots[role].motion, [joint.name for joint in arm.joints[:7]]
        # Under torque control alone q_d stands still, so the position reached is the best account of the intent.
        aim = shown["q" if motion and not motion.has_path else "q_d"]
        for column, values in ((state, shown["q"]), (effort, shown["tau_J"]), (action, aim)):
            column.update(zip(names, values.tolist(), strict=True))
        if tool := rig.tools.get(role):
            name = f"{role}.{'gripper' if isinstance(tool, Hand) else 'vacuum'}"
            state[name], effort[name], action[name] = tool.telemetry()
    if rig.lift and rig.description.base:
        name, base = rig.description.base.lift.name, rig.shown("base")
        state[name], effort[name], action[name] = rig.lift.telemetry()
        odometry, twist = base["O_T_EE"].tolist(), base["O_dP_EE_c"].tolist()
        state |= {"base.x": odometry[12], "base.y": odometry[13], "base.yaw": math.atan2(odometry[1], odometry[0])}
        action |= {"base.vx": twist[0], "base.vy": twist[1], "base.wz": twist[5]}
    return table


class EpisodeSampler:
    """One episode's rows. None is from after a reset or a restored snapshot, because every method looks for one."""

    def __init__(self, rig: SimulatedRig, fps: int) -> None:
        self._rig, self._fps = rig, fps
        self.rows: deque[dict[str, Any]] = deque()
        self.ended = False
        self.ended_by: EpisodeEnd | None = None
        self.jumps_at_start = rig.jumps
        self._frames = self._due = 0
        self._begin()

    def publish(self) -> None:
        """Call it after each tick. A frame is taken at the tick nearest to its time."""
        self.notice_jump()
        if self.ended:
            return
        rig = self._rig
        self._seen, self._success = rig.elapsed, rig.referee.success if rig.referee else None
        if rig.elapsed >= self._due:
            self._frames += 1
            self._due = self._first + round(self._frames * 1000 / self._fps)
            self._take()
            if self._frames >= MOST_SECONDS * self._fps:
                self.end()
                self.ended_by = "limit"
                log.warning(
                    "the episode has reached its limit of %d s, and takes no more frames; POST /record/stop saves it",
                    MOST_SECONDS,
                )

    def notice_jump(self) -> None:
        if self.ended or self._rig.jumps == self._jumps:
            return
        if self._seen - self._first < FEWEST_TICKS:
            log.info("the episode begins anew, because a reset or a snapshot came right after its start")
            return self._begin()
        # The instant before the jump is gone, so the last frame's own set-points are its action.
        self.rows.append(self._last | {"success": self._success})
        self.ended, self.ended_by = True, "reset"
        log.warning(
            "a reset or a snapshot has ended the episode after %d frames; "
            "POST /record/stop saves them, and the next POST /record/start discards them",
            self._frames,
        )

    def end(self) -> None:
        """One more row gives the last frame its action and its reward."""
        self.notice_jump()
        if not self.ended:
            self.ended = True
            self._take()

    def _begin(self) -> None:
        rig = self._rig
        self.about: Any = {"scene": report.scene(rig), "thresholds": THRESHOLDS if rig.referee else None}
        """For the episode's notes. The reader clears it, so it is set only before an episode's first row."""
        self.rows.clear()
        self._first, self._jumps = rig.elapsed, rig.jumps
        self._frames = self._due = 0
        self.publish()

    def _take(self) -> None:
        values = {name: list(column.values()) for name, column in columns(self._rig).items()}
        self._last: dict[str, Any] = {**pose(self._rig), **values, "success": self._success}
        self.rows.append(self._last)

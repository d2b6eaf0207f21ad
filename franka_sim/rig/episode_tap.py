"""Keeps what a dataset needs of each frame's tick, until a writer takes it."""

import math
from collections import deque
from typing import Any

from franka_sim.control.hand import Hand
from franka_sim.rig.rig import Rig

MOST_SECONDS = 3600


def pose(rig: Rig) -> dict[str, Any]:
    """All that is needed to draw this instant."""
    plant = rig.plant
    motion = plant.base_motion() if rig.lift else None
    return {
        "time": rig.time / 1000,
        "positions": plant.positions.tolist(),
        "looks": plant.stage.looks(),
        "base": motion,
    }


def columns(rig: Rig) -> dict[str, dict[str, float]]:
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


class EpisodeTap:
    def __init__(self, rig: Rig, fps: int) -> None:
        self._rig, self._fps, self._first = rig, fps, rig.elapsed
        self.rows: deque[dict[str, Any]] = deque()
        self.ended = False
        self._frames = self._due = 0
        self.publish()

    def publish(self) -> None:
        """Call it after each tick. A frame is taken at the tick nearest to its time."""
        if self._rig.elapsed >= self._due and not self.ended:
            self._frames += 1
            self._due = self._first + round(self._frames * 1000 / self._fps)
            self._take()
            if self._frames >= MOST_SECONDS * self._fps:
                self.end()

    def end(self) -> None:
        """One more row gives the last frame its action and its reward."""
        if not self.ended:
            self.ended = True
            self._take()

    def _take(self) -> None:
        rig = self._rig
        values = {name: list(column.values()) for name, column in columns(rig).items()}
        success = rig.referee.success if rig.referee else None
        self.rows.append({**pose(rig), **values, "success": success, "resets": rig.jumps})

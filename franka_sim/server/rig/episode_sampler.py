"""Samples the readout at a dataset's frame rate, and keeps the rows until a writer takes them."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from franka_sim.api.answers import EpisodeEnd
from franka_sim.server.ipc.messages.view import EpisodeAbout, EpisodeRow
from franka_sim.server.rig import report
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.physics.chassis import PLACEMENT

log = logging.getLogger(__name__)

POSE = ("x", "y", "z", "qw", "qx", "qy", "qz")
MOST_SECONDS = 3600
FEWEST_TICKS = 100
"""A reset within this many ticks of an episode's start is taken to prepare it, so the episode begins anew."""


def columns(rig: SimulatedRig) -> dict[str, list[str]]:
    """The names of the elements of `vectors`, and of the end effectors' poses."""
    drives = []
    for arm in rig.description.arms.values():
        drives += [joint.name for joint in arm.joints[:7]] + ([arm.tool.column] if arm.tool else [])
    poses = [f"{role}.{part}" for role in rig.description.arms for part in POSE]
    if not (base := rig.description.base):
        return {"state": drives, "effort": drives, "action": drives, "end_effectors": poses}
    drives.append(base.lift.name)
    return {
        "state": [*drives, *PLACEMENT],
        "effort": drives,
        "action": [*drives, "base.vx", "base.vy", "base.wz"],
        "end_effectors": poses,
    }


def vectors(rig: SimulatedRig) -> tuple[list[float], list[float], list[float]]:
    """A frame's state and effort, as clients read them, and its action, which is the set-points in force."""
    state: list[float] = []
    effort: list[float] = []
    action: list[float] = []
    readout = rig.readout
    tools = readout.tools()
    for role in rig.description.arms:
        arm = readout.sensed_arm(role)
        state += arm.q
        effort += arm.tau_J
        action += arm.goal
        if tool := tools.get(role):
            state.append(tool.measured)
            effort.append(tool.force)
            action.append(tool.goal)
    if (base := rig.description.base) and (lift := readout.lift()):
        odometry = readout.odometry(base.role)
        state += (lift.measured, odometry.x, odometry.y, odometry.yaw)
        effort.append(lift.force)
        action += (lift.goal, odometry.vx, odometry.vy, odometry.wz)
    return state, effort, action


class EpisodeSampler:
    """Collects one episode: a row for each frame, and one more at the end.

    A reset or a restored snapshot (a jump) ends the episode. Every method checks for one first, so no row is from after
    it.
    """

    def __init__(
        self, rig: SimulatedRig, fps: int, action_size: int = 0, sense: Callable[[], dict[str, list[float]]] = dict
    ) -> None:
        """`sense` gives each row's `sensed`."""
        self._sense = sense
        self._rig = rig
        self._fps = fps
        self.rows: deque[EpisodeRow] = deque()
        self.ended = False
        self.ended_by: EpisodeEnd | None = None
        self.layouts_at_start = rig.layouts
        self.callers_action = [0.0] * action_size
        """The caller's own action. Each row holds the last one that was set."""
        self._frames = self._due = 0
        self._begin()

    def publish(self) -> None:
        """Takes a frame if this tick is the nearest to its time. Call it after each tick."""
        self.notice_jump()
        if self.ended:
            return
        rig = self._rig
        self._seen = rig.elapsed
        self._success = rig.readout.success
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
        if self.ended or self._rig.layouts == self._layouts:
            return
        if self._seen - self._first < FEWEST_TICKS:
            log.info("the episode begins anew, because a reset or a snapshot came right after its start")
            return self._begin()
        # The instant before the jump is gone, so the last frame's own set-points are its action.
        self.rows.append(replace(self._last, success=self._success))
        self.ended = True
        self.ended_by = "reset"
        log.warning(
            "a reset or a snapshot has ended the episode after %d frames; "
            "POST /record/stop saves them, and the next POST /record/start discards them",
            self._frames,
        )

    def end(self) -> None:
        """Ends the episode with one more row, which gives the last frame its action and its reward."""
        self.notice_jump()
        if not self.ended:
            self.ended = True
            self._take()

    def _begin(self) -> None:
        rig = self._rig
        thresholds = rig.referee.thresholds if rig.referee else None
        self.about: EpisodeAbout | None = {"scene": report.scene(rig), "thresholds": thresholds}
        """The scene, for the episode's notes. The reader clears it, so it is set only before the first row."""
        self.rows.clear()
        self._first = rig.elapsed
        self._layouts = rig.layouts
        self._frames = self._due = 0
        self.publish()

    def _take(self) -> None:
        rig = self._rig
        poses = [value for role in rig.description.arms for value in rig.readout.sensed_end_effector(role)]
        pictured = rig.senses.for_cameras() if rig.senses.delays_cameras else None
        self._last: EpisodeRow = EpisodeRow(
            rig.readout.instant(),
            *vectors(rig),
            self._success,
            poses,
            self.callers_action,
            pictured,
            self._sense(),
            rig.senses.seed,
        )
        self.rows.append(self._last)

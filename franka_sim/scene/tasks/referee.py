"""Scores a scene's task, on robot time."""

import math

from franka_sim.api.answers import Placement, TaskStatus
from franka_sim.api.task import THRESHOLDS
from franka_sim.firmware.journal import Journal
from franka_sim.physics.plant import Stage
from franka_sim.scene.schema import Scene, Task

_HOLD = round(THRESHOLDS["hold_s"] * 1000)
_ROBOT = {"arm", "left", "right", "base", "mount"}
_BOTH_ARMS = {"left", "right"}
_HANDOVER_PERIOD = 10  # ticks; a handover lasts far longer


class Referee:
    REMEMBERED = ("_held", "_handed_over", "_announced")

    def __init__(self, task: Task, scene: Scene, stage: Stage, journal: Journal) -> None:
        self._task, self._stage, self._journal = task, stage, journal
        self._zones = {name: (scene.furniture | scene.objects)[zone] for name, zone in task.place.items()}
        self._fixed = {zone for zone in task.place.values() if zone in scene.furniture}
        self.description = task.description or "; ".join(f"put {name} on {zone}" for name, zone in task.place.items())
        self.clear()

    @property
    def held(self) -> int:
        """The ticks for which every object has been in place."""
        return min(self._held.values())

    @property
    def success(self) -> bool:
        return self.held >= _HOLD

    def clear(self) -> None:
        self._held = dict.fromkeys(self._task.place, 0)
        self._handed_over = dict.fromkeys(self._task.place, not self._task.handover)
        self._announced = False
        self.resume()

    def resume(self) -> None:
        """Call it when the furniture has moved."""
        self._frames = {zone: self._frame(zone) for zone in self._fixed}

    def after_step(self, time: int) -> None:
        stage = self._stage
        for name, zone in self._task.place.items():
            if not self._handed_over[name]:
                self._handed_over[name] = time % _HANDOVER_PERIOD == 0 and stage.touching(name) == _BOTH_ARMS
                continue
            centre, velocity, turning = stage.motion(name)
            # The contact list comes last, because it costs the most.
            placed = (
                self._inside(name, centre)
                and _at_rest(velocity, turning)
                and zone in (touching := stage.touching(name))
                and not touching & _ROBOT
            )
            self._held[name] = self._held[name] + 1 if placed else 0
        if not self._announced and self.success:
            self._announced = True
            self._journal.add("success", None, self.description)

    def status(self) -> TaskStatus:
        return TaskStatus(
            description=self.description,
            success=self.success,
            held_s=self.held / 1000,
            objects={name: self._placement(name, zone) for name, zone in self._task.place.items()},
            thresholds=THRESHOLDS.copy(),
        )

    def _placement(self, name: str, zone: str) -> Placement:
        (centre, velocity, turning), touching = self._stage.motion(name), self._stage.touching(name)
        return Placement(
            zone=zone,
            placed=self._held[name] >= _HOLD,
            held_s=self._held[name] / 1000,
            touches_zone=zone in touching,
            inside=self._inside(name, centre),
            at_rest=_at_rest(velocity, turning),
            released=not touching & _ROBOT,
            handed_over=self._handed_over[name] if self._task.handover else None,
            centre=centre,
            speed=math.hypot(*velocity),
            angular_speed=math.hypot(*turning),
        )

    def _frame(self, zone: str) -> list[list[float]]:
        columns: list[list[float]] = self._stage.pose(zone)[:3].T.tolist()
        return columns

    def _inside(self, name: str, centre: list[float]) -> bool:
        """Within the zone's outline, as seen along the zone's own z axis."""
        zone, margin = self._zones[name], THRESHOLDS["margin"]
        x_axis, y_axis, _, origin = self._frames.get(self._task.place[name]) or self._frame(self._task.place[name])
        dx, dy, dz = centre[0] - origin[0], centre[1] - origin[1], centre[2] - origin[2]
        x, y = x_axis[0] * dx + x_axis[1] * dy + x_axis[2] * dz, y_axis[0] * dx + y_axis[1] * dy + y_axis[2] * dz
        if zone.shape == "cylinder":
            return math.hypot(x, y) <= zone.size[0] - margin
        return abs(x) <= zone.size[0] / 2 - margin and abs(y) <= zone.size[1] / 2 - margin


def _at_rest(velocity: list[float], turning: list[float]) -> bool:
    return math.hypot(*velocity) < THRESHOLDS["speed"] and math.hypot(*turning) < THRESHOLDS["angular_speed"]

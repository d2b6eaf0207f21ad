"""The control API's hand in the scene: it places props, and sends furniture along paths."""

from dataclasses import dataclass

import numpy as np

from franka_sim._util.rigid import Matrix, rotation_of, transform
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api import requests
from franka_sim.api.errors import Refused
from franka_sim.server.rig.rig import SimulatedRig


@dataclass
class PropMover:
    """Moves a rig's props between ticks, and tells the journal and the referee. A refused request changes nothing."""

    rig: SimulatedRig

    def __post_init__(self) -> None:
        self.rig.plant.obstacles.listener = self._heard

    def place(self, name: str, request: requests.Placing) -> None:
        rig = self.rig
        self._find(name)
        pose = _pose(request, rig.plant.stage.pose(name), "")
        with rig.senses.laying_out():
            inside = rig.plant.place(name, pose)
        if inside:
            problem = f"there {name} would lie inside {' and '.join(inside)}; choose a pose that is clear"
            raise Refused(409, "Occupied", f"position: {problem}", "position")
        if rig.referee:
            rig.referee.interventions.note_placed(name, rig.time)
        self._tell(name, "is placed")

    def move(self, name: str, request: requests.Path) -> None:
        rig = self.rig
        self._find_furniture(name)
        pose = rig.plant.stage.pose(name)
        waypoints = []
        for index, waypoint in enumerate(request.waypoints):
            pose = _pose(waypoint, pose, f"waypoints[{index}].")
            waypoints.append((pose, waypoint.duration))
        rig.plant.move(name, waypoints, request.speed, request.loop, request.max_force)
        if rig.referee:
            rig.referee.interventions.note_started(name, rig.time)
        self._tell(name, "sets off")

    def stop(self, name: str) -> None:
        self._find_furniture(name)
        if name in self.rig.plant.obstacles.progress():
            self.rig.plant.stop(name)
            self._stopped(name, "is stopped")

    def _heard(self, name: str, blocker: str | None) -> None:
        if blocker:
            self._tell(name, f"is held up by {blocker}")
        else:
            self._stopped(name, "has arrived")

    def _stopped(self, name: str, how: str) -> None:
        if self.rig.referee:
            self.rig.referee.interventions.note_stopped(name, self.rig.time)
        self._tell(name, how)

    def _tell(self, name: str, news: str) -> None:
        x, y, z = np.round(self.rig.plant.stage.frame(name).position, 3) + 0.0
        self.rig.journal.add("prop", None, f"{name} {news} at [{x:.3f} {y:.3f} {z:.3f}] m")

    def _find(self, name: str) -> None:
        scene = self.rig.config.scene
        try:
            one_of("name", name, scene.furniture | scene.objects)
        except Invalid as invalid:
            raise Refused(404, "NotFound", str(invalid), "name") from None

    def _find_furniture(self, name: str) -> None:
        self._find(name)
        if name in self.rig.config.scene.objects:
            raise Invalid("name", f"{name} is a loose object; only furniture follows a path")


def _pose(request: requests.Placing, before: Matrix, key: str) -> Matrix:
    """The 4x4 pose that is asked for. Without an orientation it keeps the one from before."""
    pose = transform(request.position, request.rpy or (0, 0, 0))
    if request.quaternion:
        if request.rpy or abs(np.linalg.norm(request.quaternion) - 1) > 0.01:
            raise Invalid(f"{key}quaternion", "it must be w, x, y, z with a length of 1, and stand in place of rpy")
        pose[:3, :3] = rotation_of(request.quaternion)
    elif not request.rpy:
        pose[:3, :3] = before[:3, :3]
    return pose

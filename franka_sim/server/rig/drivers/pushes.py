"""External forces: timed wrenches from the control API, and a viewer's mouse pulling on a body."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from franka_sim._util.compiled.program import Step, when
from franka_sim._util.compiled.structs import Switch, field
from franka_sim._util.rigid import Matrix
from franka_sim.robot.description.robots import BASE_LINK, Description
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.arm.settings import matrix
from franka_sim.robot.firmware.robot import Robot
from franka_sim.world.physics.plant import Plant

_PULL_LASTS = 400  # ticks, unless it is renewed, so that a viewer that dies lets go


@dataclass
class _Push:
    force: Matrix
    torque: Matrix
    ticks: int


class Pushes:
    """Applies each robot's timed push, and the one pull, to the plant before each tick.

    A pull on the arm that leads teleoperation also presses its guiding buttons, as a hand on that arm would.
    """

    def __init__(self, plant: Plant, description: Description) -> None:
        self._plant, self._arms = plant, description.arms
        self._links = {role: dict(description.urdf.subtree(arm.link(0))) for role, arm in description.arms.items()}
        self._active: dict[Robot, _Push] = {}
        self._pull_left, self._pulled, self._awake = 0, "", Switch()
        self.guided: Arm | None = None
        """A leading arm, whose guiding buttons a pull on it presses."""
        self.guiding: Arm | None = None
        """That arm, while it is pulled."""

    def start(self, robot: Robot, force: Sequence[float], torque: Sequence[float], ticks: int) -> None:
        """Pushes the end effector, in N and Nm along the robot's base frame. It replaces that robot's last push."""
        self._active[robot] = _Push(np.array(force, float), np.array(torque, float), ticks)
        self._awake.on = True

    @property
    def busy(self) -> bool:
        """Whether a pull is on. Lockstep ticks meanwhile, because a drag moves nothing while time stands."""
        return self._pull_left > 0

    @property
    def active(self) -> bool:
        """Whether a timed push is on."""
        return bool(self._active)

    def acting_on(self, role: str) -> list[str]:
        """In words."""
        pushes = (push for robot, push in self._active.items() if robot.role == role)
        found = [f"a push of {np.linalg.norm(push.force):.3g} N, as asked for" for push in pushes]
        pulled = self._pull_left and self._pulled in self._links.get(role, ())
        return found + [f"a viewer's mouse pulls {self._pulled}"] * bool(pulled)

    def pull(self, body: str, point: Sequence[float], target: Sequence[float] | None) -> None:
        """Draws a point of a body, given in its frame, towards a point of the world. None lets go."""
        self._pull_left, self._pulled, self._awake.on = _PULL_LASTS if target else 0, body, True
        self._plant.pull((body, point, target) if target else None)
        arm = self.guided
        mine = arm if arm and target and body in self._links[arm.role] and not arm.owner else None
        if self.guiding and self.guiding is not mine:
            self.guiding.guide(False)
        self.guiding = mine
        if mine:
            mine.guide(True)

    def clear(self) -> None:
        self._active.clear()
        self._pull_left = 0

    def before_step(self) -> Step:
        return when(field(self._awake, "on"), self._apply)

    def _apply(self) -> None:
        if self._pull_left:
            self._pull_left -= 1
            if not self._pull_left:
                self.pull("", (), None)
        self._awake.on = bool(self._pull_left or self._active)
        for robot, push in list(self._active.items()):
            arm = self._arms.get(robot.role)
            frame, link = (arm.link(0), arm.link(8)) if arm else (BASE_LINK, BASE_LINK)
            if push.ticks == 0:
                self._plant.push(link, (0, 0, 0))
                del self._active[robot]
                continue
            push.ticks -= 1
            axes = self._plant.pose(frame)[:3, :3]
            lever = self._plant.pose(link)[:3, :3] @ matrix(robot.state.F_T_EE)[:3, 3]
            force = axes @ push.force
            self._plant.push(link, force.tolist(), (axes @ push.torque + np.cross(lever, force)).tolist())

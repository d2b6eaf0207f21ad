"""External forces: timed wrenches from the control API, and a viewer's mouse pulling on a body."""

import math
from collections.abc import Sequence
from functools import partial

from franka_sim._util.compiled.program import Step
from franka_sim._util.compiled.structs import field
from franka_sim._util.compiled.timer import Timer, counting_down
from franka_sim.robot.description.robots import Description
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.robot import Robot
from franka_sim.world.physics.plant import Plant

_PULL_LASTS = 400  # ticks, unless it is renewed, so that a viewer that dies lets go


class Pushes:
    """Has the plant apply each robot's timed push, and the one pull, and ends them in time.

    A pull on the arm that leads teleoperation also presses its guiding buttons, as a hand on that arm would.
    """

    def __init__(self, plant: Plant, description: Description) -> None:
        self._plant = plant
        self._links = {role: dict(description.urdf.subtree(arm.link(0))) for role, arm in description.arms.items()}
        self._frames = {role: (arm.link(0), arm.link(8)) for role, arm in description.arms.items()}
        """By role, the link that is the robot's base frame, and the link that a push acts on."""
        if description.base:
            self._frames[description.base.role] = (BASE_LINK, BASE_LINK)
        self._timers = {role: Timer() for role in self._frames}
        self._newtons: dict[str, float] = {}
        self._pull = Timer()
        self._pulled = ""
        self.working = field(self._pull, "left")
        self.guided: Arm | None = None
        """A leading arm, whose guiding buttons a pull on it presses."""
        self.guiding: Arm | None = None
        """The leading arm while a pull presses its buttons."""

    def start(self, robot: Robot, force: Sequence[float], torque: Sequence[float], ticks: int) -> None:
        """Pushes the end effector, in N and Nm along the robot's base frame. It replaces that robot's last push."""
        frame, link = self._frames[robot.role]
        self._plant.push(link, force, torque, frame, robot.state.F_T_EE[12:15].tolist())
        self._timers[robot.role].left = ticks + 1  # it ends just before the next tick's physics
        self._newtons[robot.role] = math.hypot(*force)

    @property
    def busy(self) -> bool:
        """Whether a pull is on. Lockstep ticks meanwhile, because a drag moves nothing while time stands."""
        return self._pull.left > 0

    @property
    def active(self) -> bool:
        """Whether a timed push is on."""
        return any(timer.left for timer in self._timers.values())

    def acting_on(self, role: str) -> list[str]:
        """The push and the pull that act on that robot, in words for an explanation."""
        found = [f"a push of {self._newtons[role]:.3g} N, as asked for"] if self._timers[role].left else []
        if self.busy and self._pulled in self._links.get(role, ()):
            found.append(f"a viewer's mouse pulls {self._pulled}")
        return found

    def pull(self, body: str, point: Sequence[float], target: Sequence[float] | None) -> None:
        """Draws a point of a body, given in its frame, towards a point of the world. None lets go."""
        self._pull.left = _PULL_LASTS if target else 0
        self._pulled = body
        self._plant.pull((body, point, target) if target else None)
        arm = self.guided
        mine = arm if arm and target and body in self._links[arm.role] and not arm.owner else None
        if self.guiding and self.guiding is not mine:
            self.guiding.guide(False)
        self.guiding = mine
        if mine:
            mine.guide(True)

    def clear(self) -> None:
        """Forgets every push and the pull, as the plant does after a jump or a divergence."""
        for timer in (self._pull, *self._timers.values()):
            timer.left = 0

    def before_step(self) -> Step:
        ends = {role: partial(self._plant.push, link, (0, 0, 0)) for role, (_, link) in self._frames.items()}
        pushing = [counting_down(timer, ends[role]) for role, timer in self._timers.items()]
        return [counting_down(self._pull, partial(self.pull, "", (), None)), pushing]

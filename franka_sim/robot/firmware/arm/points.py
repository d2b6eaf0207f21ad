"""The points of an arm that its safety rules watch, and the way back to where they all had room.

The elbow is the origin of joint 4, and the wrist that of joint 6. Positions are in the arm's base frame. They come from
the links' true angles, which stand in for the safety controller's own sensors.

Those two origins, and that they have no radius, are our guess. A tool is watched only through its spheres.
"""

import math
from collections.abc import Sequence
from typing import Annotated

from franka_sim._util.compiled.program import Handler, Step, call, unless, when
from franka_sim._util.compiled.structs import Array, Ints, Reals7, Struct, field, struct
from franka_sim._util.jit import kernel
from franka_sim._util.spatial import ZERO, add, cross, load, load_pose, norm, rotate, store
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.records import RobotState

MOST_SPHERES = 5  # on the tool, as Franka's manual says
_OWN = ("the flange", "the wrist", "the elbow")
MOST_POINTS = len(_OWN) + MOST_SPHERES
# Our choices, for the hand that guides an arm back.
_ROOMY = 0.02  # m of clearance to which it returns, if the arm has had that much
_GUIDING_SPEED = 0.2  # rad/s of the joint that has furthest to go, on average
_SHORTEST, _SETTLING = 300, 200  # ticks of the move, and after it


@struct
class PointData(Struct):
    """The watched points, and the last pose in which they had room."""

    count: int
    link: Annotated[Ints, MOST_POINTS]  # from 0, for link 1
    local: Annotated[Array, (MOST_POINTS, 3)]  # m, in that link
    radius: Annotated[Array, MOST_POINTS]
    at: Annotated[Array, (MOST_POINTS, 3)]
    speed: Annotated[Array, MOST_POINTS]  # m/s
    room: float  # m: this tick's least clearance, which the rules on places lower
    roomy_q: Reals7
    roomy: float  # m of clearance at roomy_q, up to _ROOMY; 0 while no such pose is known


@struct
class _Way(Struct):
    start: Reals7
    goal: Reals7
    ticks: int  # of the move, or 0 until the arm has stopped braking
    left: int  # ticks, with those of settling


@kernel
def _locate(points: PointData, arm: ArmData) -> None:
    frames = arm.links.frames
    points.room = math.inf
    for i in range(points.count):
        pose = load_pose(frames[points.link[i]])
        at = add(pose[3], rotate(pose, load(points.local[i], 0)), 1.0)
        velocity = ZERO
        for j in range(points.link[i] + 1):
            velocity = add(velocity, cross(load(frames[j], 8), add(at, load(frames[j], 12), -1.0)), arm.link_dq[j])
        store(points.at[i], 0, at)
        points.speed[i] = norm(velocity)


@kernel
def _keep_roomy_pose(points: PointData, state: RobotState) -> None:
    if points.roomy <= points.room < math.inf:
        points.roomy = min(points.room, _ROOMY)
        for i in range(7):
            points.roomy_q[i] = state.q[i]


@kernel
def _lead(way: _Way, state: RobotState) -> bool:
    if not way.ticks:
        way.ticks = _SHORTEST
        for i in range(7):
            way.start[i] = state.q_d[i]
            way.ticks = max(way.ticks, int(abs(way.goal[i] - way.start[i]) / _GUIDING_SPEED / DT))
        way.left = way.ticks + _SETTLING
    way.left -= 1
    angle = math.pi * min(1.0, (way.ticks + _SETTLING - way.left) / way.ticks)
    for i in range(7):
        half = (way.goal[i] - way.start[i]) / 2.0
        state.q_d[i] = way.start[i] + half * (1.0 - math.cos(angle))
        state.dq_d[i] = half * math.sin(angle) * math.pi / (way.ticks * DT) if way.left > _SETTLING else 0.0
    return way.left == 0


class Points:
    """An arm's flange, wrist and elbow, and spheres on its tool, each given by its centre in the flange and radius."""

    REMEMBERED = ("data", "_way")

    def __init__(self, arm: Arm, spheres: Sequence[tuple[Sequence[float], float]]) -> None:
        self._arm = arm
        self.names = [*_OWN, *(f"tool sphere {number + 1}" for number in range(len(spheres)))]
        self.data = data = PointData(count=len(self.names))
        flange = arm.model.origins[7]
        data.link[:] = 6
        data.link[1:3] = 5, 3
        data.local[0] = flange[:3, 3]
        for i, (centre, radius) in enumerate(spheres, len(_OWN)):
            data.local[i] = (flange @ [*centre, 1.0])[:3]
            data.radius[i] = radius
        self._way = _Way()
        self.leading = field(self._way, "left")

    def around(self, rules: Step) -> Step:
        """The steps of the rules, after those that place the points."""
        return [call(_locate, self.data, self._arm.data), rules, call(_keep_roomy_pose, self.data, self._arm.state)]

    def place(self, index: int) -> str:
        x, y, z = (round(each, 3) + 0.0 for each in self.data.at[index].tolist())
        return f"[{x:.3f} {y:.3f} {z:.3f}] m in the arm's base frame"

    @property
    def is_led(self) -> bool:
        return self._way.left > 0

    def lead_back(self) -> None:
        """Once the arm rests, moves it straight, in joint space, to the last pose in which it had room."""
        self._way.goal = self.data.roomy_q
        self._way.ticks = 0
        self._way.left = 1

    def let_go(self) -> None:
        if self.is_led and self._way.ticks:
            self._arm.state.dq_d[:] = 0
        self._way.left = 0

    def before_step(self, arrived: Handler) -> Step:
        braking = field(self._arm.timing.cycle, "braking")
        return when(self.leading, unless(braking, call(_lead, self._way, self._arm.state, then=arrived)))

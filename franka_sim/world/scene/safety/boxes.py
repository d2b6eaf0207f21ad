"""Rules on an arm's place: a box to stay in, a box to stay out of, and a Panda's virtual wall."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Interval

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Reals3, Reals16, Struct, struct
from franka_sim._util.jit import helper, kernel
from franka_sim._util.rigid import transform
from franka_sim._util.schema import Strict, Triple
from franka_sim._util.spatial import Vector, add, load, load_pose, unrotate
from franka_sim.robot.fci.enums import Error
from franka_sim.robot.firmware.arm.points import PointData
from franka_sim.robot.firmware.cycle import Cycle
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.firmware.safety.functions import REACH, Reading, SafetyFunction, Stopper, note, share_of_gap
from franka_sim.world.scene.safety.rule import Rule, Shape

Side = Annotated[float, Interval(ge=0.01, le=100)]
_SLACK = 0.002 / REACH  # 2 mm by which an arm that starts in a virtual wall may go deeper


@dataclass(frozen=True)
class Box(Strict):
    """A box in the arm's base frame: its full size and its centre in m, and its rotation in rad."""

    size: tuple[Side, Side, Side]
    position: Triple
    rpy: Triple = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Wall(Box):
    """A virtual wall, with the number by which libfranka's getVirtualWall asks for it."""

    id: Annotated[int, Interval(ge=0, lt=2**31)] = 0


@struct
class BoxData(Struct):
    """A `Box`, as kernels take it."""

    pose: Reals16
    half: Reals3
    side: float  # 1 if the points must stay outside, and -1 if inside


@helper
def distance_from_box(x: float, y: float, z: float) -> float:
    """The distance from a box of a point that lies this far beyond each pair of its faces. It is negative inside."""
    return math.sqrt(max(x, 0.0) ** 2 + max(y, 0.0) ** 2 + max(z, 0.0) ** 2) + min(max(x, max(y, z)), 0.0)


@helper
def _clearance(box: BoxData, point: Vector) -> float:
    pose = load_pose(box.pose)
    x, y, z = unrotate(pose, add(point, pose[3], -1.0))
    return box.side * distance_from_box(abs(x) - box.half[0], abs(y) - box.half[1], abs(z) - box.half[2])


@kernel
def _measure_points(reading: Reading, box: BoxData, points: PointData) -> None:
    for i in range(points.count):
        gap = _clearance(box, load(points.at[i], 0)) - points.radius[i]
        points.room = min(points.room, gap)
        note(reading, share_of_gap(gap), i, gap)


@kernel
def _measure_end_effector(reading: Reading, box: BoxData, state: RobotState, cycle: Cycle) -> None:
    gap = _clearance(box, load(state.O_T_EE, 12))
    note(reading, share_of_gap(gap), 0, gap)
    as_deep = reading.share + _SLACK if gap < 0.0 else 1.0
    reading.allowed = min(reading.allowed, as_deep) if cycle.has_motion else as_deep


class KeepInside(Rule[Box]):
    """`keep_inside = { size = [2, 2, 1], position = [0, 0, 0.5] }`: Franka's SLP-C."""

    KEY, SETTING = "keep_inside", Box
    ADVICE = "the path leaves the rule's box; plan further from its faces, and remember the wrist and the elbow"
    LOCKS = IS_PLACE = BARS_OLD_SYSTEMS = True
    KEEPS: ClassVar[str] = "inside"

    @classmethod
    def shape(cls, setting: Box) -> Shape:
        return Shape(transform(setting.position, setting.rpy), setting.size, cls.KEEPS)

    def prepare(self) -> None:
        pose, size, keeps = self.shape(self.setting)
        self.box = BoxData(pose=pose.T.ravel(), half=[each / 2 for each in size], side=-1 if keeps == "inside" else 1)

    def measuring(self) -> Step:
        return call(_measure_points, self.reading, self.box, self.points.data)

    def quantity(self, index: int) -> str:
        return f"the clearance of {self.points.names[index]}"

    def finding(self) -> str:
        index = self.reading.index
        depth = f"{-1000 * self.reading.value:.2f} mm {'outside' if self.KEEPS == 'inside' else 'inside'} the box"
        speed = f"{self.points.data.speed[index]:.2f} m/s"
        return f"{self.points.names[index]} is {depth}, at {self.points.place(index)} and {speed}"


class KeepOutside(KeepInside):
    """`keep_outside = { size = [0.2, 0.2, 0.4], position = [0.6, 0, 0.2] }`: SLP-C the other way round."""

    KEY, KEEPS = "keep_outside", "outside"
    ADVICE = "the path enters the rule's box; plan further from it, and remember the wrist and the elbow"


class VirtualWall(KeepOutside):
    """`virtual_wall = { id = 0, size = [0.1, 1, 1], position = [0.6, 0, 0.5] }`: the end effector stays outside.

    It belongs to the motion's controller and not to the safety controller, so it causes an ordinary reflex.
    After the recovery, the arm may move in any way that goes no deeper, which is our guess.
    """

    KEY, SETTING = "virtual_wall", Wall
    ADVICE = "the path crosses the wall; recover, and move the end effector out of it"
    LOCKS = IS_PLACE = BARS_OLD_SYSTEMS = False

    def measuring(self) -> Step:
        robot = self.site.robot
        return call(_measure_end_effector, self.reading, self.box, robot.state, robot.timing.cycle)

    def quantity(self, index: int) -> str:
        return "the clearance of the end effector"

    def finding(self) -> str:
        return f"the end effector is {-1000 * self.reading.value:.2f} mm inside the wall"

    def fire(self, controller: Stopper) -> None:
        error = Error.cartesian_position_limits_violation
        lines = [error.name, f"{self}: {self.finding()}", f"likely cause: {self.ADVICE}"]
        self.site.robot.trip([error], "\n    ".join(lines), self.breach())


def virtual_wall(rules: Iterable[SafetyFunction], number: int) -> dict[str, object]:
    """The answer to GetCartesianLimit. A wall's frame is at a corner, and its size is the opposite one.

    That layout is our guess. An id that no wall has is inactive.
    """
    for rule in rules:
        if isinstance(rule, VirtualWall) and isinstance(wall := rule.setting, Wall) and wall.id == number:
            corner = rule.shape(wall).pose @ transform([-side / 2 for side in wall.size])
            return {"object_world_size": wall.size, "object_frame": corner.T.ravel(), "object_activation": True}
    return {"object_world_size": [0] * 3, "object_frame": transform().ravel(), "object_activation": False}

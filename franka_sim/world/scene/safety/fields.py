"""Protective fields: rectangles around the base, which its lidars watch in their own plane.

As the mirrors turn, each tick casts a thirtieth of a scan's beams. A beam meets a box, a sphere, an ellipsoid or a
cylinder exactly, a capsule as the cylinder around it, and a mesh as the box around it.

Franka does not publish how its base reacts to a field, so all of this is our guess. The beams have no noise, and pass
over a low sill. A slowed base goes on with its motion, and O_dP_EE_d shows the slower twist.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import mujoco
import numpy as np
from annotated_types import Interval

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Ints, Reals2, Reals3, Struct, Table, struct, table
from franka_sim._util.jit import helper, kernel
from franka_sim._util.rigid import transform
from franka_sim._util.schema import Invalid, Strict
from franka_sim._util.spatial import (
    Pose,
    Vector,
    add,
    compose,
    dot,
    load,
    load_pose,
    norm,
    rotate,
    store,
    store_pose,
    unrotate,
)
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.robot.firmware.cycle import Cycle
from franka_sim.robot.firmware.mobile.base import Base
from franka_sim.robot.firmware.mobile.swerve import BaseData
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.firmware.safety.functions import Reading, Stopper, note, share_of_gap
from franka_sim.world.scene.safety.boxes import distance_from_box
from franka_sim.world.scene.safety.rule import Rule, Shape

_SECTORS = 30  # ticks of a scan
_BEAMS = 18  # of each lidar in a tick: 270 degrees in steps of half a degree
_STEP = math.radians(0.5)
_REACH = 3.0  # m from the base's centre, within which a field lies
_BEYOND = 1.0  # m outside the field, up to which things count for its margin
_DRIVING = 1e-3  # m/s or rad/s
_CORNER = 0.5  # m from the base's centre to its corners
_HEIGHT = 0.19  # m: about that of the lidars' plane, for the viewer
_ROUND_AXES = {"SPHERE": 3, "ELLIPSOID": 3, "CYLINDER": 2, "CAPSULE": 2}
_Side = Annotated[float, Interval(ge=0.1, le=2 * _REACH)]
_Offset = Annotated[float, Interval(ge=-_REACH, le=_REACH)]


@dataclass(frozen=True)
class Rectangle(Strict):
    """A field's full size and centre in the base's frame, in m, and the speed in m/s to which it slows the base."""

    size: tuple[_Side, _Side]
    position: tuple[_Offset, _Offset] = (0.0, 0.0)
    speed: Annotated[float, Interval(ge=0, le=3)] = 0.0
    """0 stops it."""

    def __post_init__(self) -> None:
        if max(abs(centre) + side / 2 for centre, side in zip(self.position, self.size, strict=True)) > _REACH:
            raise Invalid("size", f"a field ends within {_REACH:g} m of the base's centre, along each axis")


@struct
class _Target(Struct):
    geom: int
    centre: Reals3  # of the box around it, in its own frame
    half: Reals3
    round: int  # the number of its first axes along which it is an ellipse


@struct
class _Scanner(Struct):
    body: int
    mounted: Annotated[Array, (3, 16)]  # the poses of the two lidars and of the base's frame, in that body
    world: Annotated[Array, (3, 16)]  # the same in the world
    centre: Reals2
    half: Reals2
    speed: float
    is_slowing: bool
    leaving: int  # ticks for which it may still back away: one scan after a recovery, or after the last intrusion
    places: Annotated[Array, (2 * _SECTORS, 3)]  # of the nearest thing in each sector, in the base's frame
    gaps: Annotated[Array, 2 * _SECTORS]  # m from the field to the nearest thing in each sector of each lidar
    geoms: Annotated[Ints, 2 * _SECTORS]


@helper
def _pose(positions: Array, rotations: Array, i: int) -> Pose:
    x, y, z = load(rotations, 9 * i), load(rotations, 9 * i + 3), load(rotations, 9 * i + 6)
    return (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2]), load(positions, 3 * i)


@helper
def _range(target: _Target, start: Vector, way: Vector) -> float:
    """The distance along a beam to the target, in whose frame it is given, or infinity."""
    near, far = 0.0, math.inf
    a, b, c = 0.0, 0.0, -1.0
    for axis in range(3):
        p, v = (start[axis] - target.centre[axis]) / target.half[axis], way[axis] / target.half[axis]
        if axis < target.round:
            a, b, c = a + v * v, b + p * v, c + p * p
        if abs(v) > 1e-12:
            near, far = max(near, -p / v - 1.0 / abs(v)), min(far, -p / v + 1.0 / abs(v))
        elif abs(p) > 1.0:
            return math.inf
    if a > 1e-12:
        if b * b < a * c:
            return math.inf
        root = math.sqrt(b * b - a * c)
        near, far = max(near, (-b - root) / a), min(far, (-b + root) / a)
    elif c > 0.0:
        return math.inf
    return near if near <= far else math.inf


@kernel
def _place(scanner: _Scanner, xpos: Array, xmat: Array) -> None:
    body = _pose(xpos, xmat, scanner.body)
    for i in range(3):
        store_pose(scanner.world[i], compose(body, load_pose(scanner.mounted[i])))


@helper
def _in_base(scanner: _Scanner, point: Vector) -> Vector:
    base = load_pose(scanner.world[2])
    return unrotate(base, add(point, base[3], -1.0))


@helper
def _gap(scanner: _Scanner, point: Vector) -> float:
    """The distance from the field of a point of the world, seen from above. It is negative inside."""
    x, y, _ = _in_base(scanner, point)
    x, y = abs(x - scanner.centre[0]) - scanner.half[0], abs(y - scanner.centre[1]) - scanner.half[1]
    return distance_from_box(x, y, -math.inf)


@kernel
def _scan(scanner: _Scanner, cycle: Cycle, targets: Table[_Target], xpos: Array, xmat: Array) -> None:
    sector = cycle.time % _SECTORS
    scanner.gaps[sector] = scanner.gaps[_SECTORS + sector] = math.inf
    for t in range(len(targets)):
        target = targets[t]
        geom = _pose(xpos, xmat, target.geom)
        radius = norm(load(target.centre, 0)) + norm(load(target.half, 0))
        if _gap(scanner, geom[3]) > radius + _BEYOND:
            continue
        for each in range(2):
            slot = each * _SECTORS + sector
            lidar = load_pose(scanner.world[each])
            offset = add(lidar[3], geom[3], -1.0)
            for beam in range(_BEAMS if abs(dot(offset, lidar[2])) < radius else 0):
                angle = ((sector - _SECTORS / 2) * _BEAMS + beam + 0.5) * _STEP
                way = rotate(lidar, (math.cos(angle), math.sin(angle), 0.0))
                reach = _range(target, unrotate(geom, offset), unrotate(geom, way))
                gap = _gap(scanner, add(lidar[3], way, reach)) if reach < math.inf else math.inf
                if gap < scanner.gaps[slot]:
                    scanner.gaps[slot], scanner.geoms[slot] = gap, target.geom
                    store(scanner.places[slot], 0, _in_base(scanner, add(lidar[3], way, reach)))


@helper
def _recedes(place: Array, twist: Array) -> bool:
    """Whether the base's centre draws away from that place faster than turning moves its corners."""
    away: float = -(twist[0] * place[0] + twist[1] * place[1])
    turning: float = _CORNER * abs(twist[5]) * math.hypot(place[0], place[1])
    return away > turning


@kernel
def _weigh(reading: Reading, scanner: _Scanner, state: RobotState, cycle: Cycle, base: BaseData) -> None:
    """A field counts only while the base is told to drive. One that slows it fires once for each intrusion."""
    twist = state.O_dP_EE_c
    drives = cycle.has_motion and max(math.hypot(twist[0], twist[1]), abs(twist[5])) > _DRIVING
    is_occupied = False
    for slot in range(2 * _SECTORS):
        gap = scanner.gaps[slot]
        is_occupied = is_occupied or gap < 0.0
        if drives and not (scanner.leaving > 0 and _recedes(scanner.places[slot], twist)):
            note(reading, share_of_gap(gap), scanner.geoms[slot], gap)
    if scanner.leaving > 0:
        scanner.leaving = _SECTORS if is_occupied else scanner.leaving - 1
    if scanner.speed > 0.0:
        scanner.is_slowing = scanner.is_slowing and is_occupied
        reading.is_latched = scanner.is_slowing
        if is_occupied:
            base.speed_cap = scanner.speed if base.speed_cap == 0.0 else min(base.speed_cap, scanner.speed)


class ProtectiveField(Rule[Rectangle]):
    """`protective_field = { size = [1.6, 1.2], speed = 0.1 }`: anything in it slows the base, or stops it."""

    REMEMBERED = ("reading", "_scanner")
    KEY, SETTING = "protective_field", Rectangle
    ADVICE = "the base is too close to it; after the recovery, drive straight away from it, or move it, or reset"
    ON_BASE = True

    @staticmethod
    def shape(setting: Rectangle) -> Shape:
        return Shape(
            transform((*setting.position, _HEIGHT)), (*setting.size, 0.0), "slow" if setting.speed else "clear"
        )

    def prepare(self) -> None:
        plant, setting = self.site.plant, self.setting
        model = plant.model
        body, frame = plant.frames[BASE_LINK]
        self._scanner = _Scanner(
            mounted=[(frame @ pose).T.ravel() for pose in (*self.site.lidars.values(), np.eye(4))],
            body=body,
            centre=setting.position,
            half=[side / 2 for side in setting.size],
            speed=setting.speed,
            gaps=math.inf,
        )
        kinds = [mujoco.mjtGeom(kind).name.removeprefix("mjGEOM_") for kind in model.geom_type]
        role = self.site.robot.role
        seen = [geom for geom, kind in enumerate(kinds) if kind != "PLANE" and plant.stage.owners[geom] != role]
        self._targets = table(_Target, len(seen))
        self._targets["geom"][:] = seen
        self._targets["centre"][:] = model.geom_aabb[seen, :3]
        self._targets["half"][:] = np.maximum(model.geom_aabb[seen, 3:], 1e-6)
        self._targets["round"][:] = [_ROUND_AXES.get(kinds[geom], 0) for geom in seen]

    def measuring(self) -> Step:
        base, data = self.site.robot, self.site.plant.data
        assert isinstance(base, Base)
        cycle = base.timing.cycle
        return [
            call(_place, self._scanner, data.xpos.ravel(), data.xmat.ravel()),
            call(_scan, self._scanner, cycle, self._targets, data.geom_xpos.ravel(), data.geom_xmat.ravel()),
            call(_weigh, self.reading, self._scanner, base.state, cycle, base.wheels),
        ]

    def rearm(self) -> None:
        """Lets the base back away. The last scan is dropped, because things may have moved while time stood."""
        super().rearm()
        if not self.setting.speed:
            self._scanner.gaps[:] = math.inf
            self._scanner.leaving = _SECTORS

    def quantity(self, index: int) -> str:
        return f"the distance of {self.site.plant.stage.owners[index]} from the field"

    def finding(self) -> str:
        return f"{self.site.plant.stage.owners[self.reading.index]} is {-1000 * self.reading.value:.1f} mm in the field"

    def fire(self, controller: Stopper) -> None:
        if not self.setting.speed:
            return super().fire(controller)
        self._scanner.is_slowing = True
        self.site.robot.warn(f"{self}: {self.finding()}, which slows the base to {self.setting.speed:g} m/s")

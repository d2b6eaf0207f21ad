"""Furniture that moves along a path of straight legs.

    M dv/dt = F_max - F,    -V <= v <= V

An obstacle is a cart on rails, with the mass M and a drive of F_max. v is its speed along a leg whose own speed is V,
and F is the force with which contacts resist that. So it keeps its timetable exactly while F <= F_max, and it cannot
crush or throw what it meets. A greater push drives it back along its leg, but never off its path. A load that it lifts
counts against F_max, and its own drawers and doors do not feel its acceleration.

It starts, stops and turns corners instantly, so an object on it slides by v^2 / (2 mu g), and a tall one may fall.
"""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import mujoco
import numpy as np

from franka_sim._util.compiled.pointers import reals_at
from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Array, Ints, Reals3, Struct, Switch, Table, field, struct, table
from franka_sim._util.jit import bind, helper, kernel
from franka_sim._util.rigid import Matrix, rotation_of
from franka_sim._util.schema import FASTEST_OBSTACLE, MOST_WAYPOINTS, Invalid
from franka_sim._util.spatial import ZERO, Vector, add, clamp, cross, dot, load, norm, store
from franka_sim.world.physics.contacts import ROW, Extent
from franka_sim.world.physics.model.props import body_name
from franka_sim.world.physics.model.scene import CompiledScene, placement
from franka_sim.world.physics.model.stage import Stage
from franka_sim.world.physics.terms import TIMESTEP

MASS = 50.0  # kg. It is our choice: a loaded trolley, or a light person
MOST_OBSTACLES = 16
_LEGS = MOST_WAYPOINTS + 1  # the last one leads back to the start, or stands at the end
_ARRIVED, _HELD_UP = 1, 2


class Progress(NamedTuple):
    """How a path goes. The velocities are those of the obstacle's origin, in the world."""

    velocity: list[float]
    angular_velocity: list[float]
    waypoint: int
    laps: int
    held_up: bool


@struct
class _Leg(Struct):
    position: Reals3  # at its start
    quaternion: Annotated[Array, 4]
    velocity: Reals3
    turning: Reals3  # rad/s, in the world
    speed: float  # V, in m/s: of the origin or of the rim, whichever is faster
    ticks: int


@struct
class _Trip(Struct):
    """One obstacle on its path."""

    on: bool
    body: int
    mocap: int
    max_force: float
    loops: bool
    legs: int
    leg: int
    laps: int
    done: float  # ticks of this leg's timetable
    pace: float  # v / V
    held_up: bool  # from a standstill until it is at full speed again
    against: int  # the geom that resists it most
    news: int  # for Python: _ARRIVED or _HELD_UP


@helper
def surface_velocity(twists: Array, root: int, point: Vector) -> Vector:
    """The velocity at a point of the world that a body has from its root's path. `twists` are the `Stage`'s."""
    return add(load(twists, 6 * root), cross(load(twists, 6 * root + 3), point), 1.0)


@helper
def _resistance(trip: _Trip, leg: _Leg, origin: Vector, root_of: Ints, rows: Array) -> float:
    """F: the power that the last step's contacts take from the leg's motion, over its speed."""
    total = most = 0.0
    for at in range(0, len(rows), ROW):
        first, second = int(rows[at]), int(rows[at + 1])
        sign = int(root_of[first] == trip.body) - int(root_of[second] == trip.body)
        velocity = add(load(leg.velocity, 0), cross(load(leg.turning, 0), add(load(rows, at + 2), origin, -1.0)), 1.0)
        force = sign * dot(load(rows, at + 5), velocity) / leg.speed
        total += force
        if force > most:
            most = force
            trip.against = second if sign > 0 else first
    return total


@kernel
def _pose(trip: _Trip, leg: _Leg, positions: Array, quaternions: Array, twists: Array) -> None:
    """Puts the obstacle where it is on the leg, and gives it the twist of the next step."""
    seconds = trip.done * TIMESTEP
    origin = add(load(leg.position, 0), load(leg.velocity, 0), seconds)
    store(positions, 3 * trip.mocap, origin)
    turning = load(leg.turning, 0)
    half = norm(turning) * seconds / 2.0
    w, axis = math.cos(half), add(ZERO, turning, math.sin(half) / (norm(turning) + 1e-300))
    start = load(leg.quaternion, 1)
    quaternions[4 * trip.mocap] = w * leg.quaternion[0] - dot(axis, start)
    store(quaternions, 4 * trip.mocap + 1, add(add(cross(axis, start), start, w), axis, leg.quaternion[0]))
    pace = trip.pace if trip.pace > 0.0 or trip.done > 0.0 else 0.0
    store(twists, 6 * trip.body, add(ZERO, add(load(leg.velocity, 0), cross(turning, origin), -1.0), pace))
    store(twists, 6 * trip.body + 3, add(ZERO, turning, pace))


@kernel
def _advance(
    trips: Table[_Trip],
    legs: Table[_Leg],
    contacts: Extent,
    root_of: Ints,
    positions: Array,
    quaternions: Array,
    twists: Array,
) -> bool:
    """Returns whether a trip has news."""
    has_news = False
    for i in range(len(trips)):
        trip = trips[i]
        if not trip.on:
            continue
        leg = legs[_LEGS * i + trip.leg]
        if leg.speed > 0.0:
            rows = reals_at(contacts.address, contacts.count)
            force = trip.max_force - _resistance(trip, leg, load(positions, 3 * trip.mocap), root_of, rows)
            trip.pace = clamp(trip.pace + TIMESTEP * force / (MASS * leg.speed), -1.0, 1.0)
        else:
            trip.pace = 1.0
        if trip.pace <= 0.0 and not trip.held_up:
            trip.news = _HELD_UP
        trip.held_up = trip.pace < 1.0 if trip.held_up else trip.pace <= 0.0
        trip.done = max(0.0, trip.done + trip.pace)
        if trip.done >= leg.ticks:
            trip.done = 0.0
            trip.leg += 1
            if trip.leg == trip.legs and trip.loops:
                trip.leg = 0
                trip.laps += 1
            elif trip.leg == trip.legs:
                trip.news = _ARRIVED
        _pose(trip, legs[_LEGS * i + trip.leg], positions, quaternions, twists)
        has_news = has_news or trip.news != 0
    return has_news


class Obstacles:
    """The paths of a scene's furniture, by name. Poses are 4x4, in the world."""

    REMEMBERED = ("moving", "_twists", "_trips", "_legs", "_rows")

    def __init__(self, scene: CompiledScene, stage: Stage, contacts: Extent) -> None:
        self._scene = scene
        self._stage = stage
        model, data = scene.model, scene.data
        self._trips = table(_Trip, min(model.nmocap, MOST_OBSTACLES))
        self._legs = table(_Leg, _LEGS * len(self._trips))
        self._rows: dict[str, int] = {}
        self.moving = Switch()
        self._twists = stage.twists
        self._world = (data.mocap_pos.ravel(), data.mocap_quat.ravel(), self._twists)
        self._contacts = (contacts, model.body_rootid[model.geom_bodyid].astype(np.int64))
        self.listener: Callable[[str, str | None], None] = lambda name, blocker: None
        """Hears that an obstacle is held up by that owner or, with None, that it has arrived."""

    def start(
        self, name: str, waypoints: Sequence[tuple[Matrix, float | None]], speed: float, loops: bool, max_force: float
    ) -> None:
        """Leads it from where it is through the poses, each reached in so many seconds or else at the speed.

        It replaces that obstacle's last path, or raises Invalid and changes nothing.
        """
        row = self._rows.get(name, int(np.argmin(self._trips["on"])))
        if name not in self._rows and self._trips[row].on:
            raise Invalid("name", f"{MOST_OBSTACLES} obstacles are moving, which is the limit; stop one")
        start = self._stage.pose(name)
        stops = [(start, None), *waypoints, (start if loops else waypoints[-1][0], None)]
        ends = [placement(pose) for pose, _ in stops]
        corners = self._corners(name)
        legs = table(_Leg, len(stops) - 1)
        for index, (_, seconds) in enumerate(stops[1:]):
            _plan(legs[index], ends[index], ends[index + 1], corners, seconds, speed)
            if legs[index].speed > FASTEST_OBSTACLE * (1 + 1e-9):
                problem = f"{name} would move at {legs[index].speed:.3g} m/s, and the limit is {FASTEST_OBSTACLE:g}"
                raise Invalid(f"waypoints[{index}].duration", f"{problem}; allow more time")
        self._legs[_LEGS * row : _LEGS * row + len(legs)] = legs
        body = self._scene.model.body(body_name(name))
        goes_back = loops and bool(legs[-1].speed > 1e-6)
        trip = _Trip(on=True, body=body.id, mocap=body.mocapid[0], max_force=max_force, loops=loops, pace=1.0)
        trip.legs = len(waypoints) + goes_back
        self._trips[row : row + 1] = trip.array
        self._rows[name] = row
        self.moving.on = True
        bind(_pose, trip, _Leg.over(legs[:1]), *self._world)()

    def stop(self, *names: str) -> None:
        """Ends their paths where they are."""
        for name in self._rows.keys() & names:
            trip = self._trips[self._rows.pop(name)]
            trip.on = False
            self._twists[6 * trip.body : 6 * trip.body + 6] = 0.0
        self.moving.on = bool(self._rows)

    def clear(self) -> None:
        self.stop(*self._rows)

    def progress(self) -> dict[str, Progress]:
        found = {}
        for name, row in self._rows.items():
            trip = self._trips[row]
            at_zero, turning = self._twists.reshape(-1, 2, 3)[trip.body]
            velocity = at_zero + np.cross(turning, self._stage.frame(name).position)
            found[name] = Progress(
                velocity.tolist(), turning.tolist(), int(trip.leg), int(trip.laps), bool(trip.held_up)
            )
        return found

    def after_step(self) -> Step:
        advancing = call(_advance, self._trips, self._legs, *self._contacts, *self._world, then=self._tell)
        return when(field(self.moving, "on"), advancing)

    def _tell(self) -> None:
        for name, row in list(self._rows.items()):
            trip = self._trips[row]
            news = trip.news
            trip.news = 0
            if news == _ARRIVED:
                self.stop(name)
                self.listener(name, None)
            elif news == _HELD_UP:
                self.listener(name, self._stage.owners[trip.against])

    def _corners(self, name: str) -> Matrix:
        """The corners of the boxes around its shapes, in its own frame."""
        self._scene.posed()
        ids, boxes, origins, rotations = self._stage.boxes(name)
        centres, halves = np.hsplit(boxes.reshape(-1, 6)[ids], 2)
        signs = 2 * np.array(list(np.ndindex(2, 2, 2)))[:, None] - 1
        turned = np.einsum("gij,cgj->cgi", rotations.reshape(-1, 3, 3)[ids], centres + signs * halves)
        pose = self._stage.pose(name)
        return np.asarray((turned + origins.reshape(-1, 3)[ids] - pose[:3, 3]).reshape(-1, 3) @ pose[:3, :3])


def _plan(
    leg: _Leg, start: dict[str, Matrix], end: dict[str, Matrix], corners: Matrix, seconds: float | None, speed: float
) -> None:
    """Fills a leg between two placements. It turns the shorter way, and takes a whole number of ticks."""
    shift, turn = end["pos"] - start["pos"], np.empty(3)
    mujoco.mju_subQuat(turn, end["quat"], start["quat"])
    way = math.hypot(*shift)
    if math.hypot(*turn) > 1e-9:
        way = max(way, math.sqrt(((corners**2).sum(axis=1) * (turn @ turn) - (corners @ turn) ** 2).max()))
        turn = rotation_of(start["quat"]) @ turn
    else:
        turn[:] = 0.0
    leg.ticks = max(1, round(seconds / TIMESTEP) if seconds else math.ceil(way / speed / TIMESTEP - 1e-6))
    lasts = leg.ticks * TIMESTEP
    leg.position, leg.quaternion = start["pos"], start["quat"]
    leg.velocity, leg.turning = shift / lasts, turn / lasts
    leg.speed = way / lasts

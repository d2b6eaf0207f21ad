"""The kernels that judge a task: they measure poses and contacts, compare them with limits, and count the verdicts."""

import math
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Annotated

import numpy as np

from franka_sim._util.compiled.pointers import reals_at, word_at
from franka_sim._util.compiled.program import Program, Step, call
from franka_sim._util.compiled.structs import Array, Ints, Reals3, Reals16, Struct, Table, struct, table
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import (
    ZERO,
    Pose,
    add,
    compose,
    dot,
    load,
    load_pose,
    norm,
    rotate,
    store,
    store_pose,
    turn_between,
    unrotate,
)
from franka_sim.world.physics.contacts import ROW, Extent
from franka_sim.world.physics.plant import Plant
from franka_sim.world.physics.terms import Frame

Scalar = Annotated[Array, 1]
"""One number, as an array, so that `Gauge.require` can keep a view of it."""


@struct
class Tally(Struct):
    """The verdict of one condition on one subject."""

    period: int  # ticks between verdicts
    time: int  # robot time in ms
    judged: bool  # at least once since the reset
    due: bool  # to be judged in this tick
    met: bool
    held: int  # ticks in a row for which it has been met


@struct
class Streak(Struct):
    """For how many ticks in a row all of a table's goals have held, and how many are needed."""

    held: int
    needed: int


@struct
class Location(Struct):
    """Where a frame is, seen from a reference frame. Lengths are in m, and poses are 4x4 and column-major."""

    offset: Reals16  # of the frame on its body
    reference_offset: Reals16
    reference: Reals16  # in the world
    position: Reals3
    angle: Scalar  # rad between the two orientations
    size: Reals3  # of the bounding box of the reference's prop; only `Gauge.enclose` measures it
    depth: Scalar  # from the position to that box's nearest face, negative outside


@struct
class Contacts(Struct):
    """The contacts of one body with some others, in the last step. Bodies are given by their numbers."""

    body: int
    touching: Scalar  # how many of the others are in contact with it
    pressing: Scalar  # how many of those contacts carry a force
    force: Scalar  # N: the largest sum over its contacts with one other body
    strongest: int  # that body's place among the others


@struct
class _Other(Struct):
    body: int
    touches: bool
    presses: bool
    force: Reals3


@struct
class _Limit(Struct):
    low: float
    high: float
    value: float
    kept: bool


@helper
def _pose(position: Array, quaternion: Array, offset: Array) -> Pose:
    w, x, y, z = quaternion[0], quaternion[1], quaternion[2], quaternion[3]
    s = 2.0 / (w * w + x * x + y * y + z * z)
    x_axis = 1.0 - s * (y * y + z * z), s * (x * y + w * z), s * (x * z - w * y)
    y_axis = s * (x * y - w * z), 1.0 - s * (x * x + z * z), s * (y * z + w * x)
    z_axis = s * (x * z + w * y), s * (y * z - w * x), 1.0 - s * (x * x + y * y)
    return compose((x_axis, y_axis, z_axis, load(position, 0)), load_pose(offset))


@kernel
def _locate(location: Location, position: Array, quaternion: Array, origin: Array, orientation: Array) -> None:
    pose = _pose(position, quaternion, location.offset)
    reference = _pose(origin, orientation, location.reference_offset)
    store_pose(location.reference, reference)
    store(location.position, 0, unrotate(reference, add(pose[3], reference[3], -1.0)))
    location.angle[0] = norm(turn_between(reference, pose))


@kernel
def _enclose(location: Location, geoms: Ints, extents: Array, positions: Array, rotations: Array) -> None:
    location.depth[0] = math.inf
    for i in range(3):
        axis = load(location.reference, 4 * i)
        low, high = math.inf, -math.inf
        for geom in geoms:
            rows = load(rotations, 9 * geom), load(rotations, 9 * geom + 3), load(rotations, 9 * geom + 6), ZERO
            x, y, z = local = rotate(rows, axis)  # the axis in the geom's frame
            origin = add(load(positions, 3 * geom), load(location.reference, 12), -1.0)
            centre = dot(axis, origin) + dot(local, load(extents, 6 * geom))
            half = dot((abs(x), abs(y), abs(z)), load(extents, 6 * geom + 3))
            low, high = min(low, centre - half), max(high, centre + half)
        location.size[i] = high - low
        location.depth[0] = min(location.depth[0], location.position[i] - low, high - location.position[i])


@kernel
def _feel(contacts: Contacts, others: Table[_Other], body_of: Ints, log: Extent) -> None:
    rows = reals_at(log.address, log.count)
    contacts.touching[0] = contacts.pressing[0] = contacts.force[0] = 0.0
    for at in range(0, len(rows), ROW):
        first, second = body_of[int(rows[at])], body_of[int(rows[at + 1])]
        for i in range(len(others) if first == contacts.body or second == contacts.body else 0):
            other = others[i]
            if other.body == first or other.body == second:
                force = load(rows, at + 5)  # on the second
                other.touches = True
                other.presses = other.presses or norm(force) > 0.0
                store(other.force, 0, add(load(other.force, 0), force, 1.0 if other.body == first else -1.0))
    for i in range(len(others)):
        other = others[i]
        contacts.touching[0] += other.touches
        contacts.pressing[0] += other.presses
        total = norm(load(other.force, 0))
        if total > contacts.force[0]:
            contacts.force[0] = total
            contacts.strongest = i
        other.touches = other.presses = False
        store(other.force, 0, ZERO)


@kernel
def _compare(limit: _Limit, values: Array, tally: Tally) -> None:
    squares = 0.0
    for value in values:
        squares += value * value
    limit.value = values[0] if len(values) == 1 else math.sqrt(squares)
    limit.kept = limit.low <= limit.value <= limit.high
    tally.met = tally.met and limit.kept


@kernel
def open_tally(tally: Tally, time_at: int) -> None:
    """Decides whether a verdict is due. A due verdict starts as met, until a step finds otherwise."""
    tally.time = word_at(time_at)
    tally.due = tally.time % tally.period == 0 or not tally.judged
    if tally.due:
        tally.judged = True
        tally.met = True


@kernel
def count(streak: Streak, tallies: Table[Tally]) -> bool:
    """Counts this tick. Returns whether it completes the streak."""
    streak.held += 1
    for i in range(len(tallies)):
        if tallies[i].met:
            tallies[i].held += 1
        else:
            tallies[i].held = 0
            streak.held = 0
    return streak.held == streak.needed


class Gauge:
    """Measurements of one subject, and the limits that they must keep.

    `locate`, `enclose` and `feel` each add a measurement, and return the struct that it fills. `require` adds a limit.
    """

    WORLD = Frame(np.zeros(3), np.array([1.0, 0.0, 0.0, 0.0]))

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._measuring: list[Step] = []
        self._limits: list[tuple[_Limit, Array, str | Callable[[float], str]]] = []

    def locate(self, frame: Frame, reference: Frame, on_link: bool = False) -> Location:
        """Measures one frame from another. Set `on_link` if either is a robot's link."""
        location = Location()
        location.offset = frame.offset.T.ravel()
        location.reference_offset = reference.offset.T.ravel()
        views = frame.position, frame.quaternion, reference.position, reference.quaternion
        self._measuring += [self._plant.posing() if on_link else (), call(_locate, location, *views)]
        return location

    def locate_centre(self, name: str, prop: str) -> Location:
        """Measures an object's centre of mass in a prop's frame."""
        stage = self._plant.stage
        return self.locate(stage.frame(name)._replace(position=stage.live_motion(name)[0]), stage.frame(prop))

    def enclose(self, name: str, prop: str) -> Location:
        """Measures how deep an object's centre of mass is in a prop's bounding box, which follows the prop's joints."""
        location = self.locate_centre(name, prop)
        self._measuring += [self._plant.posing(), call(_enclose, location, *self._plant.stage.boxes(prop))]
        return location

    def feel(self, name: str, others: Collection[str]) -> Contacts:
        """Measures the contacts of a body with others. A body is a prop, a robot's role, the mount or the floor."""
        log = self._plant.contact_log
        numbers = {body: number for number, body in enumerate(dict.fromkeys([name, *others, *log.owners]))}
        contacts = Contacts(body=numbers[name])
        rows = table(_Other, len(others))
        rows["body"] = [numbers[other] for other in others]
        body_of = np.array([numbers[owner] for owner in log.owners], np.int64)
        self._measuring.append(call(_feel, contacts, rows, body_of, log.buffer.extent))
        return contacts

    def require(self, values: Array, low: float, high: float, complaint: str | Callable[[float], str]) -> None:
        """Adds the limit low <= v <= high, where v is the one number in the live view `values`, or else its norm.

        `complaint` is the text for a limit that is not kept, or a function that makes that text from v.
        """
        self._limits.append((_Limit(low=low, high=high), values, complaint))

    def judging(self, tally: Tally) -> Step:
        """Measures, and clears `tally.met` if a limit is not kept."""
        return [self._measuring, [call(_compare, limit, values, tally) for limit, values, _ in self._limits]]

    def complaints(self) -> list[str]:
        """Measures now, and returns the complaint of each limit that is not kept, in their order."""
        self._measure()
        broken = [(limit.value, complaint) for limit, _, complaint in self._limits if not limit.kept]
        return [complaint if isinstance(complaint, str) else complaint(value) for value, complaint in broken]

    @cached_property
    def _measure(self) -> Program:
        return Program(self.judging(Tally()))

"""Hard contacts that no reflex watches: those of the chassis with its spine and head, and those of a parked arm.

A robot's *force* is the largest that any one other thing exerts on all its links together, so a grasp cancels. A cup's
suction, the weight of cargo on the chassis, and the ground under a wheel are left out. A low-pass filter of 20 ms
smooths it. The force that an arm's last motion, or a reset, has left behind is excused until it falls. The contact is
hard from 100 N more.

What a held object weighs or hits does count. A step that only stalls a wheel shows as a `slipping` margin of 1.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from franka_sim._util.compiled.pointers import reals_at
from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Ints, Reals3, Struct, struct
from franka_sim._util.compiled.timer import Timer
from franka_sim._util.jit import kernel
from franka_sim._util.spatial import ZERO, add, load, norm, store
from franka_sim.robot.firmware.cycle import Cycle
from franka_sim.world.physics.contacts import ROW, Extent
from franka_sim.world.physics.plant import Plant

# Our choices.
HARD = 100.0  # N
CALM = 1000  # ticks without a cause, after which the next incident of a kind is news again
_SMOOTHING = 20.0  # ticks
_MEASURING = 100  # ticks from a contact's becoming hard to its report, in which its peak is taken
_KERB = 2.0  # a force on a wheel that is this many times as level as upright is a kerb's, not the ground's
_OTHER, _LOOSE, _IGNORED = range(3)  # what another owner is to a robot


@struct
class _Feeler(Struct):
    """One robot's contacts. Forces are in N."""

    owner: int
    is_arm: bool
    force: float
    excused: float
    age: int  # ticks since the contact became hard, or 0 if none is
    calm: int  # ticks for which it has been under half of hard
    peak: float
    limit: float  # the force from which it was hard
    # The strongest single contact of the present knock.
    strongest: float
    own_geom: int
    other_geom: int
    point: Reals3
    is_from_below: bool


class Knock(NamedTuple):
    """A hard contact: the robot's link, the body that it has met and its owner, a point of the world, and N."""

    link: str
    body: str
    owner: str
    point: list[float]
    force: float
    limit: float


@kernel
def _feel(
    feeler: _Feeler,
    cycle: Cycle,
    hush: Timer,
    extent: Extent,
    owner_of: Ints,
    rolls: Ints,
    kinds: Ints,
    sums: Array,
    suction: Array,
) -> bool:
    """Returns whether a knock is to be reported. Three passes clear each owner's sum, add it up, and compare them."""
    rows = reals_at(extent.address, extent.count)
    most = 0.0
    for stage in range(3):
        for at in range(0, len(rows), ROW):
            side = 1 if owner_of[int(rows[at + 1])] == feeler.owner else 0
            own, other = int(rows[at + side]), int(rows[at + 1 - side])
            owner = owner_of[other]
            if owner_of[own] != feeler.owner or kinds[owner] == _IGNORED:
                continue
            total, force = load(sums, 3 * owner), load(rows, at + 5)
            if rolls[own] and math.hypot(force[0], force[1]) <= _KERB * abs(force[2]):
                continue
            if stage < 2:
                store(sums, 3 * owner, add(total, force, 2.0 * side - 1.0) if stage else ZERO)
                continue
            is_cargo = kinds[owner] == _LOOSE and not feeler.is_arm and total[2] < 0.0
            size = norm((total[0], total[1], 0.0 if is_cargo else total[2])) - suction[0]
            most = max(most, size)
            # The owner with the largest sum wins, and among its contacts the strongest.
            if feeler.age < _MEASURING and size + 1e-6 * norm(force) > feeler.strongest:
                feeler.strongest = size + 1e-6 * norm(force)
                feeler.own_geom, feeler.other_geom = own, other
                feeler.is_from_below = total[2] > math.hypot(total[0], total[1])
                store(feeler.point, 0, load(rows, at + 2))
    feeler.force += (most - feeler.force) / _SMOOTHING
    is_watched = hush.left > 0 or (feeler.is_arm and (cycle.is_checked or cycle.braking))
    feeler.excused = feeler.force if is_watched else min(feeler.excused, feeler.force)
    feeler.calm = feeler.calm + 1 if feeler.force < feeler.excused + HARD / 2 else 0
    if feeler.age:
        feeler.age = 0 if feeler.calm >= CALM else feeler.age + 1
        feeler.peak = max(feeler.peak, feeler.force)
    elif feeler.force > feeler.excused + HARD:
        feeler.age = 1
        feeler.peak = feeler.force
        feeler.limit = feeler.excused + HARD
    if not feeler.age and feeler.calm:
        feeler.strongest = 0.0
    return feeler.age == _MEASURING


class Knocks:
    """Feels for one robot's hard contacts. While `hush` runs, none counts."""

    REMEMBERED = ("_feeler",)

    def __init__(self, plant: Plant, role: str, arms: list[str], suction: Array | None) -> None:
        """`suction` is a live view of the N with which the arm's cup draws, if it has one."""
        assert plant.chassis
        self._log = log = plant.contact_log
        owners = list(dict.fromkeys([role, *log.owners]))
        numbers = {owner: number for number, owner in enumerate(owners)}
        ignored = {role} if role in arms else {role, *arms}  # an arm on the chassis is that arm's matter
        kinds = [_IGNORED if each in ignored else _LOOSE if each in plant.stage.loose else _OTHER for each in owners]
        self._feeler = _Feeler(owner=numbers[role], is_arm=role in arms)
        self._arrays = (
            np.array([numbers[owner] for owner in log.owners], np.int64),
            np.isin(plant.model.geom_bodyid, plant.chassis.tyres["body"]).astype(np.int64),
            np.array(kinds, np.int64),
            np.zeros(3 * len(owners)),
            np.zeros(1) if suction is None else suction,
        )

    @property
    def force(self) -> float:
        """The robot's present force, in N."""
        return self._feeler.force

    @property
    def is_from_below(self) -> bool:
        """Whether the strongest contact of the present knock presses mostly upwards."""
        return self._feeler.is_from_below

    def after_step(self, cycle: Cycle, hush: Timer, report: Callable[[Knock], None]) -> Step:
        extent = self._log.buffer.extent
        return call(_feel, self._feeler, cycle, hush, extent, *self._arrays, then=partial(self._report, report))

    def _report(self, report: Callable[[Knock], None]) -> None:
        feeler, log = self._feeler, self._log
        names = (log.bodies[feeler.own_geom], log.bodies[feeler.other_geom], log.owners[feeler.other_geom])
        report(Knock(*names, feeler.point.tolist(), feeler.peak, feeler.limit))

"""The contacts of the last step, and the peak force of each pair of bodies since the reset.

A *body* is a link of the description, a prop or the floor. Its *owner* is its robot's role, or else itself.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from franka_sim._util.compiled.pointers import reals_at, word_at
from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Array, Field, Ints, Reals3, Struct, Table, field, struct, table
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import ZERO, add, load, norm, store

ROW = 8
"""The numbers of one contact: both geoms' ids, the point, and the force on the second geom, in the world."""
_PAIRS_A_BODY = 64  # so there is room for every pair of 128 bodies, and for more pairs than ever meet in a larger scene
_RECENT = 50  # ms. A force estimate lags, so the contact behind a reflex may have bounced off by then
_MOST_NAMED = 3


@struct
class _Pair(Struct):
    """Two bodies that have touched. Times are robot time in ms."""

    used: bool  # whether this slot of the hash table holds a pair
    first: int  # the lower of the two bodies' numbers
    second: int
    began: int
    seen: int
    peaked: int
    force: Reals3  # the sum over its contacts, when it was last seen
    point: Reals3
    peak: float  # the largest size of that force, in N


@struct
class Extent(Struct):
    """Where kernels find a `Buffer`'s numbers."""

    address: int
    count: int


class Buffer:
    """Numbers at a fixed address, whose count changes. Memory that they have never reached costs nothing."""

    REMEMBERED = ("values",)

    def __init__(self, capacity: int) -> None:
        self._room = np.empty(capacity)
        self.extent = Extent(address=self._room.ctypes.data)

    @property
    def values(self) -> Array:
        return self._room[: self.extent.count]

    @values.setter
    def values(self, values: Array) -> None:
        self._room[: len(values)] = values
        self.extent.count = len(values)


class Contact(NamedTuple):
    """A point of the world at which two bodies touch, and the force on the second, in N."""

    bodies: list[str]
    owners: list[str]
    point: list[float]
    force: list[float]


class Peak(NamedTuple):
    """The largest force that two bodies have had between them, in N, and its robot time in s."""

    bodies: list[str]
    owners: list[str]
    force: float
    time: float


@helper
def _slot(pairs: Table[_Pair], first: int, second: int) -> int:
    """The pair's place in the hash table, or else an unused one, or else the table's length."""
    for step in range(len(pairs)):
        slot = ((first << 16 | second) * 40503 + step) % len(pairs)
        if not pairs[slot].used or (pairs[slot].first == first and pairs[slot].second == second):
            return slot
    return len(pairs)


@kernel
def _note(pairs: Table[_Pair], body_of: Ints, extent: Extent, time_at: int) -> None:
    """Sums each pair's forces in one pass over the rows, and takes the peaks of those sums in a second."""
    rows = reals_at(extent.address, extent.count)
    time = word_at(time_at)
    for summed in range(2):
        for at in range(0, len(rows), ROW):
            one, other = body_of[int(rows[at])], body_of[int(rows[at + 1])]
            force = load(rows, at + 5)
            slot = _slot(pairs, min(one, other), max(one, other))
            if norm(force) > 0.0 and slot < len(pairs):
                pair = pairs[slot]
                if not summed:
                    if not pair.used or time - pair.seen > _RECENT:
                        pair.began = time
                    kept = load(pair.force, 0) if pair.seen == time else ZERO
                    store(pair.force, 0, add(kept, force, 1.0 if one < other else -1.0))
                    store(pair.point, 0, load(rows, at + 2))
                    pair.used = True
                    pair.first, pair.second = min(one, other), max(one, other)
                    pair.seen = time
                elif norm(load(pair.force, 0)) > pair.peak:
                    pair.peak = norm(load(pair.force, 0))
                    pair.peaked = time


class ContactLog:
    """The engine writes each step's contacts to `buffer`, a ROW each, and `after_step` adds them to their pairs."""

    REMEMBERED = ("_pairs", "buffer")

    def __init__(self, bodies: Sequence[str], owners: Sequence[str], loose: set[str], most: int) -> None:
        """Takes each geom's body and owner, the owners that an arm can carry, and the most contacts of a step."""
        self.bodies = bodies
        self.owners = owners
        self._loose = loose
        self._bodies = list(dict.fromkeys(zip(bodies, owners, strict=True)))
        numbers = {body: number for number, body in enumerate(self._bodies)}
        self._body_of = np.array([numbers[body] for body in zip(bodies, owners, strict=True)], np.int64)
        self._pairs = table(_Pair, _PAIRS_A_BODY * len(self._bodies) + 1)
        self.buffer = Buffer(ROW * most)

    def after_step(self, time: Field) -> Step:
        extent = self.buffer.extent
        return when(field(extent, "count"), call(_note, self._pairs, self._body_of, extent, time.address))

    def now(self) -> Iterator[Contact]:
        """The contacts that carry a force."""
        for row in self.buffer.values.reshape(-1, ROW):
            if row[5:].any():
                first, second = self._body_of[row[:2].astype(int)].tolist()
                force = row[5:] if first < second else -row[5:]
                yield Contact(*self._names(*sorted((first, second))), row[2:5].tolist(), force.tolist())

    def peaks(self) -> list[Peak]:
        """The peak of each pair that has touched, the largest first."""
        pairs = [self._pairs[slot] for slot in np.flatnonzero(self._pairs["used"]).tolist()]
        peaks = (
            Peak(*self._names(pair.first, pair.second), float(pair.peak), int(pair.peaked) / 1000) for pair in pairs
        )
        return sorted(peaks, key=lambda peak: (-peak.force, peak.bodies))

    def spells(self, owner: str, others: Collection[str]) -> Iterator[tuple[int, int]]:
        """For each pair of bodies of that owner and one of the others: when it last began to touch, and last did."""
        for slot in np.flatnonzero(self._pairs["used"]).tolist():
            pair = self._pairs[slot]
            _, (one, other) = self._names(pair.first, pair.second)
            if (one == owner and other in others) or (other == owner and one in others):
                yield int(pair.began), int(pair.seen)

    def describe(self, role: str, time: int) -> list[str]:
        """In words: what that robot, or an object that it touches, has just touched. The newest contact is first."""
        recent = self._pairs["used"] & (self._pairs["seen"] >= time - _RECENT)
        pairs = [self._pairs[slot] for slot in np.flatnonzero(recent).tolist()]
        newest = sorted(pairs, key=lambda pair: (pair.began, pair.peak, pair.first, pair.second), reverse=True)
        named = [(pair, *self._names(pair.first, pair.second)) for pair in newest]
        involved = {role} | {owner for *_, owners in named if role in owners for owner in self._loose & {*owners}}
        lines = []
        for pair, bodies, owners in named:
            if involved & {*owners}:
                first, second = sorted(range(2), key=lambda side: (owners[side] != role, owners[side] not in involved))
                x, y, z = np.round(pair.point, 3) + 0.0
                lines.append(
                    f"{bodies[first]} touches {bodies[second]} with {np.linalg.norm(pair.force):.1f} N at "
                    f"[{x:.3f} {y:.3f} {z:.3f}] m, since {pair.began / 1000:.3f} s"
                )
        return lines[:_MOST_NAMED]

    def _names(self, first: int, second: int) -> tuple[list[str], list[str]]:
        """The names of two bodies, and those of their owners."""
        one, other = self._bodies[first], self._bodies[second]
        return [one[0], other[0]], [one[1], other[1]]

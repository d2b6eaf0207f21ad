"""The contacts of the last step, and the peak force of each pair of bodies since the reset.

A *body* is a link of the description, a prop or the floor. Its *owner* is its robot's role, or else itself.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from franka_sim._util.compiled.pointers import reals_at, word_at
from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Array, Field, Reals3, Struct, Table, field, struct, table
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import add, load, norm, store

ROW = 8
"""The numbers of one contact: both geoms' ids, the point, and the force on the second geom, in the world."""
_PAIRS_A_BODY = 64  # so there is room for every pair of 128 bodies, and for more pairs than ever meet in a larger scene
_RECENT = 50  # ms. A force estimate lags, so the contact behind a reflex may have bounced off by then
_MOST_NAMED = 3


@struct
class _Pair(Struct):
    """Two bodies that have touched. Times are robot time in ms."""

    key: int  # 0 for an empty slot
    began: int
    seen: int
    peaked: int
    force: Reals3  # the sum over its contacts, when it was last seen
    point: Reals3
    peak: float


@struct
class Extent(Struct):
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
        self._room[: len(values)], self.extent.count = values, len(values)


class Contact(NamedTuple):
    bodies: tuple[str, str]
    owners: tuple[str, str]
    point: list[float]
    force: list[float]
    """On the second body."""


class Peak(NamedTuple):
    bodies: tuple[str, str]
    owners: tuple[str, str]
    force: float
    time: int


@helper
def _slot(pairs: Table[_Pair], body_of: Array, rows: Array, at: int) -> int:
    """The place of a contact's pair in the hash table, or -1 if that is full."""
    first, second = int(body_of[int(rows[at])]), int(body_of[int(rows[at + 1])])
    key = 1 + (min(first, second) << 16 | max(first, second))
    for step in range(len(pairs)):
        slot = (key * 40503 + step) % len(pairs)
        if pairs[slot].key == 0 or pairs[slot].key == key:
            pairs[slot].key = key
            return slot
    return -1


@kernel
def _note(pairs: Table[_Pair], body_of: Array, extent: Extent, time_at: int) -> None:
    rows, time = reals_at(extent.address, extent.count), word_at(time_at)
    for summed in range(2):
        for at in range(0, len(rows), ROW):
            force = load(rows, at + 5)
            slot = _slot(pairs, body_of, rows, at) if norm(force) > 0.0 else -1
            if slot >= 0:
                pair = pairs[slot]
                if not summed:
                    if pair.seen == 0 or time - pair.seen > _RECENT:
                        pair.began = time
                    kept = load(pair.force, 0) if pair.seen == time else (0.0, 0.0, 0.0)
                    order = 1.0 if body_of[int(rows[at])] < body_of[int(rows[at + 1])] else -1.0
                    store(pair.force, 0, add(kept, force, order))
                    store(pair.point, 0, load(rows, at + 2))
                    pair.seen = time
                elif norm(load(pair.force, 0)) > pair.peak:
                    pair.peak, pair.peaked = norm(load(pair.force, 0)), time


class ContactLog:
    """The engine writes `buffer` in every step, and `after_step` adds them to the pairs' record."""

    REMEMBERED = ("_pairs", "buffer")

    def __init__(self, bodies: Sequence[str], owners: Sequence[str], loose: Sequence[str], most: int) -> None:
        """`bodies` and `owners` name each geom's. `loose` are the owners that an arm can carry.

        A step has `most` contacts at most.
        """
        self._bodies, self._loose = list(dict.fromkeys(zip(bodies, owners, strict=True))), set(loose)
        self.owners = owners
        numbers = {body: float(number) for number, body in enumerate(self._bodies)}
        self._body_of = np.array([numbers[body] for body in zip(bodies, owners, strict=True)])
        self._pairs = table(_Pair, _PAIRS_A_BODY * len(self._bodies) + 1)
        self.buffer = Buffer(ROW * most)

    @property
    def rows(self) -> Array:
        return self.buffer.values

    def after_step(self, time: Field) -> Step:
        extent = self.buffer.extent
        return when(field(extent, "count"), call(_note, self._pairs, self._body_of, extent, time.address))

    def now(self) -> Iterator[Contact]:
        """Those that carry a force."""
        for row in self.rows.reshape(-1, ROW):
            if row[5:].any():
                first, second = self._body_of[row[:2].astype(int)].astype(int).tolist()
                force = row[5:] if first < second else -row[5:]
                yield Contact(*self._names(*sorted((first, second))), row[2:5].tolist(), force.tolist())

    def forces_on(self, owner: str) -> dict[str, float]:
        """For each other owner that presses on it, the size of their contacts' sum."""
        sums: dict[str, tuple[float, float, float]] = {}
        for first, second, _, _, _, x, y, z in self.rows.reshape(-1, ROW).tolist():
            pair = self.owners[int(first)], self.owners[int(second)]
            if owner in pair and pair[0] != pair[1] and (x or y or z):
                other, sign = (pair[0], 1.0) if pair[1] == owner else (pair[1], -1.0)
                before = sums.get(other, (0.0, 0.0, 0.0))
                sums[other] = (before[0] + sign * x, before[1] + sign * y, before[2] + sign * z)
        return {other: math.hypot(*total) for other, total in sums.items()}

    def peaks(self) -> list[Peak]:
        """The largest first."""
        pairs = self._pairs[self._pairs["key"] > 0]
        peaks = (Peak(*self._names_of(pair), float(pair["peak"]), int(pair["peaked"])) for pair in pairs)
        return sorted(peaks, key=lambda peak: (-peak.force, peak.bodies))

    def describe(self, role: str, time: int) -> list[str]:
        """In words: what that robot, or an object that it touches, has just touched. The newest contact is first."""
        pairs = self._pairs[(self._pairs["key"] > 0) & (self._pairs["seen"] >= time - _RECENT)]
        named = [(pair, *self._names_of(pair)) for pair in np.sort(pairs, order=["began", "peak"])[::-1]]
        involved = {role} | {owner for *_, owners in named if role in owners for owner in self._loose & {*owners}}
        lines = []
        for pair, bodies, owners in named:
            if involved & {*owners}:
                first, second = sorted(range(2), key=lambda side: (owners[side] != role, owners[side] not in involved))
                x, y, z = np.round(pair["point"], 3) + 0.0
                lines.append(
                    f"{bodies[first]} touches {bodies[second]} with {np.linalg.norm(pair['force']):.1f} N at "
                    f"[{x:.3f} {y:.3f} {z:.3f}] m, since {pair['began'] / 1000:.3f} s"
                )
        return lines[:_MOST_NAMED]

    def _names_of(self, pair: np.void) -> tuple[tuple[str, str], tuple[str, str]]:
        return self._names(*divmod(int(pair["key"]) - 1, 1 << 16))

    def _names(self, first: int, second: int) -> tuple[tuple[str, str], tuple[str, str]]:
        """Both bodies, and both owners."""
        one, other = self._bodies[first], self._bodies[second]
        return (one[0], other[0]), (one[1], other[1])

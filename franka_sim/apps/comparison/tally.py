"""Sums up one robot's stretches in bounded memory: each signal's difference, and its outline for the page."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.comparison.cycles import Leg
from franka_sim.apps.comparison.stretches import Stretch
from franka_sim.robot.fci.enums import Controller

POINTS = 400
"""The most points in an outline."""
_JOINTS = tuple(f"joint {number}" for number in range(1, 8))


@dataclass(frozen=True)
class Kind:
    """A signal that is compared: what it is called, and the name and the unit of each of its columns."""

    title: str
    columns: tuple[str, ...]
    units: tuple[str, ...]


KINDS = {
    "q": Kind("Joint angles", _JOINTS, ("rad",) * 7),
    "tau_J": Kind("Joint torques", _JOINTS, ("Nm",) * 7),
    "O_F_ext_hat_K": Kind("External force and moment", ("Fx", "Fy", "Fz", "Mx", "My", "Mz"), ("N",) * 3 + ("Nm",) * 3),
    "tau_ext_hat_filtered": Kind("External joint torques", _JOINTS, ("Nm",) * 7),
    "odometry": Kind("Odometry since the motion's start", ("x", "y", "heading"), ("m", "m", "rad")),
    "wheels": Kind(
        "Speeds of the drives", ("front steering", "front wheel", "rear steering", "rear wheel"), ("rad/s",) * 4
    ),
}


class Difference(TypedDict):
    """The difference in one column of a signal. `time` is the first run's robot time in s at its `max`."""

    name: str
    unit: str
    rms: float
    max: float
    time: float


class Signal:
    """One signal's sums. `low` and `high` bound the first run, the other and their difference in each `width` ticks."""

    def __init__(self, kind: Kind, start: int) -> None:
        size = len(kind.columns)
        self.kind = kind
        self.start = start
        self.width = 1
        self.count = 0
        self.squares = np.zeros(size)
        self.peaks = np.zeros(size)
        self.peak_ticks = np.full(size, start)
        self.low = np.full((POINTS, 3, size), np.nan)
        self.high = self.low.copy()

    @property
    def rms(self) -> Array:
        return np.asarray(np.sqrt(self.squares / self.count))

    def add(self, ticks: NDArray[np.int64], first: Array, other: Array) -> None:
        apart = first - other
        self.count += len(ticks)
        self.squares += np.square(apart).sum(axis=0)
        sizes = np.abs(apart)
        self.peak_ticks = np.where(sizes.max(axis=0) > self.peaks, ticks[sizes.argmax(axis=0)], self.peak_ticks)
        self.peaks = np.maximum(self.peaks, sizes.max(axis=0))
        bounds = ((np.fmin, self.low), (np.fmax, self.high))
        while (ticks[-1] - self.start) // self.width >= POINTS:
            self.width *= 2
            for pick, values in bounds:
                values[: POINTS // 2] = pick(values[::2], values[1::2])
                values[POINTS // 2 :] = np.nan
        points, firsts = np.unique((ticks - self.start) // self.width, return_index=True)
        rows = np.stack([first, other, apart], axis=1)
        for pick, values in bounds:
            values[points] = pick(values[points], pick.reduceat(rows, firsts))


class Tally:
    """A robot's `signals`: of an arm those in `fields`, and of a base its odometry and drives."""

    def __init__(self, is_arm: bool, fields: frozenset[str]) -> None:
        self.is_arm = is_arm
        self.signals: dict[str, Signal] = {}
        self.motions = 0
        self.commands_apart = 0.0  # the greatest difference of q_d or of a base's twist, in motions that command those
        self._fields = [name for name in KINDS if name in fields]
        self._number = 0
        self._leg: Leg | None = None
        self._origins: list[complex] = []

    def add(self, stretch: Stretch) -> None:
        sides = (stretch.first, stretch.other)
        if stretch.leg.number != self._number:
            self._number = stretch.leg.number
            self.motions += 1
        if stretch.leg is not self._leg:
            self._leg = stretch.leg
            self._origins = [part[0] for states in sides for part in _planar(states)]
        if self.is_arm:
            values = {name: [states[name] for states in sides] for name in self._fields}
        else:
            values = {"odometry": self._odometry(stretch), "wheels": [states["dq"][:, :4] for states in sides]}
        for name, (first, other) in values.items():
            if name not in self.signals:
                self.signals[name] = Signal(KINDS[name], int(stretch.ticks[0]))
            self.signals[name].add(stretch.ticks, first, other)
        if stretch.leg.controller is not Controller.ExternalController:
            name = "q_d" if self.is_arm else "O_dP_EE_c"
            self.commands_apart = max(self.commands_apart, np.abs(sides[0][name] - sides[1][name]).max())

    def _odometry(self, stretch: Stretch) -> list[Array]:
        """x, y and the heading in the frame of the motion's start. The other's heading is within π of the first's."""
        found = []
        for states, origin, axis in zip(
            (stretch.first, stretch.other), self._origins[::2], self._origins[1::2], strict=True
        ):
            position, direction = _planar(states)
            moved = (position - origin) * np.conj(axis)
            found.append(np.column_stack([moved.real, moved.imag, np.angle(direction * np.conj(axis))]))
        found[1][:, 2] += 2 * np.pi * np.round((found[0][:, 2] - found[1][:, 2]) / (2 * np.pi))
        return found


def _planar(states: NDArray[np.void]) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    """The position and the x axis of O_T_EE in the plane, as complex numbers."""
    pose = states["O_T_EE"]
    return pose[:, 12] + 1j * pose[:, 13], pose[:, 0] + 1j * pose[:, 1]

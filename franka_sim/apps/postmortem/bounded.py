"""Numbers that are known only to within a bound, as those of a rounded file are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array

UNKNOWN = 1e12
"""An error bound that says nothing. It is finite, so that sums and products stay numbers."""


@dataclass(frozen=True)
class Bounded:
    """An array whose true values lie within `error` of `value`, element by element.

    Results keep that so: (a ± e) + (b ± f) = (a + b) ± (e + f), and k (a ± e) = k a ± |k| e.
    """

    value: Array
    error: Array

    @staticmethod
    def zeros(shape: int | tuple[int, ...], error: float = 0.0) -> "Bounded":
        return Bounded(np.zeros(shape), np.full(shape, error))

    def __getitem__(self, index: int | slice | tuple[int | slice, int | slice]) -> "Bounded":
        return Bounded(self.value[index], self.error[index])

    def __setitem__(self, index: int | slice, other: "Bounded") -> None:
        self.value[index], self.error[index] = other.value, other.error

    def __add__(self, other: "Bounded") -> "Bounded":
        return Bounded(self.value + other.value, self.error + other.error)

    def __sub__(self, other: "Bounded") -> "Bounded":
        return Bounded(self.value - other.value, self.error + other.error)

    def __mul__(self, factor: float | Array) -> "Bounded":
        return Bounded(self.value * factor, self.error * np.abs(factor))

    def through(self, matrix: Array, doubt: float = 0.0) -> "Bounded":
        """The matrix times this vector. Each entry of the matrix may be off by the share `doubt` of itself."""
        return Bounded(matrix @ self.value, np.abs(matrix) @ (self.error + doubt * np.abs(self.value)))

    def agrees(self, other: "Bounded") -> NDArray[np.bool_]:
        return np.abs(self.value - other.value) <= self.error + other.error

    def unless(self, chosen: NDArray[np.bool_], other: "Bounded") -> "Bounded":
        """These values, but the other's where `chosen`."""
        return Bounded(np.where(chosen, other.value, self.value), np.where(chosen, other.error, self.error))

    def or_else(self, other: "Bounded") -> "Bounded":
        """These values, with bounds that are wide enough to hold the other's too."""
        return Bounded(self.value, np.maximum(self.error, np.abs(self.value - other.value) + other.error))

    def extreme(self, side: int, centre: Array | float = 0.0) -> Array:
        """The possible values that are nearest to the centre (-1) or farthest from it (1), or the values (0)."""
        offset = self.value - centre
        return np.asarray(centre + np.copysign(np.maximum(np.abs(offset) + side * self.error, 0.0), offset))

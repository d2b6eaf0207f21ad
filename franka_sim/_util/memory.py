"""Saves and restores the attributes of objects, for resets and snapshots."""

import copy
from collections.abc import Callable
from typing import Protocol

import numpy as np


class Remembered(Protocol):
    """An object whose state `remember` can save."""

    @property
    def REMEMBERED(self) -> tuple[str, ...]:
        """The names of the attributes that hold its state. Such an attribute may itself be `Remembered`."""


def remember(*owners: Remembered) -> Callable[[], None]:
    """Copies the attributes that each owner lists in REMEMBERED. Returns a function that puts them back.

    Arrays and structs are written in place, because kernels and packers hold views of them. An array that has
    changed its length is replaced.
    """
    saved = []
    parts = []
    for owner in owners:
        for name in owner.REMEMBERED:
            if hasattr(value := getattr(owner, name), "REMEMBERED"):
                parts.append(remember(value))
            else:
                saved.append((owner, name, copy.deepcopy(getattr(value, "array", value))))

    def recall() -> None:
        for owner, name, value in saved:
            target = getattr(present := getattr(owner, name), "array", present)
            if isinstance(value, np.ndarray) and np.shape(target) == value.shape:
                target[...] = value
            else:
                setattr(owner, name, copy.deepcopy(value))
        for part in parts:
            part()

    return recall

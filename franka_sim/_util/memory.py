"""Copies of a device's state, for resets and snapshots."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np


def remember(*owners: Any) -> Callable[[], None]:
    """Copies the attributes that each owner lists in REMEMBERED. Returns a function that puts them back.

    Arrays and records are written in place, because kernels and packers hold views of them.
    """
    saved, parts = [], []
    for owner in owners:
        for name in owner.REMEMBERED:
            value = getattr(owner, name)
            if hasattr(value, "REMEMBERED"):
                parts.append(remember(value))
            else:
                saved.append((owner, name, copy.deepcopy(getattr(value, "array", value))))

    def recall() -> None:
        for owner, name, value in saved:
            if isinstance(value, np.ndarray):
                target = getattr(owner, name)
                getattr(target, "array", target)[...] = value
            else:
                setattr(owner, name, copy.deepcopy(value))
        for part in parts:
            part()

    return recall

"""What differs between the two releases of Genesis that we run on: 1.4, the last for Python 3.11, and 1.7."""

import functools
from collections.abc import Callable
from typing import Any

import genesis as gs

_OLD = gs.__version__.startswith("1.4.")


def contact_geoms(contact_data: Any) -> tuple[Any, Any]:
    if _OLD:
        return contact_data.geom_a, contact_data.geom_b
    return contact_data.geom_a_idx, contact_data.geom_b_idx


def stepper(solver: Any) -> Callable[[], None]:
    """The rigid solver's part of `scene.step()`."""
    if _OLD:
        return functools.partial(solver.substep, 0)
    from genesis.engine.state_change import untracked_launches

    def step() -> None:
        with untracked_launches():
            solver.changelog.refresh_states()
            solver.substep()

    return step


def note_written(solver: Any, array: Any) -> None:
    """Tells Genesis 1.7 of a write through a view. Until then it keeps what it has derived from the array."""
    if not _OLD:
        solver.changelog.add(array)

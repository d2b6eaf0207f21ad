"""Checks, at the start, of what we assume of Numba's and MuJoCo's internals."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from franka_sim._util.errors import SetupError

TESTED = {"mujoco": ">=4.0,<4.3", "numba": ">=0.61,<0.69"}
"""The releases that were tested, as in pyproject.toml."""


@contextlib.contextmanager
def assume(package: str, fact: str) -> Iterator[Callable[[object], None]]:
    """Yields `expect(condition)`. A false condition, or any exception in the block, becomes a SetupError."""

    def expect(condition: object) -> None:
        if not condition:
            raise ValueError("it does not")

    try:
        yield expect
    except Exception as error:
        raise SetupError(
            f"{package} {sys.modules[package].__version__} cannot be used: we assume that it {fact} ({error}). "
            f"The tested releases are {TESTED[package]}: run pip install '{package}{TESTED[package]}'"
        ) from error

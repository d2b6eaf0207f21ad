"""Numba for the tick: the decorators, and a cache that cannot go stale.

Kernels use scalar loops, tuples and preallocated records only. Array expressions and slice assignments would
multiply the compile time of the first start.
"""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from franka_sim._paths import PACKAGE, cache_dir

Array: TypeAlias = NDArray[np.float64]
Record: TypeAlias = Any
"""One element of a structured array: fields are attributes in a kernel and items in Python."""

_F = TypeVar("_F", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def kernel_cache() -> Path:
    """Named after all the sources, because Numba alone does not notice a change in a called function's file."""
    digest = hashlib.sha256(f"{PACKAGE} {numba.__version__}".encode())
    for layer in ("wire", "control", "physics"):
        for source in sorted((PACKAGE / layer).glob("*.py")):
            digest.update(source.read_bytes())
    return cache_dir() / "kernels" / digest.hexdigest()[:16]


def kernel(function: _F) -> _F:
    """A function that Python calls in the tick. It is compiled once and kept on disk."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(kernel_cache())
    try:
        return cast(_F, numba.njit(function, cache=True, **_OPTIONS))
    finally:
        numba.config.CACHE_DIR = users_folder


def helper(function: _F) -> _F:
    """A function that only kernels call. Calling it from Python is an error."""
    return cast(_F, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def new_record(dtype: np.dtype[Any]) -> Record:
    """A zeroed record that kernels can change in place."""
    return np.zeros(1, dtype)[0]

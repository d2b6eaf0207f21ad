"""Keeps the machine code of Numba's kernels in our cache.

Numba's own cache does not notice a change in a called function's file, loads damaged code, and needs a writable folder
even to read. It has no public way to store code elsewhere, so this module uses its internals.
"""

import importlib.util
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.base import BaseContext
from numba.core.dispatcher import Dispatcher

from franka_sim._util.cache import Files, cached_files, digest

_IMPORT = re.compile(r"^[ \t]*(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


def load_kernels(kernels: Sequence[Dispatcher], compile_all: Callable[[], None]) -> None:
    """Makes each dispatcher's `compile` take its code from the cache. On a miss, `compile_all` must compile them."""
    named = {f"{kernel.__module__}.{kernel.__name__}.nbc": kernel for kernel in kernels}

    def build() -> Files:
        compile_all()
        return {name: _machine_code(kernel) for name, kernel in named.items()}

    # A cache may travel between CI runners. NUMBA_CPU_NAME=generic makes one that suits them all.
    processor = kernels[0].targetctx.codegen().magic_tuple()
    setting = (sorted(named), processor, sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    sources = _sources({kernel.__module__ for kernel in kernels})
    for name, code in cached_files(f"kernels-{digest(repr(setting).encode(), *sources)}", build).items():
        named[name]._cache = _Stored(code)


def _machine_code(kernel: Dispatcher) -> bytes:
    (result,) = kernel.overloads.values()
    assert not result.library.has_dynamic_globals, f"{kernel.__name__} holds an address, so it cannot be cached"
    return bytes(serialize.dumps(result._reduce()))


class _Stored(caching.NullCache):  # type: ignore[misc]
    """A dispatcher's cache that holds its one signature."""

    def __init__(self, code: bytes) -> None:
        self._code = code

    def load_overload(self, sig: object, target_context: BaseContext) -> compiler.CompileResult:
        # Numba's own cache first imports all that compiling would need, which is a quarter of a start.
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(self._code))


def _sources(modules: Iterable[str]) -> list[bytes]:
    """The source of these modules, and of all that they import from their own package, directly or not."""
    pending = list(modules)
    roots = {top: Path(sys.modules[top].__path__[0]).parent for top in {name.split(".")[0] for name in pending}}
    found: dict[str, bytes] = {}
    while pending:
        name = pending.pop()
        parts = name.split(".")
        if name in found or parts[0] not in roots:
            continue
        stem = roots[parts[0]].joinpath(*parts)
        path, package = (stem / "__init__.py", name) if stem.is_dir() else (Path(f"{stem}.py"), ".".join(parts[:-1]))
        # In `from a import b`, b may be a module or any other name.
        found[name] = path.read_bytes() if path.is_file() else b""
        for origin, imported in _IMPORT.findall(found[name].decode()):
            names = re.findall(r"\w[\w.]*", imported)
            if origin:
                origin = importlib.util.resolve_name(origin, package)
                names = [origin, *(f"{origin}.{each}" for each in names)]
            pending += names
    return [found[name] for name in sorted(found) if found[name]]

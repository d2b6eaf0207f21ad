"""Keeps the machine code of Numba's kernels in our cache.

Numba's own cache does not notice a change in a called function's file, loads damaged code, and needs a writable folder
even to read. It has no public way to store code elsewhere, so this module uses its internals.
"""

import functools
import importlib.util
import inspect
import os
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
from franka_sim._util.kernel_turns import in_turn

_IMPORT = re.compile(r"^[ \t]*(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)
_Compiler = Callable[[Iterable[Dispatcher]], None]


def load_kernels(kernels: Sequence[Dispatcher], options: object, compile: _Compiler, busy: Callable[[], None]) -> None:
    """Gives each kernel its machine code: from the cache, or else from `compile`.

    A module has an entry of its own, so that the server, `Rig` and `calibrate` share those that they have in common.
    `options` are the compiler's settings. `busy` is called while this process or another compiles a module.
    """

    def build(named: dict[str, Dispatcher]) -> Files:
        busy()
        compile(named.values())
        return {name: _machine_code(kernel) for name, kernel in named.items()}

    # A cache may travel between CI runners. NUMBA_CPU_NAME=generic makes one that suits them all.
    processor = kernels[0].targetctx.codegen().magic_tuple()
    setting = repr((processor, options, sys.version, numba.__version__, llvmlite.__version__, np.__version__)).encode()
    read = functools.cache(_read)
    modules: dict[str, dict[str, Dispatcher]] = {}
    for kernel in kernels:
        modules.setdefault(kernel.__module__, {})[f"{kernel.__qualname__}.nbc"] = kernel
    sources = {module: _sources(module, read) for module in modules}
    entries = {
        module: f"kernels-{digest(setting, repr((module, [*named], sorted(sources[module].items()))).encode())}"
        for module, named in modules.items()
    }
    for module in in_turn(entries, {module: hashes.keys() for module, hashes in sources.items()}, busy):
        for name, code in cached_files(entries[module], functools.partial(build, modules[module])).items():
            modules[module][name]._cache = _Stored(code)
        compile(modules[module].values())


def _machine_code(kernel: Dispatcher) -> bytes:
    (result,) = kernel.overloads.values()
    assert not result.library.has_dynamic_globals, f"{kernel.__name__} holds an address, so it cannot be cached"
    return bytes(serialize.dumps(result._reduce()))


class _Stored(caching.NullCache):  # type: ignore[misc]
    """The cache of one kernel, which holds the code of its one signature."""

    def __init__(self, code: bytes) -> None:
        self._code = code

    def load_overload(self, sig: object, target_context: BaseContext) -> compiler.CompileResult:
        # Numba's own cache first imports all that compiling would need, which is a quarter of a start.
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(self._code))


def _sources(module: str, read: Callable[[str], tuple[bytes, list[str]]]) -> dict[str, bytes]:
    """The hash of a module's source, and of all that it imports from its own package and ours, directly or not."""
    packages = {name.partition(".")[0] for name in (module, __name__)}
    pending = [module]
    found: dict[str, bytes] = {}
    while pending:
        if (name := pending.pop()) not in found and name.partition(".")[0] in packages:
            found[name], imported = read(name)
            pending += imported
    assert found[module], f"the kernels of {module} must be in a .py file"
    return {name: source for name, source in found.items() if source}


def _read(name: str) -> tuple[bytes, list[str]]:
    """A module's hash and its imports. In `from a import b`, b may be a module or any other name, which has neither."""
    top, *parts = name.split(".")
    stem = os.path.join(os.path.splitext(inspect.getfile(sys.modules[top]))[0].removesuffix("/__init__"), *parts)
    path, package = (f"{stem}/__init__.py", name) if os.path.isdir(stem) else (f"{stem}.py", name.rpartition(".")[0])
    if not os.path.isfile(path):
        return b"", []
    source = Path(path).read_bytes()
    found: list[str] = []
    for origin, imported in _IMPORT.findall(source.decode()):
        names = re.findall(r"\w[\w.]*", imported)
        if origin:
            origin = importlib.util.resolve_name(origin, package)
            names = [origin, *(f"{origin}.{each}" for each in names)]
        found += names
    return digest(source).encode(), found

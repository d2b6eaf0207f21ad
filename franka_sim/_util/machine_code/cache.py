"""Keeps the kernels' object code in our cache, with one entry for each module.

So the server, `Rig` and `calibrate` share the entries that they have in common. Numba's own cache does not notice a
change in a called function's file, loads damaged code, and needs Numba and a writable folder even to read.
"""

import functools
import importlib.util
import inspect
import logging
import math
import os
import re
import sys
import time
from collections.abc import Callable, Sequence

import llvmlite
import numpy as np

from franka_sim._util.cache import Files, cached_files, digest
from franka_sim._util.extras import without_collecting
from franka_sim._util.machine_code.loader import load, processor
from franka_sim._util.machine_code.settings import CHECKED
from franka_sim._util.machine_code.turns import in_turn

log = logging.getLogger(__name__)

_IMPORT = re.compile(r"\n[ \t]*(?:from ([\w.]+) )?import (\([^)]*\)|.*)")
_FILE = "kernels.o"
_PROGRESS_PERIOD = 2.0  # s between log lines while compiling
_Function = Callable[..., object]


def load_kernels(kernels: Sequence[_Function]) -> dict[_Function, int]:
    """The address of each kernel's machine code, which comes from the cache or else from the compiler."""
    addresses: dict[_Function, int] = {}
    logged_at = -math.inf

    def progress() -> None:
        nonlocal logged_at
        if time.monotonic() > logged_at + _PROGRESS_PERIOD:
            logged_at = time.monotonic()
            log.info("compiling the 1 kHz kernels, which are not in the cache: %d of %d", len(addresses), len(kernels))

    def build(symbols: dict[str, _Function]) -> Files:
        progress()
        with without_collecting(for_good=False):
            from franka_sim._util.machine_code.compiler import object_code

            return {_FILE: object_code(symbols, progress)}

    modules: dict[str, list[_Function]] = {}
    for kernel in kernels:
        modules.setdefault(kernel.__module__, []).append(kernel)
    # Each release of llvmlite serves one of Numba, and finding Numba's version would take as long as loading the code.
    setting = (processor(), CHECKED, sys.version, llvmlite.__version__, np.__version__)
    sources = _Sources({name.partition(".")[0] for name in (*modules, __name__)})
    entries = {}
    for module, functions in modules.items():
        inputs = (setting, [each.__qualname__ for each in functions], module, sources.hashes(module))
        entries[module] = f"kernels-{digest(repr(inputs).encode())}"
    for module in in_turn(entries, progress):
        symbols = {f"{module}.{each.__qualname__}.{entries[module]}": each for each in modules[module]}
        code = cached_files(entries[module], functools.partial(build, symbols))[_FILE]
        addresses.update(zip(symbols.values(), load(code, symbols), strict=True))
    return addresses


class _Sources:
    """The source files of some top-level packages, each read once."""

    def __init__(self, packages: set[str]) -> None:
        self._packages = packages
        self._listed = functools.cache(_listed)
        self._path = functools.cache(self._find)
        self._read = functools.cache(self._read_anew)

    def hashes(self, module: str) -> list[tuple[str, str]]:
        """The hash of a module's source, and of all that it imports from these packages, directly or not."""
        assert self._path(module), f"the kernels of {module} must be in a .py file"
        found = {module}
        pending = [module]
        while pending:
            new = self._read(pending.pop())[1] - found
            found |= new
            pending += new
        return [(name, self._read(name)[0]) for name in sorted(found)]

    def _read_anew(self, name: str) -> tuple[str, set[str]]:
        """A module's hash and its imports. In `from a import b`, b may be a module or any other name."""
        path = self._path(name)
        with open(path, "rb") as file:
            source = file.read()
        package = name if path.endswith("/__init__.py") else name.rpartition(".")[0]
        found: list[str] = []
        for origin, imported in _IMPORT.findall("\n" + source.decode()):
            names = re.findall(r"\w[\w.]*", imported)
            if origin:
                origin = importlib.util.resolve_name(origin, package)
                is_package = not (at := self._path(origin)) or at.endswith("/__init__.py")
                names = [origin, *(f"{origin}.{each}" for each in names if is_package)]
            found += names
        return digest(source), set(filter(self._path, found))

    def _find(self, name: str) -> str:
        """The file of this module, or "" if the name is no module of these packages."""
        top, _, rest = name.partition(".")
        if top not in self._packages:
            return ""
        stem = os.path.splitext(inspect.getfile(sys.modules[top]))[0].removesuffix("/__init__")
        folder, _, last = f"{stem}/{rest.replace('.', '/')}".removesuffix("/").rpartition("/")
        if last in self._listed(folder) and "__init__.py" in self._listed(f"{folder}/{last}"):
            return f"{folder}/{last}/__init__.py"
        return f"{folder}/{last}.py" if f"{last}.py" in self._listed(folder) else ""


def _listed(folder: str) -> set[str]:
    return set(os.listdir(folder or ".")) if os.path.isdir(folder or ".") else set()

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
from pathlib import Path

import llvmlite

from franka_sim._util.cache import Files, cached_files, digest
from franka_sim._util.extras import without_collecting
from franka_sim._util.machine_code.loader import load, processor
from franka_sim._util.machine_code.settings import CHECKED
from franka_sim._util.machine_code.turns import in_turn

log = logging.getLogger(__name__)

_IMPORT = re.compile(r"^[ \t]*(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)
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
    setting = (processor(), CHECKED, sys.version, llvmlite.__version__)
    read = functools.cache(_read)
    entries = {}
    for module, functions in modules.items():
        inputs = (setting, [each.__qualname__ for each in functions], module, sorted(_sources(module, read).items()))
        entries[module] = f"kernels-{digest(repr(inputs).encode())}"
    for module in in_turn(entries, progress):
        symbols = {f"{module}.{each.__qualname__}.{entries[module]}": each for each in modules[module]}
        code = cached_files(entries[module], functools.partial(build, symbols))[_FILE]
        addresses.update(zip(symbols.values(), load(code, symbols), strict=True))
    return addresses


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

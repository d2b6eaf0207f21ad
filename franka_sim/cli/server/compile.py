"""franka-sim compile: fills the cache with the kernels of every rig and command."""

import argparse
import importlib
import logging
import os
import re

from franka_sim._util.cache import cache_dir
from franka_sim._util.errors import SetupError
from franka_sim._util.paths import PACKAGE

SUMMARY = "compiles all kernels into the cache, so that no later start has to; for images and CI caches"
_KERNEL = re.compile(rb"^(@kernel|\w+ = kernel\()", re.MULTILINE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none. XDG_CACHE_HOME moves the cache."""


def run(args: argparse.Namespace) -> int:
    os.environ["MUJOCO_GL"] = "disable"
    logging.basicConfig(format="%(message)s")
    logging.getLogger("franka_sim").setLevel(logging.INFO)
    if not (cache := cache_dir()) or not _is_writable(cache):
        raise SetupError(f"cannot write to the cache in {cache or '~'}; point XDG_CACHE_HOME at a writable folder")
    for path in sorted(PACKAGE.rglob("*.py")):
        if _KERNEL.search(path.read_bytes()):
            importlib.import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    from franka_sim._util.jit import compile_kernels

    compile_kernels()
    print(f"all kernels are in {cache}")
    return 0


def _is_writable(folder: os.PathLike[str]) -> bool:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)

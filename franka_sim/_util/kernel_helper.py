"""The process that compiles a share of these modules' kernels into the cache. It ends when its input closes."""

import importlib
import os
import sys
import threading

from franka_sim._util.jit import compile_kernels


def _end_with_stdin() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_stdin, daemon=True).start()
    for module in sys.argv[1:]:
        importlib.import_module(module)
    compile_kernels()

"""The process that helps to compile the kernels of the modules that its arguments name. It ends with its parent."""

import gc
import importlib
import os
import sys

from franka_sim._util.child import parent, when_closed
from franka_sim._util.jit import compile_kernels

if __name__ == "__main__":
    with parent() as channel:
        when_closed(channel, lambda: os._exit(0))
        gc.disable()  # this process is short-lived
        for module in sys.argv[2:]:
            importlib.import_module(module)
        compile_kernels(lambda module: module in sys.argv[2:])

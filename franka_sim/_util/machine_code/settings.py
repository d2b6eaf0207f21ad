"""The environment variables that say how kernels are compiled."""

import os


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no", "off")


PLAIN_PYTHON = _is_set("NUMBA_DISABLE_JIT")
"""Whether kernels run as Python, for a debugger."""
CHECKED = _is_set("FRANKA_SIM_CHECKED") or _is_set("NUMBA_BOUNDSCHECK")
"""Whether an index outside an array raises IndexError. Otherwise it reads or overwrites other memory."""
PROCESSOR = os.environ.get("NUMBA_CPU_NAME")
"""LLVM's name of the processor to compile for, or None for this one. Code for "generic" can travel between machines."""

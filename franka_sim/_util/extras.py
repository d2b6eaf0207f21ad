"""Heavy imports: a check that an optional extra is installed, and a quicker way to load large libraries."""

import contextlib
import gc
import importlib.util
from collections.abc import Iterator

from franka_sim._util.errors import SetupError

_MODULES = {
    "capture": ("cypcap",),
    "viewer": ("viser",),
    "plot": ("matplotlib",),
    "calibrate": ("scipy", "matplotlib", "tomlkit"),
    "datasets": ("pyarrow", "av"),
    "gym": ("gymnasium",),
    "policies": ("msgpack", "websockets", "zmq"),
    "ray": ("ray",),
    "genesis": ("genesis", "torch"),
    "ros2": ("cyclonedds", "rosbags"),
    "meshes": ("trimesh", "scipy"),
    "teleop": ("mink", "daqp"),
}


def require(extra: str, use: str) -> None:
    """Raises SetupError, with the command that installs the extra. `use` is the flag or feature that needs it."""
    if missing := [module for module in _MODULES[extra] if not importlib.util.find_spec(module)]:
        raise SetupError(f"{use} needs {' and '.join(missing)}: in the project's folder, run pip install '.[{extra}]'")


@contextlib.contextmanager
def without_collecting(*, for_good: bool = True) -> Iterator[None]:
    """For a command's imports, and for the compiler. Searching what they make for garbage takes a fifth of their time.

    With `for_good`, no later collection looks at what exists by then. That is for our own processes only.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if for_good:
            gc.freeze()
        if was_enabled:
            gc.enable()

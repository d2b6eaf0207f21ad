"""Optional dependencies."""

import importlib.util

from franka_sim._util.errors import SetupError

_MODULES = {
    "viewer": ("viser",),
    "plot": ("matplotlib",),
    "datasets": ("pyarrow", "av"),
    "ray": ("ray",),
    "genesis": ("genesis", "torch"),
    "ros2": ("cyclonedds", "rosbags"),
    "teleop": ("mink", "daqp"),
}


def require(extra: str, use: str) -> None:
    if missing := [module for module in _MODULES[extra] if not importlib.util.find_spec(module)]:
        raise SetupError(f"{use} needs {' and '.join(missing)}: in the project's folder, run pip install '.[{extra}]'")

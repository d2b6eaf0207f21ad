"""A protocol-level emulator of Franka robots. docs/reference.md lists what is public."""

import importlib
from typing import TYPE_CHECKING, Any

from franka_sim._util.errors import IncidentError, ReflexError, SafetyStopError, SetupError

if TYPE_CHECKING:
    from franka_sim.apps.in_process import Rig

__all__ = ["IncidentError", "ReflexError", "Rig", "SafetyStopError", "SetupError"]


def __getattr__(name: str) -> Any:
    # The physics takes a second to load, which the commands and the pytest plugin should not wait for.
    if name == "Rig":
        return importlib.import_module("franka_sim.apps.in_process").Rig
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""Reads a user's MJCF file, for an object or a tool."""

from pathlib import Path
from typing import TYPE_CHECKING

from franka_sim._util.errors import SetupError
from franka_sim._util.text import LARGEST_MODEL, check_size, read_text

if TYPE_CHECKING:
    import mujoco


def read_mjcf(path: Path) -> tuple["mujoco.MjSpec", "mujoco.MjModel"]:
    """Its spec, and a model compiled from a copy of that. What it includes must be UTF-8."""
    import mujoco

    check_size(path, LARGEST_MODEL)
    try:
        spec = mujoco.MjSpec.from_file(str(path), include={str(path): read_text(path, LARGEST_MODEL).encode()})
        model = spec.copy().compile()
        model.names.decode()
    except UnicodeDecodeError:
        raise SetupError(f"{path} includes a file that is not UTF-8; save it as UTF-8") from None
    except ValueError as error:
        raise SetupError(f"MuJoCo cannot load {path}: {str(error).strip()}") from None
    return spec, model

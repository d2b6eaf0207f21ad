"""Finds an OpenGL that works without a screen."""

import gc
import os
import subprocess
import sys

from franka_sim._util.errors import SetupError

_BACKENDS = ("egl", "osmesa")
_PROBE = "import mujoco; context = mujoco.GLContext(16, 16); context.make_current(); context.free()"
_is_inherited = False


def is_inherited() -> bool:
    """Whether this process was forked from one that had started OpenGL, whose driver would hang without its threads."""
    return _is_inherited


def _note_fork() -> None:
    """Sets `is_inherited` in a forked child. MuJoCo shows whether EGL was started; any other backend may have been."""
    global _is_inherited
    may_draw = "mujoco" in sys.modules and os.environ.get("MUJOCO_GL") != "disable"
    _is_inherited = may_draw and getattr(sys.modules.get("mujoco.egl"), "EGL_DISPLAY", True) is not None
    if _is_inherited:
        gc.freeze()  # or a renderer among the parent's garbage would be freed here, through the driver


os.register_at_fork(after_in_child=_note_fork)


def choose_backend() -> None:
    """Sets MUJOCO_GL, so call it before MuJoCo is imported.

    Each backend is tried in a process of its own, because a failed one stays loaded.
    """
    asked = os.environ.get("FRANKA_SIM_USERS_GL", "").lower()
    for name in ("PYOPENGL_PLATFORM", "MUJOCO_GL"):
        os.environ.pop(name, None)
    for backend in [asked] if asked in _BACKENDS else _BACKENDS:
        trial = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE], env=os.environ | {"MUJOCO_GL": backend}, capture_output=True
        )
        if trial.returncode == 0:
            os.environ["MUJOCO_GL"] = backend
            return
    os.environ["MUJOCO_GL"] = "disable"


def choose_backend_here() -> None:
    """Chooses a backend in a user's own process, unless they have chosen one or have imported MuJoCo already."""
    if "MUJOCO_GL" not in os.environ and "mujoco" not in sys.modules:
        choose_backend()


def require_gl() -> None:
    if not any(map(os.environ.get, ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"))):
        raise SetupError("MuJoCo was imported without a display, so it cannot draw; set MUJOCO_GL=egl before that")
    if os.environ.get("MUJOCO_GL") == "disable":
        raise SetupError(
            "cameras need EGL or OSMesa, and neither loads. On Debian and Ubuntu, run `apt install libegl1 "
            "libegl-mesa0 libgl1-mesa-dri libopengl0 libgl1` or `apt install libosmesa6`, and start again"
        )

"""MuJoCo's own window, for --vis. It draws a posed copy of the model, and sends mouse drags to the rig."""

import os
import sys
import time
import warnings

import mujoco
import mujoco.viewer

from franka_sim._util.errors import SetupError
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.view import GetInstant, Pull
from franka_sim.world.sensors.scenery import Scenery

_FRAME = 1 / 30
_INSTEAD = "--web shows the rig in a browser instead"


def require_display() -> None:
    import glfw

    if sys.platform != "linux":
        raise SetupError(f"--vis works only on Linux; {_INSTEAD}")
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise SetupError(f"--vis needs a display, and neither DISPLAY nor WAYLAND_DISPLAY is set; {_INSTEAD}")
    with warnings.catch_warnings(record=True) as complaints:  # MuJoCo would exit without a word of advice
        warnings.simplefilter("always")
        if glfw.init():
            glfw.window_hint(glfw.VISIBLE, False)
            if window := glfw.create_window(16, 16, "", None, None):
                glfw.destroy_window(window)
                glfw.default_window_hints()  # it stays connected: an X server resets when its last client leaves
                return
    raise SetupError(f"--vis cannot open a window ({complaints[0].message if complaints else 'no OpenGL'}); {_INSTEAD}")


def show(server: ServerCaller, scenery: Scenery) -> None:
    """Runs until the window or the server is closed."""
    instant = server.call(GetInstant())
    scenery.show(instant.positions, instant.appearance)
    with mujoco.viewer.launch_passive(scenery.model, scenery.data, show_left_ui=False, show_right_ui=False) as window:
        window.cam.lookat, window.cam.distance = scenery.overview()
        window.cam.azimuth = 140
        window.cam.elevation = -25
        pulling = False
        while window.is_running():
            instant = server.call(GetInstant())
            with window.lock():
                scenery.show(instant.positions, instant.appearance)
            window.sync()
            mouse = window.perturb
            dragged = bool(mouse.select > 0 and mouse.active & int(mujoco.mjtPertBit.mjPERT_TRANSLATE))
            if dragged or pulling:
                body = scenery.model.body(mouse.select).name
                target = mouse.refselpos.tolist() if dragged else None
                server.call(Pull(body, mouse.localpos.tolist(), target))
            pulling = dragged
            time.sleep(_FRAME)

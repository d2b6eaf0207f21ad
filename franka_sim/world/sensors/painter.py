"""Draws cameras in a fresh process, for one that cannot use OpenGL itself, such as a forked vector environment's."""

import os
import socket
import subprocess
import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.channel import Channel, expect
from franka_sim._util.errors import SetupError
from franka_sim.world.scene.export import export_rig
from franka_sim.world.sensors.gl import require_gl
from franka_sim.world.sensors.scenery import Scenery

_MAIN = "franka_sim.world.sensors.painter_process"


class Painter:
    """Starts its process at the first image. That one ends when the channel closes, however this one does."""

    def __init__(self, scenery: Scenery) -> None:
        self._scenery = scenery
        self._process: subprocess.Popen[bytes] | None = None
        self._owner = 0
        """The process that has started it, and not one forked from that."""

    def draw(
        self, kind: Literal["colour", "depth", "segmentation"], name: str, width: int, height: int
    ) -> NDArray[Any]:
        """As that method of `CameraRenderer`."""
        try:
            if not (self._process and self._owner == os.getpid()):
                self._start()
            self._channel.send((self._scenery.shown, kind, name, width, height))
            return expect(np.ndarray, self._channel.receive())
        except BaseException as error:  # after an interrupt too, or its answer would be taken for the next image
            self.close()
            if isinstance(error, ConnectionError):
                raise SetupError("the process that draws the cameras has died; its own output says why") from None
            raise

    def close(self) -> None:
        process, self._process = self._process, None
        if process and self._owner == os.getpid():
            self._channel.socket.close()
            process.kill()
            process.wait()

    def _start(self) -> None:
        require_gl()
        ours, theirs = socket.socketpair()
        self._channel, self._owner = Channel(ours), os.getpid()
        with theirs:
            command = [sys.executable, "-P", "-m", _MAIN, str(theirs.fileno())]
            # Ctrl-C is for the caller, which may still have an episode to draw.
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], process_group=0)
        self._channel.send(export_rig(self._scenery.config))

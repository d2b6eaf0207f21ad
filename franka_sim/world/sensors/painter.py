"""Draws cameras in a fresh process, for one that cannot use OpenGL itself, such as a forked vector environment's."""

import os
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.channel import expect
from franka_sim._util.child import Child
from franka_sim._util.errors import SetupError
from franka_sim.world.scene.export import export_rig
from franka_sim.world.sensors.gl import require_gl
from franka_sim.world.sensors.scenery import Scenery

_MAIN = "franka_sim.world.sensors.painter_process"


class Painter:
    """Has a child process draw a scenery's cameras. It starts the child for the first image."""

    def __init__(self, scenery: Scenery) -> None:
        self._scenery = scenery
        self._children: dict[int, Child] = {}
        """By the id of the process that has started it, because a fork must not use its parent's."""

    def draw(
        self, kind: Literal["colour", "depth", "segmentation"], name: str, width: int, height: int
    ) -> NDArray[Any]:
        """Returns what the method `kind` of a `CameraRenderer` does."""
        try:
            if not (child := self._children.get(os.getpid())):
                require_gl()
                child = self._children[os.getpid()] = Child(_MAIN)
                child.channel.send(export_rig(self._scenery.config))
            child.channel.send((self._scenery.shown, kind, name, width, height))
            return expect(np.ndarray, child.channel.receive())
        except BaseException as error:  # after an interrupt too, or its answer would be taken for the next image
            self.close()
            if isinstance(error, ConnectionError):
                raise SetupError("the process that draws the cameras has died; its own output says why") from None
            raise

    def close(self) -> None:
        if child := self._children.pop(os.getpid(), None):
            child.stop()

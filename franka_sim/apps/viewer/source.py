"""What the browser viewer shows: a running server, or a recording."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from franka_sim._util.rigid import Matrix
from franka_sim.apps.recording.trace import ReflexTrace, Trace
from franka_sim.apps.viewer.view import Request, Status
from franka_sim.server.ipc.messages.view import Pull

Puller = Callable[[Pull], None]
"""A function that passes a drag with the mouse on to the rig."""
Limits = Mapping[str, list[float]]
"""One robot's joint limits, by their names in a feed's layout. A mobile base is the robot without joint ranges."""


@dataclass(frozen=True)
class Moment:
    """What to draw: the model's joint positions, furniture, colours and lights, as `Scenery.show` takes them."""

    positions: Matrix
    appearance: Matrix


class Source(Protocol):
    """A server or a recording to show. `act` and `frame` are called from other threads than the viewer's loop."""

    @property
    def limits(self) -> Mapping[str, Limits]: ...

    def moment(self) -> Moment | None:
        """What to draw now, or None once there is no more to show."""

    def history(self, role: str, ticks: int, stride: int) -> Trace:
        """Every `stride`th state of a robot, over the `ticks` up to that moment."""

    def reflex(self, role: str) -> ReflexTrace | None:
        """That robot's last reflex since the last reset."""

    def status(self) -> Status: ...

    def act(self, request: Request) -> None:
        """Does what the page asks, or raises Refused with the reason."""

    def frame(self, camera: str) -> bytes:
        """That camera's image as a JPEG file. Raises Refused if there is none."""

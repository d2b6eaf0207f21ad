"""What the browser viewer shows: a running server, or a recording."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from franka_sim._util.rigid import Matrix
from franka_sim.ipc.messages.view import Pull
from franka_sim.viewer.trace import ReflexTrace, Trace

if TYPE_CHECKING:
    from viser import GuiApi

Puller = Callable[[Pull], None]
"""Passes a drag with the mouse on to the rig."""


@dataclass(frozen=True)
class Moment:
    """What to draw: the model's joint positions, furniture, colours and lights, as `Scenery.show` takes them."""

    positions: Matrix
    appearance: Matrix


class Source(Protocol):
    def add_controls(self, gui: "GuiApi") -> None:
        """Adds its own buttons to viser's panel."""

    def moment(self) -> Moment | None:
        """What to draw now, or None once there is no more to show."""

    def history(self, role: str, ticks: int, stride: int) -> Trace:
        """Every `stride`th state of a robot, over the `ticks` up to that moment."""

    def reflex(self) -> ReflexTrace | None:
        """The last reflex before that moment."""

    def status(self) -> list[tuple[str, str]]:
        """Rows for the panel, each a name and a text."""

"""What the browser viewer shows: a running server, or a recording."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from franka_sim._util.rigid import Matrix
from franka_sim.viewer.trace import Reflex, Trace

Pull = Callable[[str, list[float], list[float] | None], None]
"""Draws a point of a body towards a point of the world, or lets go."""


@dataclass(frozen=True)
class Moment:
    positions: Matrix
    looks: Matrix


class Source(Protocol):
    def add_controls(self, gui: Any) -> None:
        """Its own buttons, on viser's panel."""

    def moment(self) -> Moment | None:
        """None once there is no more to show."""

    def history(self, role: str, ticks: int, stride: int) -> Trace:
        """Up to that moment."""

    def reflex(self) -> Reflex | None:
        """The one to show."""

    def status(self) -> list[tuple[str, str]]:
        """Rows for the panel."""

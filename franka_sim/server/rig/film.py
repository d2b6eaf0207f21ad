"""Keeps poses from the last layout on, so that a video of a run can be drawn after it has failed."""

from franka_sim.server.ipc.messages.view import Film
from franka_sim.server.rig.rig import SimulatedRig

PERIOD = 40
"""Ticks between frames, at first."""
_MOST_FRAMES = 2000


class FilmStrip:
    """When it is full it drops every other frame, so it always spans the whole run."""

    def __init__(self, rig: SimulatedRig) -> None:
        self._rig, self._layouts = rig, -1
        self.take()

    def take(self) -> None:
        """Call it after a new layout, and once in each period."""
        rig = self._rig
        if rig.layouts != self._layouts:
            self._layouts, self._period, self._due = rig.layouts, PERIOD, rig.elapsed
            self._frames: list[bytes] = []
        while rig.elapsed >= self._due:
            if len(self._frames) == _MOST_FRAMES:
                self._frames, self._period = self._frames[::2], 2 * self._period
            self._frames.append(rig.plant.positions.tobytes())
            self._due += self._period

    def film(self) -> Film:
        self.take()
        return Film([*self._frames, self._rig.plant.positions.tobytes()], self._period, self._rig.appearance())

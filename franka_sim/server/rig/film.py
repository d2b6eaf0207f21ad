"""Keeps poses from the last layout on, so that a video of a run can be drawn after it has failed."""

from franka_sim.server.ipc.messages.view import Film
from franka_sim.server.rig.rig import SimulatedRig

PERIOD = 40
"""Ticks between frames, at first."""
_MOST_FRAMES = 2000


class FilmStrip:
    """The scene's poses at even intervals. When it is full it drops every other frame, so it spans the run."""

    def __init__(self, rig: SimulatedRig) -> None:
        self._rig = rig
        self._begin()
        self.take()

    def take(self) -> None:
        """Takes the frames that are due. Call it after a new layout, and once in each period."""
        rig = self._rig
        if rig.layouts != self._layouts:
            self._begin()
        while rig.elapsed >= self._due:
            if len(self._frames) == _MOST_FRAMES:
                del self._frames[1::2]
                self._period *= 2
            self._frames.append(self._frame())
            self._due += self._period

    def film(self) -> Film:
        self.take()
        return Film([*self._frames, self._frame()], self._period, self._rig.appearance(), self._rig.senses.seed)

    def _frame(self) -> bytes:
        plant = self._rig.plant
        return b"".join([plant.positions.tobytes(), plant.stage.furniture().tobytes()])

    def _begin(self) -> None:
        self._layouts = self._rig.layouts
        self._due = self._rig.elapsed
        self._period = PERIOD
        self._frames: list[bytes] = []

"""Whether a rig may doze: stepping physics that nobody watches and nothing moves would only heat the machine."""

from collections.abc import Callable

import numpy as np

from franka_sim.server.rig.rig import SimulatedRig

CHECK_EVERY = 500  # ticks
_STILL = {"ideal": 1e-7, "real": 1e-5}  # m or rad between two checks; real sensors keep the joints trembling


class Idleness:
    def __init__(self, rig: SimulatedRig, attended: Callable[[], bool], calls: Callable[[], int]) -> None:
        """`attended` says whether a client is connected, and `calls` counts the services' requests."""
        self._rig, self._attended, self._calls = rig, attended, calls
        self._positions, self._seen = np.full_like(rig.plant.positions, np.inf), calls()

    def has_set_in(self) -> bool:
        """Call it every CHECK_EVERY ticks."""
        positions = self._rig.plant.positions
        idle = self.lasts() and bool(np.abs(positions - self._positions).max() < _STILL[self._rig.config.sensors])
        self._positions[:], self._seen = np.inf if self._attended() else positions, self._calls()
        return idle

    def lasts(self) -> bool:
        rig = self._rig
        settled = all(tool.is_settled for tool in rig.tools.values())
        return self._calls() == self._seen and settled and not (self._attended() or rig.busy or rig.pushes.active)

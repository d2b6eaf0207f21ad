"""Whether a rig may doze: stepping physics that nobody watches and nothing moves would only heat the machine."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim.server.rig.rig import SimulatedRig

CHECK_EVERY = 500  # ticks
_STILL = {"ideal": 1e-7, "real": 1e-5}  # m or rad between two checks; real sensors keep the joints trembling


@dataclass
class Idleness:
    """Tells when a rig has no client, gets no request, and has stopped moving."""

    _rig: SimulatedRig
    _attended: Callable[[], bool]
    """Says whether a client is connected."""
    _calls: Callable[[], int]
    """Counts the services' requests so far."""
    _seen: int = 0
    _positions: Array | None = None
    """The joints' and objects' positions at the last check, or None if a client was connected then."""

    def has_set_in(self) -> bool:
        """Whether the rig has been idle since the last call. Call it every CHECK_EVERY ticks."""
        before, self._positions = self._positions, None if self._attended() else self._rig.plant.positions.copy()
        lasts = self.lasts()
        self._seen = self._calls()
        most = _STILL[self._rig.config.sensors]
        return lasts and before is not None and bool(np.abs(self._rig.plant.positions - before).max() < most)

    def lasts(self) -> bool:
        """Whether no client, request or device has ended the idleness since the last check."""
        rig = self._rig
        settled = all(tool.is_settled for tool in rig.tools.values())
        disturbed = rig.busy or rig.pushes.active or rig.plant.obstacles.moving.on
        return self._calls() == self._seen and settled and not (self._attended() or disturbed)

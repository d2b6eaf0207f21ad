"""How far robot time has fallen behind the wall clock."""

import logging

from franka_sim._util.compiled.structs import Struct, struct
from franka_sim.api.answers import ClockLag

log = logging.getLogger(__name__)

MOST_BEHIND = 2.0
"""Seconds of wall time that the clock catches up. It gives up any more, such as a laptop's sleep."""


@struct
class Lag(Struct):
    """Seconds by which the clock is behind, that it has given up in all, and that it had at its last warning."""

    behind: float
    given_up: float
    told: float

    def deadline(self, planned: float, now: float) -> float:
        """Returns a tick's planned time or, if that is too long ago, the earliest that is still caught up."""
        if now - planned <= MOST_BEHIND:
            return planned
        self.given_up += now - planned - MOST_BEHIND
        self.behind = MOST_BEHIND
        if self.given_up > 2 * self.told + 0.05:  # a machine that never keeps up must not fill the log
            self.told = self.given_up
            log.warning(
                "the clock is over %g s behind, and has given up %.2f s so far: the machine or a client is too slow "
                "for this rate. A client that follows the wall clock now moves its robot less far than it means to",
                *(MOST_BEHIND, self.given_up),
            )
        return now - MOST_BEHIND

    def status(self) -> ClockLag:
        return ClockLag(behind_s=round(max(0.0, self.behind), 3), given_up_s=round(self.given_up, 3))

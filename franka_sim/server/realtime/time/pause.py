"""How much of a client's silence is its own sleep or work. All that may be the host's doing is taken off.

Between two looks, own = span - stolen - the sum over its threads of the time that each wanted a core and had none.
"""

from franka_sim.server.realtime.time.scheduler import Figures, Thread

_NEW = Thread(0.0, 0.0, False, False)
_STEAL_UNIT = 0.01  # s; Linux counts stolen time in these units, so this much more may not show yet


class Pause:
    """One silence of a client, measured from look to look. `own` is the client's own share of it, in s."""

    def __init__(self, commands_taken: int) -> None:
        self.commands_taken = commands_taken
        """The robot's count of commands at the start. The silence lasts until that changes."""
        self.is_probed = self.is_lost = False
        """Whether a tick has run to see if the client waits for one, and whether the clock has given up on it."""
        self.forget()

    def forget(self) -> None:
        self.own = self._worked = 0.0
        self._was_robbed = False
        self._last: tuple[Figures, float, bool] | None = None

    @property
    def is_witnessed(self) -> bool:
        return self._last is not None

    def note(self, figures: Figures | None, now: float, is_crowded: bool, longest: float) -> None:
        """Adds the time since the last look, for a client that was still silent after this one.

        `longest` is the most time that can pass between two looks unless the server, or the whole machine, has stood.
        """
        if figures is None:
            return self.forget()
        last, self._last = self._last, (figures, now, is_crowded)
        if not last or now <= last[1]:
            return
        before, then, was_crowded = last
        span = now - then
        own = span - (figures.stolen - before.stolen)
        ran = 0.0
        is_timed = False
        for task, new in figures.threads.items():  # every one, because the thread that answers may wait for any other
            old = before.threads.get(task, _NEW)
            ran += new.ran - old.ran
            # The run time of a running thread comes in scheduler ticks, so one look's share may be negative.
            own -= new.queued - old.queued if old.is_asleep and new.is_asleep else span - (new.ran - old.ran)
            is_timed |= old.is_timed and new == old
        if (is_crowded or was_crowded) and not is_timed:
            own = min(own, ran)  # it may sleep for another process, which waits for a core
        if figures.stolen > before.stolen and not self._was_robbed:
            self._was_robbed = True
            self.own = self.own - _STEAL_UNIT
        share = min(1.0, longest / span)
        self.own += share * own
        self._worked += share * ran

    def __str__(self) -> str:
        doing = "worked" if self._worked > self.own / 2 else "slept or was blocked"
        return f"the scheduler's figures show that the client {doing} for {1000 * self.own:.0f} ms or more"

"""A run's two clocks: the ticks since it began, which never go back, and robot time, which is all that users read."""

import bisect
from collections.abc import Iterator, Sequence

from franka_sim.api.answers import Event


class Timeline:
    """Robot time for the ticks from `first` to `last`. It jumps at each reset or restored snapshot. Both are in ms.

    Each of the `jumps` is its tick, and the robot time after it. The state of that tick is still from before it.
    `reset_ids` are the ids of the resets' events, in order.
    """

    def __init__(
        self, first: int, last: int, time_at_first: int, jumps: list[tuple[int, int]], reset_ids: Sequence[float] = ()
    ) -> None:
        self.first, self.last = first, last
        self._starts = [(first - 1, time_at_first - 1), *(jump for jump in jumps if first <= jump[0] < last)]
        self._reset_ids = reset_ids
        self.resets = [at for at, _ in self._starts[1:]]

    def robot_time(self, at: float) -> float:
        start, time = self._starts[bisect.bisect_left(self.resets, at)]
        return time + at - start

    def stamp(self, at: float) -> str:
        """A tick's robot time in words, with the number of resets before it."""
        return _in_words(self.robot_time(at), bisect.bisect_left(self.resets, at))

    def stamp_of(self, event: Event) -> str:
        """An event's robot time in words. Its id tells whether it came before or after a reset of the same tick."""
        return _in_words(1000 * event["time"], bisect.bisect_right(self._reset_ids, event["id"]))

    def multiples(self, step: float) -> Iterator[float]:
        """The ticks at which robot time is a multiple of the step."""
        for (start, time), end in zip(self._starts, [*self.resets, self.last], strict=True):
            counts = range(int(time // step) + 1, int((time + end - start) // step) + 1)
            yield from (start - time + count * step for count in counts)


def _in_words(time: float, resets: int) -> str:
    return f"{time / 1000:.3f} s" + (f" (after reset {resets})" if resets else "")

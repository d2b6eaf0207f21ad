"""A recording's two clocks: the ticks since it began, which only grow, and robot time, which is all that users read."""

import bisect
from collections.abc import Iterator, Sequence


def in_words(time: float, resets: int) -> str:
    return f"{time / 1000:.3f} s" + (f" (after reset {resets})" if resets else "")


class Timeline:
    """Robot time jumps at each reset or restored snapshot. Both clocks are in ms."""

    def __init__(self, first: int, last: int, time_at_first: int, jumps: Sequence[tuple[int, int]]) -> None:
        """Each jump is its tick, and the robot time after it. The state of that tick is still from before it."""
        self.last = last
        self._starts = [(first - 1, time_at_first - 1), *(jump for jump in jumps if first <= jump[0] < last)]
        self.resets = [at for at, _ in self._starts[1:]]

    def robot_time(self, at: float) -> float:
        start, time = self._starts[bisect.bisect_left(self.resets, at)]
        return time + at - start

    def stamp(self, at: float) -> str:
        return in_words(self.robot_time(at), bisect.bisect_left(self.resets, at))

    def multiples(self, step: float) -> Iterator[float]:
        """The ticks at which robot time is a multiple of the step."""
        for (start, time), end in zip(self._starts, [*self.resets, self.last], strict=True):
            counts = range(int(time // step) + 1, int((time + end - start) // step) + 1)
            yield from (start - time + count * step for count in counts)

"""What the control API has done to the props, so that it cannot reach a goal in a robot's place."""

import math
from collections.abc import Collection, Iterator

from franka_sim.world.physics.contacts import ContactLog


class Interventions:
    """When each prop was placed or on a path, since the task began. Times are robot time in ms."""

    REMEMBERED = ("placed", "_paths")

    def __init__(self, contacts: ContactLog, robots: Collection[str]) -> None:
        self._contacts = contacts
        self._robots = robots
        self.placed: dict[str, int] = {}
        self._paths: dict[str, tuple[int, int, float]] = {}
        """For each obstacle: the start of its first path, and the start and the end of its last."""

    def note_placed(self, name: str, time: int) -> None:
        self.placed[name] = time
        self.note_stopped(name, time)

    def note_started(self, name: str, time: int) -> None:
        self._paths[name] = (self._paths[name][0] if name in self._paths else time, time, math.inf)

    def note_stopped(self, name: str, time: int) -> None:
        if name in self._paths:
            first, start, end = self._paths[name]
            self._paths[name] = (first, start, min(end, time))

    def objection(self, subject: str, others: Collection[str]) -> str:
        """Why a goal on that prop, which also names the others, is not a robot's work. It is empty if it is.

        It is not a robot's work if no robot has touched the prop since the control API last placed it or one of the
        others, set one of them moving, pushed it with an obstacle, or placed a prop that touched it then or later.
        """
        time, what = max(self._helps(subject, {subject, *others}), default=(0, ""))
        if not what or any(seen > time for _, seen in self._contacts.spells(subject, self._robots)):
            return ""
        return f"the control API {what} at {time / 1000:.3f} s, and {subject} met its goal with no robot's touch since"

    def _helps(self, subject: str, named: Collection[str]) -> Iterator[tuple[float, str]]:
        """All that may have brought the subject to its goal, each with its time."""
        for name, at in self.placed.items():
            if name in named or any(seen >= at for _, seen in self._contacts.spells(subject, [name])):
                yield at, f"placed {name}"
        for name, (first, start, end) in self._paths.items():
            if name in named:
                yield start, f"set {name} moving"
            else:
                for began, seen in self._contacts.spells(subject, [name]):
                    if began <= end and seen > first:
                        yield min(seen, end), f"pushed {subject} with {name}"

"""What the control API has done to the props, so that it cannot reach a goal in a robot's place."""

import math
from collections.abc import Collection

from franka_sim.world.physics.contacts import ContactLog


class Interventions:
    """When each prop was placed or on a path, since the task began. Times are robot time in ms."""

    REMEMBERED = ("placed", "_paths")

    def __init__(self, contacts: ContactLog, robots: Collection[str]) -> None:
        self._contacts = contacts
        self._robots = robots
        self.placed: dict[str, int] = {}
        self._paths: dict[str, tuple[int, float]] = {}
        """The start and the end of each obstacle's last path."""

    def note_placed(self, name: str, time: int) -> None:
        self.placed[name] = time
        self.note_stopped(name, time)

    def note_started(self, name: str, time: int) -> None:
        self._paths[name] = (time, math.inf)

    def note_stopped(self, name: str, time: int) -> None:
        if name in self._paths:
            start, end = self._paths[name]
            self._paths[name] = (start, min(end, time))

    def objection(self, subject: str, others: Collection[str]) -> str:
        """Why a goal on that prop, which also names the others, is not a robot's work. It is empty if it is."""
        named = (subject, *others)
        helps: list[tuple[float, str]] = [(at, f"placed {name}") for name, at in self.placed.items() if name in named]
        for name, (start, end) in self._paths.items():
            if name in named:
                helps.append((start, f"set {name} moving"))
                continue
            for began, seen in self._contacts.spells(subject, [name]):
                if began <= end and seen > start:
                    helps.append((min(seen, end), f"pushed {subject} with {name}"))
        touched = max((seen for _, seen in self._contacts.spells(subject, self._robots)), default=-1) if helps else 0
        if not helps or touched > max(helps)[0]:
            return ""
        time, what = max(helps)
        return f"the control API {what} at {time / 1000:.3f} s, and {subject} met its goal with no robot's touch since"

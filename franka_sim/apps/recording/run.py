"""`Run`: what a recorded run holds, whatever its file's format. Each reader gives one, and the commands see no more.

A tick is 1 ms since the run began. Ticks never go back, while robot time does at a reset: see `Timeline`.
"""

import functools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from franka_sim.api.answers import Event
from franka_sim.apps.recording.timeline import Timeline
from franka_sim.apps.recording.trace import TRACE, WINDOW, ReflexTrace, Trace, between, trace_of

_KEPT = 64  # pieces' traces and poses, of at most 1 MB each; more than the viewer's plots span


@dataclass(frozen=True)
class Wanted:
    """What a command needs of a file: the ticks from `first` to `last`, and the parts named here.

    A reader may skip the rest, so that a fault there does no harm. It refuses a file without the `commands` or `poses`.
    """

    first: int = 0
    last: float = math.inf
    state_fields: Sequence[str] | None = None  # None for all that the file has
    commands: bool = False
    poses: bool = False
    last_rows: int | None = None  # of a text file, only so many rows from its end, with their rounding


class Rows(NamedTuple):
    """A structured array of records, and the tick of each."""

    ticks: NDArray[np.int64]
    values: NDArray[np.void]


NO_POSES = Rows(np.zeros(0, np.int64), np.zeros(0, [("held", "u4")]))


class Piece(NamedTuple):
    """Up to a second or so of a run. States and commands are by role, and any part may be empty."""

    states: Mapping[str, Rows]
    commands: Mapping[str, Rows]  # each at the tick that took it, whose state is the first to show its effect
    poses: Rows  # `positions`, `looks` and `held` of the whole scene, 100 times a second
    tools: Mapping[str, Rows] = {}  # a capture's states of grippers, by a role such as "arm hand"


class Robot(NamedTuple):
    """What a file holds of one robot. It lacks the fields that are not named.

    Fields have the names of libfranka's RobotState and RobotCommand. A log's states may also have `q_desired` and
    `tau_cmd`: what the client computed in answer to that state, before libfranka's filter.
    """

    state_fields: Collection[str]
    command_fields: Collection[str]
    limits: Mapping[str, list[float]] | None = None  # a mobile base's have no `lower` and `upper`
    model: str | None = None  # as for --robot, where a file without a `World` shows it
    protocol: int | None = None  # where the file shows it, as a capture does
    is_base: bool = False  # set where a file without a `World` shows it


class World(NamedTuple):
    """The scene of a run, and the settings that its rig was started with."""

    rig: dict[str, object]  # as `export_rig` gives it
    joints: dict[str, int]  # the names in a pose's `positions`, each with its count of numbers
    task: str | None


class Text(NamedTuple):
    """How a text file has written a run. The last two are known only for `Wanted.last_rows`."""

    lines: Sequence[int]  # the line number of each state
    time_unit: str
    digits: int = 0  # the most significant digits of any number
    rounding: Mapping[tuple[str, str], NDArray[np.float64]] = {}  # each number's error bound, by ("states", "q") etc.


class Call(NamedTuple):
    """A TCP request to a robot or a gripper, with its last response. None stands for what the file lacks."""

    tick: int  # of the last state before it
    role: str
    command: IntEnum  # a `Command`, a `GripperCommand` or a `VacuumCommand`
    fields: Any  # its arguments, as the firmware's `request` takes them
    ended: int | None  # the response's tick
    status: str | None  # by libfranka's name


class Capture(NamedTuple):
    """What only a capture of the network has. Its rows also have `arrived`, and its states `answered`."""

    began: int  # the Unix time in s from which `arrived` and `answered` count
    addresses: Mapping[str, str]  # by role, also of grippers
    calls: Sequence[Call]  # in order, also those before the span that is wanted


class Gap(NamedTuple):
    """Missing states or damaged bytes, between the states of two ticks. None stands for the file's start or end."""

    before: int | None
    after: int | None
    is_damaged: bool

    @property
    def missing(self) -> int:
        """The number of ticks in the gap, or 0 where that is not known."""
        return 0 if self.before is None or self.after is None else self.after - self.before - 1


class Dropped(TypedDict):
    """The recorder's own event, which counts the samples and events that it was too slow for."""

    kind: Literal["dropped"]
    role: None
    count: int
    message: str


RecordedEvent: TypeAlias = tuple[int, Event | Dropped]
"""An event's tick, and the event. Setters, Moves, reflexes and grippers' commands are events."""


@dataclass(kw_only=True)
class Run:
    """A recorded run, or a span of one. Its pieces are read when they are asked for, so its length costs no memory."""

    path: Path
    robots: Mapping[str, Robot]  # by role
    timeline: Timeline
    starts: NDArray[np.int64]  # each piece's first tick
    read_piece: Callable[[int], Piece]  # by its index in `starts`
    has_events: bool = False  # whether the format keeps them
    events: list[RecordedEvent] = field(default_factory=list)
    world: World | None = None
    text: Text | None = None
    capture: Capture | None = None
    gaps: Sequence[Gap] = ()
    losses: Sequence[str] = ()  # what damage or a cut has cost, as sentences about "it"

    def __post_init__(self) -> None:
        self.first, self.last = self.timeline.first, self.timeline.last
        self.reflexes = [(at, event) for at, event in self.events if event["kind"] == "reflex"]
        self.incidents = [(at, event) for at, event in self.events if event["kind"] == "incident"]
        self.dropped = sum(event["count"] for _, event in self.events if event["kind"] == "dropped")
        self._shown = functools.lru_cache(_KEPT)(self._traces_and_poses)

    def pieces(self) -> Iterator[Piece]:
        return map(self.read_piece, range(len(self.starts)))

    def states(self, role: str) -> Iterator[NDArray[np.void]]:
        """A robot's states, a piece at a time."""
        return (piece.states[role].values for piece in self.pieces())

    def trace(self, role: str, at: float, count: int, since: float = 0) -> Trace:
        """The last `count` states from tick `since` up to tick `at`, or as many as there are."""
        parts = [np.zeros(0, TRACE)]
        for traces, _ in self._back_from(at, since):
            parts.append(between(traces[role], math.ceil(since), math.floor(at))[-count:])
            if not (count := count - len(parts[-1])):
                break
        return np.concatenate(parts[::-1])

    def pose(self, at: float) -> np.void:
        """The scene's last pose up to that tick, or else its first."""
        for _, poses in self._back_from(at):
            if count := int(np.searchsorted(poses.ticks, at, "right")):
                return cast(np.void, poses.values[count - 1])
        return cast(np.void, next(pose for piece in self.pieces() for pose in piece.poses.values))

    def reflex(self, at: int, event: Event) -> ReflexTrace:
        return ReflexTrace.at(event, at, self.trace(str(event["role"]), at, WINDOW + 1))

    def _back_from(self, at: float, since: float = 0) -> Iterator[tuple[dict[str, Trace], Rows]]:
        reaching = (self.starts <= at) & (np.append(self.starts[1:], np.inf) >= since)
        return (self._shown(int(index)) for index in np.flatnonzero(reaching)[::-1])

    def _traces_and_poses(self, index: int) -> tuple[dict[str, Trace], Rows]:
        piece = self.read_piece(index)
        return {role: trace_of(*rows) for role, rows in piece.states.items()}, piece.poses

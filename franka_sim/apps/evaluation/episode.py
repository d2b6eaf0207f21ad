"""The records of an evaluation: what is to run, and how each run has ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from franka_sim.api.answers import Breach, Deadlines, Margins, TaskStatus

_REFLEX = "a reflex stopped "
_INCIDENT = "an incident of "
Outcome = Literal["success", "failure", "error", "timeout"]


@dataclass(frozen=True)
class Job:
    """What to run for each seed. `folder` is the working directory."""

    command: list[str]
    server_args: list[str]
    timeout: float
    """The seconds that a run may take: of robot time in lockstep, and otherwise of the wall clock."""
    folder: str
    max_share: float | None = None
    """The share of a limit above which a run fails."""
    robot_time: int | None = None
    """The ticks after which a run is stopped and scored."""
    camera: str | None = None
    """The camera that films each run that does not succeed."""
    allow_reflexes: bool = False
    vary: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The low and the high end of each varied name."""
    records: bool = True
    """Whether a run that fails keeps its recording."""


@dataclass(frozen=True)
class Trial:
    """A run that is to be made: a seed with its drawn values or, for a probe of an edge, with one name's value."""

    seed: int
    probe: tuple[str, float] | None = None

    @property
    def name(self) -> str:
        """The stem of its files, such as `seed-3` or `seed-3-payload=1.25`."""
        return f"seed-{int(self.seed)}" + (f"-{self.probe[0]}={self.probe[1]:.12g}" if self.probe else "")

    @property
    def log(self) -> str:
        """The path of its output in the evaluation's folder."""
        return f"logs/{self.name}.log"

    def ranges(self, vary: Mapping[str, Sequence[float]]) -> dict[str, Sequence[float]]:
        """What its reset varies. A probe leaves the other names as the scene has them, but for those with one value."""
        if not self.probe:
            return dict(vary)
        name, value = self.probe
        return {key: span for key, span in vary.items() if span[0] == span[1]} | {name: (value, value)}


@dataclass(frozen=True)
class Episode:
    """The result of one run, as results.json holds it. `exit_code` is None if the program was stopped."""

    seed: int
    outcome: Outcome
    reason: str
    exit_code: int | None
    wall_s: float
    robot_s: float
    reflexes: list[str]
    task: TaskStatus | None
    margins: Margins = field(default_factory=dict)
    incidents: list[str] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)
    """The varied values that it ran with, by name."""
    probe: str | None = None
    """The name whose edge it was run for. It is None for a seed's own run."""
    breach: Breach | None = None
    """The limit behind its first reflex."""
    deadline: Deadlines = field(default_factory=dict)
    """The program's own time to answer, by role. It has no part in the outcome."""
    kept: dict[str, str] = field(default_factory=dict)
    """The files that are kept of it besides its output, by kind, as paths in the evaluation's folder."""
    output_end: str = ""
    """The last lines of its output, if it failed or had a mishap."""

    @property
    def trial(self) -> Trial:
        return Trial(self.seed, (self.probe, self.values[self.probe]) if self.probe else None)

    @property
    def log(self) -> str:
        return self.trial.log

    @property
    def mishaps(self) -> list[str]:
        """The explanations of its reflexes, and then of its incidents."""
        return self.reflexes + self.incidents

    def judged(self, allow_reflexes: bool) -> "Episode":
        """The episode with its mishaps taken into account. They decide only a run with no other fault."""
        if not self.mishaps or not (self.outcome == "success" or self.reason.startswith((_REFLEX, _INCIDENT))):
            return self
        if allow_reflexes:
            return replace(self, outcome="success", reason="")
        kind = _REFLEX if self.reflexes else _INCIDENT
        return replace(self, outcome="failure", reason=kind + self.mishaps[0].splitlines()[0])


class Run(NamedTuple):
    """A finished episode, with the program's output and the content of its kept files, by their paths."""

    episode: Episode
    output: str
    files: Mapping[str, bytes] = {}


class Unfinished(NamedTuple):
    """A run that the evaluation's end has cut short. It has no verdict."""

    trial: Trial
    output: str

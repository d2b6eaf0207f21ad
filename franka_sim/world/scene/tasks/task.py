"""A scene file's `[task]` table, its stages, and the list of the conditions that they may hold."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Annotated, Any

from annotated_types import Interval, Len

from franka_sim._util.schema import Invalid, Strict, parse
from franka_sim.api.answers import TaskStatus
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.tasks.condition import THRESHOLDS, Condition
from franka_sim.world.scene.tasks.placing import Placing
from franka_sim.world.scene.tasks.poses import Inside, JointRange, Near
from franka_sim.world.scene.tasks.touching import Handover, MostForce, NeverTouching, Touching

CONDITIONS: tuple[type[Condition[Any]], ...] = (
    *(Placing, Inside, Near, JointRange, Touching),
    *(Handover, NeverTouching, MostForce),
)
"""Every kind of condition, with the goals first."""
MOST_STAGES = 50
_Field = tuple[str, Any, object]
_COMMON: list[_Field] = [
    ("description", str, ""),
    ("hold_s", Annotated[float, Interval(ge=0, le=60)], THRESHOLDS["hold_s"]),
    ("credit", Annotated[float, Interval(gt=0, le=1000)], 1.0),
]
_OF_TASK: _Field = ("stages", Annotated[tuple[dict[str, object], ...], Len(0, MOST_STAGES)], ())
_OF_STAGE: _Field = ("name", Annotated[str, Len(0, 64)], "")


@dataclasses.dataclass(frozen=True)
class Table:
    """The task's own table or a stage's, checked. `key` is where it stands in the file."""

    key: str
    name: str
    description: str
    hold_s: float
    credit: float
    settings: Mapping[type[Condition[Any]], Any]
    """The conditions that it uses, each with its setting as its own type."""

    @property
    def has_goals(self) -> bool:
        return any(kind.is_goal() for kind in self.settings)

    def blame(self, error: Invalid) -> Invalid:
        """A condition's error, with this table's key in place of the leading `task`."""
        return Invalid(self.key + error.key.removeprefix("task"), error.problem)


def tables(task: Mapping[str, object]) -> list[Table]:
    """The task's own table, and then each stage's. Raises Invalid."""

    def read(key: str, given: Mapping[str, object], name: str) -> tuple[Table, Any]:
        try:
            table = vars(parse(_table_type(CONDITIONS, bool(name)), given))
        except Invalid as error:
            raise Invalid(f"{key}.{error.key}", error.problem) from None
        used = {kind: table[kind.KEY] for kind in CONDITIONS if table[kind.KEY] != kind.DEFAULT}
        common = {name: table[name] for name, _, _ in _COMMON}
        return Table(key, table.get("name") or name, settings=used, **common), table.get("stages")

    own, stages = read("task", task, "")
    return [own, *(read(f"task.stages[{i}]", stage, f"stage {i + 1}")[0] for i, stage in enumerate(stages))]


def check_task(config: RigConfig) -> None:
    """Raises Invalid if the scene has a task that is malformed, or that its rig and props cannot meet."""
    if config.scene.task is None:
        return
    own, *stages = tables(config.scene.task)
    for table in (own, *stages):
        if not table.has_goals and (table is not own or not stages or any(k.IS_PREREQUISITE for k in own.settings)):
            goals = ", ".join(kind.KEY for kind in CONDITIONS if kind.is_goal())
            raise Invalid(f"{table.key}.{CONDITIONS[0].KEY}", f"it is missing; give a goal, which is one of {goals}")
        if [each.name for each in stages].count(table.name) > 1:
            raise Invalid(f"{table.key}.name", f"two stages are called {table.name!r}")
        try:
            for kind, setting in table.settings.items():
                if not setting:
                    raise Invalid(f"task.{kind.KEY}", f"it is empty; {(kind.__doc__ or '').splitlines()[0]}")
                kind.check(setting, config)
        except Invalid as error:
            raise table.blame(error) from None
    for table in (own, *stages):
        _check_contacts(table, own)


def _check_contacts(table: Table, own: Table) -> None:
    """No goal may need a contact that a constraint forbids."""
    forbidden = [pair for each in (own, table) for pair in NeverTouching.pairs(each.settings.get(NeverTouching, {}))]
    for kind, setting in table.settings.items():
        for first, second in kind.pairs(setting) if kind.is_goal() else ():
            if {(first, second), (second, first)} & {*forbidden}:
                problem = f"it needs {first} to touch {second}, and {NeverTouching.KEY} forbids that"
                raise Invalid(f"{table.key}.{kind.KEY}", problem)


def unmet(status: TaskStatus) -> str:
    """Why a task is not solved: one reason for each subject that fails. A prerequisite's reason replaces a goal's."""
    if failure := status["failure"]:
        return failure
    reasons = {subject: reason for kind in CONDITIONS for subject, reason in kind.unmet(status).items()}
    stage = next((f"{each['name']}: " for each in status["stages"] if not each["reached"]), "")
    return stage + "; ".join(f"{subject} {reason}" for subject, reason in reasons.items())


@functools.cache
def _table_type(kinds: tuple[type[Condition[Any]], ...], is_stage: bool) -> type[object]:
    """A dataclass with a field for each key, for pydantic to check the table against."""
    fields = [
        *((kind.KEY, kind.SETTING, kind.DEFAULT) for kind in kinds),
        *_COMMON,
        _OF_STAGE if is_stage else _OF_TASK,
    ]
    config = Strict.__pydantic_config__ | {"use_attribute_docstrings": False}  # it has no source to read them from
    return dataclasses.make_dataclass("Task", fields, namespace={"__pydantic_config__": config}, frozen=True)

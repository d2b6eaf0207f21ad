"""A scene file's `[task]` table, and the list of the conditions that it may hold."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

from franka_sim._util.schema import Invalid, Strict, parse
from franka_sim.api.answers import TaskStatus
from franka_sim.scene.tasks.condition import Condition
from franka_sim.scene.tasks.handover import Handover
from franka_sim.scene.tasks.placing import Placing

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler
    from pydantic_core import CoreSchema

    from franka_sim.scene.config import RigConfig

CONDITIONS: tuple[type[Condition[Any]], ...] = (Placing, Handover)
"""The goals, then the prerequisites."""


class Task(dict[str, object]):
    """The table as plain data, with its defaults: `description`, and a key for each of CONDITIONS.

    Parsing a scene takes any table for it. `check_task` then checks its keys and values.
    """

    @property
    def description(self) -> str:
        return str(self["description"])

    @classmethod
    def __get_pydantic_core_schema__(cls, _: object, handler: "GetCoreSchemaHandler") -> "CoreSchema":
        from pydantic_core import core_schema

        def with_defaults(table: dict[str, object]) -> Task:
            return cls(vars(_table_type(CONDITIONS)()) | table)

        return core_schema.no_info_after_validator_function(with_defaults, handler(dict[str, object]))


def settings(task: Task) -> dict[type[Condition[Any]], object]:
    """The conditions that the task uses, each with its setting as its own type. Raises Invalid."""
    try:
        table = vars(parse(_table_type(CONDITIONS), task))
    except Invalid as error:
        raise Invalid(f"task.{error.key}", error.problem) from None
    return {kind: table[kind.KEY] for kind in CONDITIONS if table[kind.KEY] != kind.DEFAULT}


def check_task(config: "RigConfig") -> None:
    """Raises Invalid if the scene has a task that is malformed, or that its rig and props cannot meet."""
    if config.scene.task is None:
        return
    used = settings(config.scene.task)
    if all(kind.IS_PREREQUISITE for kind in used):
        raise Invalid(f"task.{CONDITIONS[0].KEY}", "it is missing")
    for kind, setting in used.items():
        kind.check(setting, config)


def unmet(status: TaskStatus) -> str:
    """Why a task is not solved: one reason for each subject that fails. That of a prerequisite wins."""
    reasons = {subject: reason for kind in CONDITIONS for subject, reason in kind.unmet(status).items()}
    return "; ".join(f"{subject} {reason}" for subject, reason in reasons.items())


@functools.cache
def _table_type(kinds: tuple[type[Condition[Any]], ...]) -> type[object]:
    """A dataclass with a field for each key, for pydantic to check the table against."""

    def keys(prerequisites: bool) -> list[tuple[str, Any, object]]:
        return [(kind.KEY, kind.SETTING, kind.DEFAULT) for kind in kinds if prerequisites == kind.IS_PREREQUISITE]

    fields = [*keys(prerequisites=False), ("description", str, ""), *keys(prerequisites=True)]
    config = Strict.__pydantic_config__ | {"use_attribute_docstrings": False}  # it has no source to read them from
    return dataclasses.make_dataclass("Task", fields, namespace={"__pydantic_config__": config}, frozen=True)

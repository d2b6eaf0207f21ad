"""The prerequisite `handover = true`: each object of the task passes from one arm to another."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from franka_sim._util.schema import Invalid
from franka_sim.api.answers import TaskStatus
from franka_sim.world.scene.tasks.condition import Condition, World

if TYPE_CHECKING:
    from franka_sim.world.scene.config import RigConfig

_PERIOD = 10  # ticks between readings of the contact list; a handover lasts far longer


class Handover(Condition[bool]):
    """An object is handed over once two arms touch it, and nothing else does."""

    KEY, SETTING, DEFAULT = "handover", bool, False
    IS_PREREQUISITE = True

    def __init__(self, setting: bool, world: World) -> None:
        self._stage, self._arms = world.stage, set(world.config.preset.arms)
        self.subjects = [name for name in world.subjects if name in world.config.scene.objects]

    @staticmethod
    def check(setting: bool, config: "RigConfig") -> None:
        if len(config.preset.arms) < 2:
            raise Invalid("task.handover", "it needs two arms: a rig of duo or mobile-duo, or a cell")

    def is_met(self, subject: str, time: int) -> bool:
        return time % _PERIOD == 0 and len(touching := self._stage.touching(subject)) == 2 and touching <= self._arms

    def status(self, held: Mapping[str, int]) -> Mapping[str, object]:
        return {"objects": {name: {"handed_over": bool(met)} for name, met in held.items()}}

    @staticmethod
    def unmet(status: TaskStatus) -> dict[str, str]:
        return {name: "was not handed over" for name, each in status["objects"].items() if each["handed_over"] is False}

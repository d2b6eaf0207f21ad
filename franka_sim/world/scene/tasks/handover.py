"""The prerequisite `handover = true`: each object of the task passes from one arm to another."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from franka_sim._util.schema import Invalid
from franka_sim.api.answers import TaskStatus
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.tasks.condition import Gauged, World

if TYPE_CHECKING:
    from franka_sim.world.scene.tasks.gauge import Gauge


class Handover(Gauged[bool]):
    """An object is handed over once two arms touch it, and nothing else does."""

    KEY = "handover"
    SETTING = bool
    DEFAULT = False
    IS_PREREQUISITE = True
    PERIOD = 10  # a handover lasts far longer

    def __init__(self, setting: object, world: World) -> None:
        super().__init__({name: True for name in world.subjects if name in world.config.scene.objects}, world)

    @staticmethod
    def check(setting: object, config: RigConfig) -> None:
        if len(config.preset.arms) < 2:
            raise Invalid("task.handover", "it needs two arms: a rig of duo or mobile-duo, or a cell")

    def measure(self, subject: str, entry: bool, gauge: "Gauge") -> None:
        arms = self._world.config.preset.arms
        rest = {*self._world.plant.contact_log.owners} - {subject, *arms}
        gauge.require(gauge.feel(subject, arms).touching, 2, 2, "is not held by two arms")
        gauge.require(gauge.feel(subject, rest).touching, 0, 0, "touches something else")

    def status(self, held: Mapping[str, int]) -> Mapping[str, object]:
        return {"objects": {name: {"handed_over": bool(met)} for name, met in held.items()}}

    @classmethod
    def unmet(cls, status: TaskStatus) -> dict[str, str]:
        return {name: "was not handed over" for name, each in status["objects"].items() if each["handed_over"] is False}

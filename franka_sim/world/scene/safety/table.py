"""A scene file's `[safety]` table, and the list of the kinds of rule."""

import dataclasses
import functools
import re
from typing import Annotated, Any, NamedTuple

from annotated_types import Interval, Len

from franka_sim._util.schema import Invalid, Strict, one_of, parse
from franka_sim.api.answers import SafeInput
from franka_sim.robot.firmware.arm.points import MOST_SPHERES
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.safety.boxes import KeepInside, KeepOutside, VirtualWall, Wall
from franka_sim.world.scene.safety.fields import ProtectiveField
from franka_sim.world.scene.safety.rule import Rule
from franka_sim.world.scene.safety.speeds import MaxSpeed, Standstill, Still

KINDS: tuple[type[Rule[Any]], ...] = (KeepInside, KeepOutside, MaxSpeed, Standstill, ProtectiveField, VirtualWall)
MOST_RULES = 64
FACTORY = Still()
"""The setting of the standstill that an arm has unless the scene gives it one."""
_Offset = Annotated[float, Interval(ge=-1, le=1)]


@dataclasses.dataclass(frozen=True)
class Sphere(Strict):
    """A sphere on the tool: its centre in the flange's frame, and its radius, in m."""

    position: tuple[_Offset, _Offset, _Offset]
    radius: Annotated[float, Interval(ge=0, le=1)]


@dataclasses.dataclass(frozen=True)
class _Table(Strict):
    rules: Annotated[dict[str, dict[str, object]], Len(0, MOST_RULES)] = dataclasses.field(default_factory=dict)
    tool_spheres: dict[str, Annotated[list[Sphere], Len(0, MOST_SPHERES)]] = dataclasses.field(default_factory=dict)
    system: str = "5.10"


class Entry(NamedTuple):
    """One rule of a scene, checked."""

    name: str
    role: str
    kind: type[Rule[Any]]
    setting: Any
    while_open: tuple[str, ...]

    def __str__(self) -> str:
        figure = f" {self.setting:g} {self.kind.UNIT}" if isinstance(self.setting, float) else ""
        inputs = f", while {' or '.join(self.while_open)} is open" if self.while_open else ""
        return f"{self.name}: {self.kind.KEY}{figure}{inputs}"


class Safety(NamedTuple):
    """A scene's safety table, checked. `system` is the version of the arms' system, such as (5, 10)."""

    entries: list[Entry]
    spheres: dict[str, list[Sphere]]
    system: tuple[int, int]


def read_safety(config: RigConfig) -> Safety:
    """Raises Invalid. An arm without a standstill gets the factory's, which either safe input starts."""
    arms = config.preset.arms
    table = _parse("safety", _Table, config.scene.safety) if config.scene.safety else _Table()
    if not (version := re.fullmatch(r"(?a)(\d{1,2})\.(\d{1,2})(\.\d{1,2})?", table.system)):
        raise Invalid("safety.system", f'it must be a version such as "5.9.2" or "5.10"; got {table.system!r:.80}')
    for role in table.tool_spheres:
        one_of("safety.tool_spheres", role, arms)
    entries = [_entry(name, given, config) for name, given in table.rules.items()]
    walls: dict[tuple[str, int], str] = {}
    for name, role, _, wall, _ in entries:
        if isinstance(wall, Wall) and (first := walls.setdefault((role, wall.id), name)) != name:
            raise Invalid(f"safety.rules.{name}.virtual_wall.id", f"{first} has {wall.id} already; choose another")
    for role in arms:
        if not any(each.kind.HALTS and each.role == role for each in entries):
            if idle := next((each for each in entries if each.role == role and each.while_open), None):
                problem = f"either input also starts the factory's standstill, so {role} never moves under this rule"
                fix = f'{{ robot = "{role}", standstill = {{}}, while_open = [...] }}'
                raise Invalid(f"safety.rules.{idle.name}.while_open", f"{problem}; give the other input a rule {fix}")
            entries.append(Entry("factory", role, Standstill, FACTORY, Standstill.INPUTS))
    return Safety(entries, table.tool_spheres, (int(version[1]), int(version[2])))


def _entry(name: str, given: dict[str, object], config: RigConfig) -> Entry:
    key = f"safety.rules.{name}"
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise Invalid(key, "a name has 1 to 64 letters, digits, underscores and, after the first, hyphens")
    rule = _parse(key, _rule_type(KINDS), given)
    kinds = [kind for kind in KINDS if getattr(rule, kind.KEY) is not None]
    if len(kinds) != 1:
        raise Invalid(key, f"a rule has exactly one of {', '.join(kind.KEY for kind in KINDS)}")
    (kind,) = kinds
    preset = config.preset
    one_of(f"{key}.robot", rule.robot, preset.robots)
    if (rule.robot == preset.base) != kind.ON_BASE:
        raise Invalid(f"{key}.robot", f"{kind.KEY} is for {'the mobile base' if kind.ON_BASE else 'an arm'}")
    if kind.ON_BASE and rule.while_open:
        raise Invalid(f"{key}.while_open", "only an arm has safe inputs")
    return Entry(name, rule.robot, kind, getattr(rule, kind.KEY), rule.while_open or kind.INPUTS)


def _parse(key: str, kind: type, given: object) -> Any:
    try:
        return parse(kind, given)
    except Invalid as error:
        raise Invalid(f"{key}.{error.key}".removesuffix(".the body"), error.problem) from None


@functools.cache
def _rule_type(kinds: tuple[type[Rule[Any]], ...]) -> type:
    fields: list[Any] = [("robot", str), ("while_open", Annotated[tuple[SafeInput, ...], Len(1, 2)] | None, None)]
    fields += [(kind.KEY, kind.SETTING | None, None) for kind in kinds]
    return dataclasses.make_dataclass("Rule", fields, bases=(Strict,), frozen=True)

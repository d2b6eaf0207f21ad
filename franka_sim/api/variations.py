"""Variations: the ways in which a reset can make a rig differ from its nominal one, and a seed's draws of them.

A key is a name of `NAMES`, or `SUBJECT.NAME` for one robot, one prop or the floor. docs/variations.md describes them.
"""

import math
import numbers
import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from franka_sim._util.schema import Invalid, one_of

Span: TypeAlias = tuple[float, float]
Vary: TypeAlias = Mapping[str, float | Sequence[float]] | str
"""What users give: a value or a [low, high] for each key, or text such as "payload=0:2 real"."""

MOST_KEYS = 1000
REAL = "real"
REAL_SPREAD: dict[str, Span] = {
    "joint_friction": (0.8, 1.3),
    "packet_loss": (0.0006, 0.0014),
    "packet_burst": (0.0, 3.0),
}
"""What `real` stands for: the friction of four arms, and the lost cycles of a Panda. docs/variations.md has sources."""


@dataclass(frozen=True)
class Variation:
    """One name: what has it, its limits, and its words."""

    subject: Literal["arm", "sensors", "network", "hand", "object", "surface"]
    lowest: float
    highest: float
    unit: str
    words: str
    """Follows a value and its unit in a sentence."""
    whole: bool = False
    """Whether it takes only whole numbers."""

    def describe(self, value: float) -> str:
        """Such as "1.4 kg of undeclared payload"."""
        return " ".join(filter(None, (f"{value:.3g}" if value < 1000 else f"{value:.0f}", self.unit, self.words)))


NAMES = {
    "payload": Variation("arm", 0, 20, "kg", "of undeclared payload"),
    "joint_friction": Variation("arm", 0, 10, "times", "the joints' friction"),
    "joint_inertia": Variation("arm", 0.4, 5, "times", "the motors' inertia"),
    "sensor_offset": Variation("sensors", 0, 10, "times", "the torque sensors' offsets"),
    "packet_loss": Variation("network", 0, 1, "", "of the commands lost"),
    "packet_burst": Variation("network", 0, 100, "commands", "lost in a row", whole=True),
    "jitter": Variation("network", 0, 10_000, "µs", "of jitter in the answers"),
    "hand_delay": Variation("hand", 0, 10, "s", "of delay in the hand"),
    "mass": Variation("object", 0.001, 1000, "kg", "of mass"),
    "friction": Variation("surface", 0.01, 5, "", "as the coefficient of friction"),
}


def variation(key: str) -> Variation:
    """The table's entry for a key, with or without its subject."""
    return NAMES[key.rpartition(".")[2]]


def of_props(key: str) -> bool:
    """Whether a key is for props or the floor, and not for a robot."""
    return variation(key).subject in ("object", "surface")


def describe(values: Mapping[str, float]) -> str:
    """Drawn values on one line, such as "payload=1.37, cube.mass=0.2"."""
    return ", ".join(f"{key}={value:.6g}" for key, value in values.items())


def parse_ranges(texts: Iterable[str]) -> dict[str, Span]:
    """Reads `NAME=LOW:HIGH`, `NAME=VALUE` and `real`, as `--vary` takes them. Raises Invalid."""
    asked: dict[str, object] = {}
    for text in texts:
        key, equals, given = (part.strip() for part in text.partition("="))
        if key in asked:
            raise Invalid("vary", f"{key} is given twice")
        if key == REAL:
            asked[key] = given if equals else True
            continue
        _check_key(key)
        try:
            bounds = [float(part) for part in given.split(":")]
        except ValueError:
            bounds = []
        if len(bounds) not in (1, 2):
            raise Invalid(f"vary.{key}", f"give {key}=LOW:HIGH or {key}=VALUE, {_limits(key)}; got {text!r:.80}")
        asked[key] = (bounds[0], bounds[-1])
    return ranges_of(asked)


def ranges_of(vary: object) -> dict[str, Span]:
    """Checks a `Vary`, and gives each key's range. `real` is spelt out, and gives way to a key. Raises Invalid."""
    if isinstance(vary, str):
        return parse_ranges(vary.replace(",", " ").split())
    if not isinstance(vary, Mapping):
        raise Invalid("vary", f'it must be like {{"payload": [0, 2]}}, or "{REAL}"; got {vary!r:.80}')
    if len(vary) > MOST_KEYS:
        raise Invalid("vary", f"it may have {MOST_KEYS} keys at most")
    if not isinstance(real := vary.get(REAL, False), bool):
        raise Invalid(f"vary.{REAL}", "it takes no range; give it alone, or as true")
    return (REAL_SPREAD if real else {}) | {key: _span(key, given) for key, given in vary.items() if key != REAL}


def is_from_real(key: str, span: Span) -> bool:
    """Whether `ranges_of` has given that range for `real`, and not for a key of the user's."""
    return span is REAL_SPREAD.get(key)


def draw(ranges: Mapping[str, Span], seed: int) -> dict[str, float]:
    """A uniform draw from each range. Each key has its own generator, so no other key changes its draw."""
    values = {}
    for key, (low, high) in ranges.items():
        dice = random.Random(f"{seed} {key.replace('.', ' ')}")
        if variation(key).whole:
            values[key] = float(math.floor(low + (high - low + 1) * dice.random()))
        else:
            values[key] = min(dice.uniform(low, high), high)
    return values


def _check_key(key: object) -> None:
    subject, dot, name = str(key).rpartition(".")
    one_of("vary", name[:80], NAMES if dot else [*NAMES, REAL])
    if dot and not re.fullmatch(r"\w[\w-]{0,63}", subject):
        raise Invalid("vary", f"{key!r:.80} must start with one role or prop, as left.payload and cube.mass do")


def _limits(key: str) -> str:
    kind = variation(key)
    return f"{'in whole numbers ' * kind.whole}from {kind.lowest:g} to {kind.highest:g} {kind.unit}".strip()


def _span(key: str, given: object) -> Span:
    _check_key(key)
    kind = variation(key)
    plain = given.tolist() if hasattr(given, "tolist") else given
    pair = plain if isinstance(plain, list | tuple) else (plain, plain)
    if len(pair) != 2 or not all(isinstance(each, numbers.Real) and not isinstance(each, bool) for each in pair):
        raise Invalid(f"vary.{key}", f"it must be a number or [low, high], {_limits(key)}; got {plain!r:.80}")
    shown = ":".join(str(each).removesuffix(".0") for each in dict.fromkeys(pair))
    if not all(kind.lowest <= each <= kind.highest and not (kind.whole and each % 1) for each in pair):
        raise Invalid(f"vary.{key}", f"it must be {_limits(key)}; got {shown:.80}")
    if pair[0] > pair[1]:
        raise Invalid(f"vary.{key}", f"a range starts with its lower end, {_limits(key)}; got {shown}")
    return float(pair[0]), float(pair[1])


class _Checked:
    """Lets `ranges_of` check a request's field. The annotated type only describes the field in the OpenAPI file."""

    def __get_pydantic_core_schema__(self, _: type, schema_of: Callable[[object], object]) -> object:
        from pydantic_core import core_schema

        def check(vary: object) -> dict[str, Span]:
            try:
                return {} if vary is None else ranges_of(vary)
            except Invalid as error:
                raise ValueError(str(error).removeprefix("vary: ").removeprefix("vary.")) from None

        given = schema_of(dict[str, float | Span | bool] | str)
        return core_schema.no_info_plain_validator_function(check, json_schema_input_schema=given)  # type: ignore[arg-type]


Ranges: TypeAlias = Annotated[dict[str, Span], _Checked()]
"""A request's field that takes a `Vary`."""

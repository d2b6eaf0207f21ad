"""Validates TOML and JSON input against dataclasses. pydantic is imported at first use to keep the start quick."""

import dataclasses
import difflib
import functools
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, ClassVar, TypeVar, get_args, get_origin, get_type_hints

from annotated_types import Interval

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_T = TypeVar("_T")

Coordinate = Annotated[float, Interval(ge=-100, le=100)]
Triple = tuple[Coordinate, Coordinate, Coordinate]
Share = Annotated[float, Interval(ge=0, le=1)]
Seed = Annotated[int, Interval(ge=0, lt=2**53)]  # the whole numbers that every JSON reader keeps exact
MOST_WAYPOINTS = 64  # of an obstacle's path
FASTEST_OBSTACLE = 2.0  # m/s


class Invalid(ValueError):
    """A bad value. The message names its key, and says what would be right."""

    def __init__(self, key: str, problem: str = "") -> None:
        """`problem` is optional because Gymnasium's vector environments raise an error anew from one argument."""
        super().__init__(f"{key}: {problem}" if problem else key)
        self.key = key
        self.problem = problem

    def __reduce__(self) -> tuple[type["Invalid"], tuple[str, str]]:
        return type(self), (self.key, self.problem)


class Strict:
    """A base for dataclasses that refuse unknown keys, and numbers that are not finite."""

    __pydantic_config__: ClassVar[dict[str, object]] = {
        "extra": "forbid",
        "allow_inf_nan": False,
        "use_attribute_docstrings": True,
    }


@dataclasses.dataclass(frozen=True)
class Shorthand:
    """Annotates a table that may be written as the string of this key alone, or else a list as its only string."""

    key: str | None = None

    def __get_pydantic_core_schema__(self, kind: type, _: object) -> object:
        from pydantic_core import core_schema

        def expand(value: object) -> object:
            whole = value if not isinstance(value, str) else {self.key: value} if self.key else [value]
            try:
                return parse(kind, whole)
            except Invalid as error:
                raise ValueError(str(error).removeprefix("the body: ")) from None

        return core_schema.no_info_plain_validator_function(expand)


def one_of(key: str, value: object, valid: Iterable[str]) -> None:
    """Raises Invalid unless the value is among the valid ones."""
    if value not in (valid := list(valid)):
        raise Invalid(key, f"{value!r} is unknown; {_choices(str(value), valid)}")


def _choices(value: str, valid: list[str]) -> str:
    if not valid:
        return "there are none here"
    close = difflib.get_close_matches(value, valid, 1) if len(valid) > 1 else []
    return f"{f'did you mean {close[0]}? ' if close else ''}valid: {', '.join(valid)}"


@functools.cache
def _adapter(kind: type[_T]) -> "TypeAdapter[_T]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def parse(kind: type[_T], data: object) -> _T:
    """Builds the dataclass from JSON-like data, or raises Invalid."""
    from pydantic import ValidationError

    try:
        # As JSON, strict checking takes a list for a tuple and 1 for 1.0, but not "1" or true.
        parsed: _T = _adapter(kind).validate_json(json.dumps(data, default=_plain), strict=True)  # type: ignore[arg-type]
        return parsed
    except ValidationError as failure:
        # A misspelt key also leaves the right one missing, and the misspelling is the better hint.
        error = min(failure.errors(), key=lambda each: each["type"] != "unexpected_keyword_argument")
    path = error["loc"]
    if error["type"] == "unexpected_keyword_argument":
        problem = f"there is no such key; {_choices(str(path[-1]), _keys(kind, path[:-1]))}"
    elif error["type"] == "missing":
        problem = "it is missing"
    elif error["type"] == "value_error":
        problem = error["msg"].removeprefix("Value error, ")
    else:
        problem = error["msg"].replace("Input should", "it must").replace("Tuple should", "it must")
        problem += f"; got {json.dumps(error['input'])[:80]}"
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path if part != "[key]")
    raise Invalid(key.lstrip(".") or "the body", problem)


def _plain(value: object) -> object:
    """What JSON has no type for: a NumPy value becomes a list or a number, and anything else text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _keys(kind: type, path: Iterable[int | str]) -> list[str]:
    """The fields of the dataclass at the end of the path."""
    for part in path:
        kind = get_args(kind)[-1] if get_origin(kind) in (dict, list) else get_type_hints(kind)[str(part)]
        if type(None) in get_args(kind):
            kind = get_args(kind)[0]
    return [field.name for field in dataclasses.fields(kind)]

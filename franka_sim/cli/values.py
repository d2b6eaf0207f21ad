"""argparse types for the values of flags. Each error says what a valid value is."""

import argparse
import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from franka_sim.robot.fci.versions import LIBFRANKA


def number(low: float, high: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {low:g} to {high:g}")
        return value

    return parse


def port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)


def whole(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,20}", text.strip()) or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {low} to {high}")
        return int(text)

    return parse


seed = whole(0, 2**53 - 1)


def ticks(text: str) -> int:
    """A time such as 2s, 500ms or 1.5min, in milliseconds. A bare number is in seconds."""
    match = re.fullmatch(r"([0-9]{1,9}[.,]?[0-9]*|[.,][0-9]+)\s*(ms|s|min|)", text.strip().lower())
    count = round(float(match[1].replace(",", ".")) * {"ms": 1, "min": 60_000}.get(match[2], 1000)) if match else 0
    if count < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time of at least 1ms, such as 2s, 500ms or 1.5min")
    return count


def instant(text: str) -> int:
    """A time from the start, in milliseconds, written as for `ticks`. It may also be 0."""
    return 0 if re.fullmatch(r"0(ms|s|min)?", text.strip()) else ticks(text)


class RestOfLine(argparse.Action):
    """An argparse action: the rest of the command line, as a program to run. With a default, it may be empty."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[object] | None,
        option_string: str | None = None,
    ) -> None:
        words = list(values or ())
        command = words[1:] if words[:1] == ["--"] else words
        if not command and self.default is None:
            parser.error("give the program to run")
        setattr(namespace, self.dest, command)


def host(text: str) -> str:
    # An empty host would mean every interface.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]{0,62}", text) or ".." in text:
        raise argparse.ArgumentTypeError(f"{text!r} is not an IPv4 address or a host name, without a port")
    return text


def path(text: str) -> Path:
    """Expands `~`, which a shell leaves as it is in `--flag=~/name` and in quotes."""
    expanded = Path(os.path.expanduser(text))
    if expanded.parts[:1] == ("~",) and text.startswith("~"):
        raise argparse.ArgumentTypeError(f"there is no home folder for {text!r}; give the full path")
    return expanded


def numbers(text: str) -> list[float]:
    """A list as people paste it: with commas or spaces, in brackets or not."""
    try:
        values = [float(word) for word in re.split(r"\s*,\s*|\s+", text.strip("[](), \t"))]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise argparse.ArgumentTypeError(f"{text.strip()!r} is not a list of numbers with decimal points")
    return values


def protocol(text: str) -> int:
    if text.lower().removeprefix("v") not in map(str, LIBFRANKA):
        raise argparse.ArgumentTypeError(f"{text!r} is not a version from {min(LIBFRANKA)} to {max(LIBFRANKA)}")
    return int(text.lower().removeprefix("v"))


def block(text: str) -> str:
    """The first three numbers of a block of loopback addresses."""
    match = re.fullmatch(r"127\.([0-9]{1,3})\.([0-9]{1,3})", text)
    if not match or max(map(int, match.groups())) > 255:
        raise argparse.ArgumentTypeError(f"{text!r} is not the first three numbers of a loopback address, as 127.0.1")
    return f"127.{int(match[1])}.{int(match[2])}"


def token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise argparse.ArgumentTypeError("a token is printable ASCII, without spaces")
    return text


def login(text: str) -> list[str]:
    if ":" not in text:
        raise argparse.ArgumentTypeError("expected USER:PASSWORD")
    return text.split(":", 1)


def switch(text: str) -> bool:
    if re.fullmatch(r"[+-]?\d+", text):
        return int(text) != 0
    if text.lower() in ("true", "t", "yes", "y", "on", "enable", "enabled"):
        return True
    if text.lower() in ("false", "f", "no", "n", "off", "disable", "disabled"):
        return False
    raise argparse.ArgumentTypeError(f"{text!r} is neither on nor off")


def per_joint(low: float, high: float, unit: str) -> Callable[[str], list[float]]:
    """The type of a list of seven joints' values. One value stands for all seven."""

    def parse(text: str) -> list[float]:
        given = numbers(text)
        if len(given) not in (1, 7) or not all(low <= value <= high for value in given):
            raise argparse.ArgumentTypeError(f"{text!r} is not one value, or seven, from {low:g} to {high:g} {unit}")
        return given * (7 // len(given))

    return parse


damping = per_joint(0, 30, "Nm s/rad")


def by_role(flag: str, entries: Sequence[str], roles: Sequence[str]) -> dict[str, str]:
    """The values of entries such as `left=...`."""
    given: dict[str, str] = {}
    for entry in entries:
        role, equals, value = (part.strip() for part in entry.partition("="))
        if not equals or role not in roles:
            raise argparse.ArgumentTypeError(
                f"{flag} {entry}: expected ROLE=..., where ROLE is one of {', '.join(roles)}"
            )
        if role in given:
            raise argparse.ArgumentTypeError(f"{flag}: the role {role} is given twice")
        given[role] = value
    return given


def by_optional_role(flag: str, entries: Sequence[str], roles: Sequence[str]) -> dict[str, str]:
    """As `by_role`, but one entry may have no role. Its key is empty."""
    named = [entry for entry in entries if re.match(r"\s*\w+\s*=", entry)]
    if len(common := [entry for entry in entries if entry not in named]) > 1:
        raise argparse.ArgumentTypeError(f"{flag} is given twice without a role")
    return ({"": common[0]} if common else {}) | by_role(flag, named, roles)

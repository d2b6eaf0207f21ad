"""Reads the setters and the grippers' commands back from the events that tell of them."""

import ast
import contextlib
from typing import Any, NamedTuple

from construct import Container

from franka_sim.apps.recording.run import Run
from franka_sim.robot.fci.enums import Command


class Request(NamedTuple):
    """A request that came after that tick. `name` is empty if the event is none, as a Robotiq's or the lift's."""

    tick: int
    role: str
    name: str
    fields: Any
    message: str

    @property
    def setter(self) -> Command | None:
        return Command.__members__.get(self.name) if self.name.startswith("Set") else None


def requests_of(run: Run) -> list[Request]:
    """The run's requests in order, but for those that the robot has rejected."""
    rejected = {(at, each["role"], each["message"].split()[0]) for at, each in run.events if each["kind"] == "rejected"}
    found = (
        Request(at, str(each["role"]), *_parsed(each["message"]), each["message"])
        for at, each in run.events
        if each["kind"] == "command"
    )
    return [each for each in found if (each.tick, each.role, each.name) not in rejected]


def _parsed(message: str) -> tuple[str, Any]:
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        call = ast.parse(message.replace("=(", "=part("), mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            return call.func.id, _value(call)
    return "", None


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Call):
        return Container({each.arg: _value(each.value) for each in node.keywords})
    return ast.literal_eval(node)

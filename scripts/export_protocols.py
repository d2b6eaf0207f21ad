"""Writes protocols/fci-layouts.json and control.openapi.json from the declarations that the server runs on."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from franka_sim.api.requests import PORT, ROUTES, Empty, Route
from franka_sim.robot.fci.enums import Controller, Error, Generator, MoveStatus, RobotMode, Status
from franka_sim.robot.fci.framing import Protocol
from franka_sim.robot.fci.gripper import GRIPPER, GRIPPER_STATE, GripperStatus
from franka_sim.robot.fci.records import record_dtype
from franka_sim.robot.fci.robot import PROTOCOLS, robot_command, robot_state
from franka_sim.robot.fci.vacuum import VACUUM, VACUUM_STATE

TARGET = Path(__file__).parents[1] / "protocols" / "fci-layouts.json"
OPENAPI = TARGET.with_name("control.openapi.json")
_TEXT = {"type": "string"}
_REFUSAL = {
    "type": "object",
    "required": ["code", "message"],
    "properties": {"code": _TEXT, "message": _TEXT, "field": _TEXT, "details": {"type": "array", "items": _TEXT}},
}


def _fields(dtype: np.dtype[Any], prefix: str = "", start: int = 0) -> Iterator[list[Any]]:
    for name, (field, offset, *_) in (dtype.fields or {}).items():
        if field.names:
            yield from _fields(field, f"{prefix}{name}.", start + offset)
        else:
            kind = f"{field.base.kind}{8 * field.base.itemsize}"
            yield [prefix + name, start + offset, kind, field.itemsize // field.base.itemsize]


def _channel(protocol: Protocol, **datagrams: Any) -> dict[str, Any]:
    structs = {"CommandHeader": protocol.header, **datagrams}
    structs |= {f"{command.name}.Request": layout for command, layout in protocol.requests.items()}
    return {
        "commands": [command.name for command in protocol.requests],
        "structs": {
            name: {"size": each.sizeof(), "fields": list(_fields(record_dtype(each)))} for name, each in structs.items()
        },
    }


def layouts() -> dict[str, Any]:
    """A command's id is its place in the list. The enumerations have the numbers of the latest version."""
    numbered: list[Any] = [Status, MoveStatus, Generator, Controller, RobotMode, Error, GripperStatus]
    return {
        "format": 1,
        "enums": {each.__name__: [item.name for item in each] for each in numbered},
        "robot": {
            str(version): _channel(protocol, RobotState=robot_state(version), RobotCommand=robot_command(version))
            for version, protocol in PROTOCOLS.items()
        },
        "gripper": {str(GRIPPER.version): _channel(GRIPPER, GripperState=GRIPPER_STATE)},
        "vacuum_gripper": {str(VACUUM.version): _channel(VACUUM, VacuumGripperState=VACUUM_STATE)},
    }


def _untitled(schema: Any) -> Any:
    """pydantic's titles only repeat the names."""
    if isinstance(schema, dict):
        return {key: _untitled(value) for key, value in schema.items() if key != "title"}
    return [_untitled(value) for value in schema] if isinstance(schema, list) else schema


def _json(name: str) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}


def _answer_name(route: Route[Any, Any]) -> str:
    """A map has its route's name in the plural, since the singular may be that of its values."""
    plural = route.name.capitalize().removesuffix("s") + "s"
    return plural if route.answer.__name__ == "dict" else route.answer.__name__


def _operation(name: str, route: Route[Any, Any], request: Any) -> dict[str, Any]:
    operation: dict[str, Any] = {"operationId": name, "summary": route.summary}
    known = {"role": {"enum": ["arm", "base", "left", "right"]}, "name": _TEXT}
    operation["parameters"] = [
        {"name": part, "in": "path", "required": True, "schema": known[part]}
        for part in re.findall(r"{(\w+)}", route.path)
    ]
    if route.request is not Empty and route.method == "GET":
        fields = request["properties"].items()
        operation["parameters"] += [{"name": field, "in": "query", "schema": schema} for field, schema in fields]
    elif route.request is not Empty:
        operation["requestBody"] = {
            "required": "required" in request,
            "content": {"application/json": {"schema": request}},
        }
    content: dict[str, Any] = {media: {} for media in route.media} or _json(_answer_name(route))
    answer = {"description": "Done", "content": content}
    return operation | {"responses": {"200": answer, "4XX": {"$ref": "#/components/responses/Refused"}}}


def openapi() -> dict[str, Any]:
    paths, schemas = {}, {"Refusal": _REFUSAL}
    for name, route in ROUTES.items():
        if not route.media:
            answer = _untitled(TypeAdapter(route.answer).json_schema(ref_template="#/components/schemas/{model}"))
            schemas |= answer.pop("$defs", {}) | {_answer_name(route): answer}
        request = _untitled(TypeAdapter(route.request).json_schema(ref_template="#/components/schemas/{model}"))
        schemas |= request.pop("$defs", {})
        paths[route.path] = {route.method.lower(): _operation(name, route, request)}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "franka-rig-sim control API",
            "version": "1",
            "description": "Units are SI; time is robot time.",
        },
        "servers": [{"url": f"http://127.0.0.1:{PORT}"}],
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": dict(sorted(schemas.items())),
            "responses": {"Refused": {"description": "Nothing has changed", "content": _json("Refusal")}},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


if __name__ == "__main__":
    for path, content in ((TARGET, layouts()), (OPENAPI, openapi())):
        # A list of plain values goes on one line.
        text = re.sub(r"\[\n[^][{}]*]", lambda match: json.dumps(json.loads(match[0])), json.dumps(content, indent=1))
        path.write_text(text + "\n")

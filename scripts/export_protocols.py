"""Writes protocols/fci-layouts.json from the declarations that the server runs on."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from franka_sim.wire.enums import Controller, Error, Generator, MoveStatus, RobotMode, Status
from franka_sim.wire.framing import Protocol
from franka_sim.wire.gripper import GRIPPER, GRIPPER_STATE, GripperStatus
from franka_sim.wire.records import record_dtype
from franka_sim.wire.robot import PROTOCOLS, robot_command, robot_state
from franka_sim.wire.vacuum import VACUUM, VACUUM_STATE

TARGET = Path(__file__).parents[1] / "protocols" / "fci-layouts.json"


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


if __name__ == "__main__":
    # A list of plain values goes on one line.
    TARGET.write_text(
        re.sub(r"\[[^][{}]*]", lambda match: json.dumps(json.loads(match[0])), json.dumps(layouts(), indent=1)) + "\n"
    )

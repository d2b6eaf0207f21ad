"""Writes protocols/fci-layouts.json from the declarations that the server runs on."""

import json
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np

from franka_sim.wire import enums
from franka_sim.wire.gripper import GRIPPER, GRIPPER_STATE, GripperCommand, GripperStatus
from franka_sim.wire.records import record_dtype
from franka_sim.wire.robot import ROBOT, ROBOT_COMMAND, ROBOT_STATE

TARGET = Path(__file__).parents[1] / "protocols" / "fci-layouts.json"


def _fields(dtype: np.dtype[Any], prefix: str = "", start: int = 0) -> Iterator[list[Any]]:
    for name, (field, offset, *_) in (dtype.fields or {}).items():
        if field.names:
            yield from _fields(field, f"{prefix}{name}.", start + offset)
        else:
            kind = f"{field.base.kind}{8 * field.base.itemsize}"
            yield [prefix + name, start + offset, kind, field.itemsize // field.base.itemsize]


def layouts() -> dict[str, Any]:
    structs = {"RobotState": ROBOT_STATE, "RobotCommand": ROBOT_COMMAND, "gripper.GripperState": GRIPPER_STATE}
    for prefix, protocol in (("", ROBOT), ("gripper.", GRIPPER)):
        structs[f"{prefix}CommandHeader"] = protocol.header
        structs |= {f"{prefix}{command.name}.Request": layout for command, layout in protocol.requests.items()}
    numbered: list[Any] = [
        each for each in vars(enums).values() if isinstance(each, type) and issubclass(each, IntEnum) and len(each)
    ]
    return {
        "format": 1,
        "versions": {"robot": ROBOT.version, "gripper": GRIPPER.version},
        "enums": {
            each.__name__: {item.name: item.value for item in each}
            for each in (*numbered, GripperCommand, GripperStatus)
        },
        "structs": {
            name: {"size": each.sizeof(), "fields": list(_fields(record_dtype(each)))} for name, each in structs.items()
        },
    }


if __name__ == "__main__":
    text = json.dumps(layouts(), indent=1)
    for struct in layouts()["structs"].values():
        for field in struct["fields"]:  # one line for each
            text = text.replace(json.dumps(field, indent=1).replace("\n", "\n    "), json.dumps(field))
    TARGET.write_text(text + "\n")

"""A flight recording's metadata, and its messages in ROS 2's CDR. docs/recording.md describes the format.

CDR aligns each field to its own size, as NumPy does with `align=True`, so a message is a record behind a header.
"""

import json
import struct
import zlib
from typing import Literal, TypeAlias

import numpy as np

from franka_sim.robot.fci.robot import COMMAND, STATE
from franka_sim.server.ipc.messages.startup import FeedLayout, FeedShape

VERSION = 2
MAGIC = b"\x89MCAP0\r\n"
METADATA = "franka-rig-sim"
WORLD_TOPIC = "/sim/world"
EVENTS_TOPIC = "/sim/events"
TICK = 1_000_000  # ns
CDR = b"\0\1\0\0"
# The ros2 profile requires this key. Its YAML lists the QoS of the recorded publishers. There were none, which rosbag2
# spells as an empty string, so a player offers its default: reliable and volatile.
CHANNEL_METADATA = {"offered_qos_profiles": ""}
_ROS_TYPES = {"float64": "f8", "uint64": "u8", "uint32": "u4", "int32": "i4", "uint16": "u2", "uint8": "u1"}
Ending: TypeAlias = Literal["whole", "server_died", "cut"]
"""How a recording ended: the server stopped as asked; it was killed or crashed; or the recorder did not finish."""


class About(FeedLayout):
    """The layout of the samples, and the rig as `export_rig` gives it. The file adds `began`, the wall time in ns."""

    rig: dict[str, object]


def metadata(about: About, began: int, **more: str) -> dict[str, str]:
    """The metadata record's content. It carries a checksum, because MCAP gives one only to chunks."""
    text = json.dumps({**about, "began": began})
    return {"version": str(VERSION), "about": text, "checksum": checksum(text), **more}


def checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


def _aligned(source: np.dtype[np.void], *more: tuple[str, str]) -> np.dtype[np.void]:
    return np.dtype([*((name, source[name]) for name in source.names or ()), *more], align=True)


STATE_MESSAGE = _aligned(STATE, ("lost_in_a_row", "u4"), ("connected", "u4"), ("mirrored", "u4"))
COMMAND_MESSAGE = _aligned(COMMAND)


def world_message(positions: int, looks: int) -> np.dtype[np.void]:
    arrays = [(name, "f8", (size,)) for name, size in (("positions", positions), ("looks", looks)) if size]
    return np.dtype([*arrays, ("held", "u4")], align=True)


def topics(shape: FeedShape) -> dict[str, tuple[str, bytes]]:
    """Each topic's type and its definition, in the order of the channels' numbers, which count from 1."""
    world = definition(world_message(shape["positions"], shape["looks"]))
    found = {WORLD_TOPIC: ("franka_sim/msg/World", world), EVENTS_TOPIC: ("std_msgs/msg/String", b"string data\n")}
    for role in shape["roles"]:
        found[f"/{role}/state"] = "franka_sim/msg/RobotState", definition(STATE_MESSAGE)
        found[f"/{role}/command"] = "franka_sim/msg/RobotCommand", definition(COMMAND_MESSAGE)
    return found


def payload_size(dtype: np.dtype[np.void]) -> int:
    """A record's size without the padding at the end, which CDR does not have."""
    return max(int(field[1]) + field[0].itemsize for field in (dtype.fields or {}).values())


def definition(dtype: np.dtype[np.void]) -> bytes:
    """A record's type as a .msg file, whose names are in lower case."""
    kinds = {np.dtype(code): name for name, code in _ROS_TYPES.items()}
    sizes = {name: f"[{dtype[name].shape[0]}]" if dtype[name].shape else "" for name in dtype.names or ()}
    return "".join(f"{kinds[dtype[name].base]}{size} {name.lower()}\n" for name, size in sizes.items()).encode()


def dtype_of(text: bytes) -> np.dtype[np.void]:
    """The record type of a .msg file. So a recording is read by its own definitions, whichever release wrote it."""
    spelling = {name.lower(): name for dtype in (STATE, COMMAND) for name in dtype.names or ()}
    fields = []
    for line in text.decode().splitlines():
        kind, name = line.split()
        kind, _, size = kind.rstrip("]").partition("[")
        fields.append((spelling.get(name, name), _ROS_TYPES[kind], (int(size),) if size else ()))
    return np.dtype(fields, align=True)


def message_id(state: memoryview) -> int:
    """The robot time in ms of a state's message, which is its first field."""
    return int(struct.unpack_from("<Q", state, len(CDR))[0])


def string_message(text: str) -> bytes:
    data = text.encode() + b"\0"
    return CDR + struct.pack("<I", len(data)) + data


def string_of(message: bytes | memoryview) -> str:
    return str(message[8 : 7 + struct.unpack_from("<I", message, 4)[0]], "utf-8")

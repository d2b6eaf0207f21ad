"""A flight recording's metadata, and its messages in ROS 2's CDR. docs/recording.md describes the format.

CDR aligns each field to its own size, as NumPy does with `align=True`, so a message is a record behind a header.
"""

import json
import struct
import zlib
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from franka_sim.robot.fci.robot import COMMAND, STATE
from franka_sim.server.ipc.messages.startup import FeedLayout, FeedShape

VERSION = 2
MAGIC = b"\x89MCAP0\r\n"
METADATA = "franka-rig-sim"
ROS_PACKAGE = Path(__file__).parents[1] / "franka_sim_msgs"
"""The ROS 2 interface package of the messages. ROS makes a Python package of its name, which thus differs from ours."""
TYPES = f"{ROS_PACKAGE.name}/msg"
WORLD_TOPIC = "/sim/world"
WORLD_DEFINITION = b"float64[] positions\nfloat64[] looks\nuint32 held\n"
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
    """WORLD_DEFINITION for one rig. CDR puts a sequence's size before it, and does not align an empty one."""
    fields: list[tuple[str, str, tuple[int, ...]]] = []
    for name, size in (("positions", positions), ("looks", looks)):
        fields.append((f"{name}_size", "u4", ()))
        if size:
            fields.append((name, "f8", (size,)))
    return np.dtype([*fields, ("held", "u4")], align=True)


def recast(records: NDArray[np.void], dtype: np.dtype[np.void]) -> NDArray[np.void]:
    """The records in another layout, matched by name. A sequence gets its size, and any other new field is 0."""
    cast = np.zeros(len(records), dtype)  # the padding is written to the file too
    for name in dtype.names or ():
        if name in (records.dtype.names or ()):
            cast[name] = records[name]
        if f"{name}_size" in (dtype.names or ()):
            cast[f"{name}_size"] = dtype[name].shape[0]
    return cast


def topics(shape: FeedShape) -> dict[str, tuple[str, bytes]]:
    """Each topic's type and its definition, in the order of the channels' numbers, which count from 1."""
    found = {
        WORLD_TOPIC: (f"{TYPES}/World", WORLD_DEFINITION),
        EVENTS_TOPIC: ("std_msgs/msg/String", b"string data\n"),
    }
    for role in shape["roles"]:
        found[f"/{role}/state"] = f"{TYPES}/RobotState", definition(STATE_MESSAGE)
        found[f"/{role}/command"] = f"{TYPES}/RobotCommand", definition(COMMAND_MESSAGE)
    return found


def dtypes(definitions: dict[str, tuple[str, bytes]], shape: FeedShape) -> dict[str, np.dtype[np.void]]:
    """The record type of each of these topics, but for the events, which are text."""
    return {
        topic: world_message(shape["positions"], shape["looks"]) if text == WORLD_DEFINITION else dtype_of(text)
        for topic, (_, text) in definitions.items()
        if topic != EVENTS_TOPIC
    }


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

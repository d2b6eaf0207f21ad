"""FCI's datagrams by their size, which is all that tells their kind in a capture without the handshake."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from franka_sim.robot.fci import gripper, robot, vacuum
from franka_sim.robot.fci.framing import Protocol
from franka_sim.robot.fci.records import record_dtype


class Layout(NamedTuple):
    """A datagram's fields, and the protocol versions that have it. `peek` unpacks those that the first pass needs."""

    dtype: np.dtype[np.void]
    versions: frozenset[int]
    peek: struct.Struct

    def span(self, name: str) -> tuple[int, int]:
        """A field's first byte, and the byte after its last."""
        return _span(self.dtype, name)

    def cut_by(self, holes: Iterable[tuple[int, int]]) -> set[str]:
        """The fields that lie at least partly in those spans of bytes."""
        spans = {name: self.span(name) for name in self.dtype.names or ()}
        return {name for low, high in holes for name, (start, end) in spans.items() if start < high and low < end}


class ToolKind(NamedTuple):
    """A gripper that libfranka drives. `name` follows the arm's role in the gripper's."""

    name: str
    protocol: Protocol
    state: np.dtype[np.void]


def _span(dtype: np.dtype[np.void], name: str) -> tuple[int, int]:
    assert dtype.fields
    return dtype.fields[name][1], dtype.fields[name][1] + dtype[name].itemsize


def _by_size(dtypes: dict[int, np.dtype[np.void]], peeked: str) -> dict[int, Layout]:
    layouts = {}
    for dtype in set(dtypes.values()):
        code, at = "<", 0
        for name in (name for name in peeked.split() if name in (dtype.names or ())):
            start, end = _span(dtype, name)
            letter = {"u1": "s" if dtype[name].shape else "B", "u8": "Q", "f4": "f", "f8": "d"}[
                dtype[name].base.str[1:]
            ]
            code += f"{start - at}x{(end - start) // dtype[name].base.itemsize}{letter}"
            at = end
        versions = frozenset(version for version, each in dtypes.items() if each == dtype)
        layouts[dtype.itemsize] = Layout(dtype, versions, struct.Struct(code))
    return layouts


STATES = _by_size(
    {version: record_dtype(robot.robot_state(version)) for version in robot.PROTOCOLS},
    "message_id q motion_generator_mode controller_mode errors reflex_reason robot_mode control_command_success_rate",
)
COMMANDS = _by_size(
    {version: record_dtype(robot.robot_command(version)) for version in robot.PROTOCOLS},
    "message_id motion_generation_finished torque_command_finished",
)
TOOLS = {
    gripper.PORT: ToolKind("hand", gripper.GRIPPER, record_dtype(gripper.GRIPPER_STATE)),
    vacuum.PORT: ToolKind("vacuum", vacuum.VACUUM, record_dtype(vacuum.VACUUM_STATE)),
}
TOOL_PORTS = {kind.state.itemsize: port for port, kind in TOOLS.items()}
"""By the size of its state."""
HEADERS = {
    port: struct.Struct("<" + "".join(field.subcon.fmtstr[-1] for field in protocol.header.subcons))
    for port, protocol in {robot.PORT: robot.ROBOT, **{port: kind.protocol for port, kind in TOOLS.items()}}.items()
}
"""The TCP header by port: the command, its id, and the message's size."""

"""The 2F-85's side of Modbus RTU. It sends no exception responses: what it does not take, it leaves unanswered.

The frames are declared here because Robotiq's clients pin conflicting releases of pymodbus, and may share our
environment.
"""

import logging
import re
import time
from collections.abc import Callable

from construct import (
    Byte,
    Checksum,
    ChecksumError,
    ConstructError,
    Container,
    GreedyBytes,
    Int16ub,
    Int16ul,
    Prefixed,
    RawCopy,
    Struct,
    Tell,
    this,
)
from crccheck.crc import Crc16Modbus

from franka_sim.robot.firmware.tool import Tool
from franka_sim.robot.tools.robotiq.firmware import BLOCK, Robotiq

log = logging.getLogger(__name__)

SLAVE = 9
COMMAND, STATUS = 1000, 2000  # the first register of each block
PAUSE = 0.05
"""Wall seconds of silence that end a frame. On the wire it is 1.75 ms, which a busy host cannot tell."""
_LONGEST = 256  # bytes of a frame
_MOST_WARNINGS = 5  # for one connection

_READ = ("read_at" / Int16ub, "read_count" / Int16ub)
_WRITE = ("write_at" / Int16ub, "write_count" / Int16ub, "values" / Prefixed(Byte, GreedyBytes))
_FIELDS = {3: _READ, 4: _READ, 6: ("write_at" / Int16ub, "values" / Byte[2]), 16: _WRITE, 23: (*_READ, *_WRITE)}
_REQUESTS = {
    function: Struct(
        "body" / RawCopy(Struct("slave" / Byte, "function" / Byte, *fields)),
        Checksum(Int16ul, Crc16Modbus.calc, this.body.data),
        "size" / Tell,
    )
    for function, fields in _FIELDS.items()
}
_START = re.compile(b"(?s)(?=.[%s])" % re.escape(bytes(_FIELDS)))


class _Ignored(Exception):
    """Says why a frame gets no answer."""


class Modbus:
    """One connection: finds the frames in its bytes, and answers each from the gripper's registers."""

    def __init__(self, gripper: Tool, note: Callable[[str], object], now: Callable[[], float] = time.monotonic) -> None:
        assert isinstance(gripper, Robotiq)
        self._gripper = gripper
        self._note = note
        self._now = now
        self._pending = b""
        self._heard_at = 0.0
        self._warned: set[str] = set()

    def feed(self, data: bytes, owner: str) -> bytes:
        if (now := self._now()) - self._heard_at > PAUSE:
            self._discard(len(self._pending))
        self._pending += data
        self._heard_at = now
        answers = b""
        while frame := self._next_frame():
            try:
                answer = self._answer(frame, owner)
                answers += answer + Int16ul.build(Crc16Modbus.calc(answer))
            except _Ignored as reason:
                self._warn(f"a frame is ignored, because {reason}")
        self._discard(len(self._pending) - _LONGEST)
        return answers

    def _next_frame(self) -> Container | None:
        """The first frame with a right checksum, wherever it starts: we cannot see the pause after a broken one."""
        for start in (match.start() for match in _START.finditer(self._pending)):
            try:
                frame = _REQUESTS[self._pending[start + 1]].parse(self._pending[start:])
            except ConstructError as error:
                if isinstance(error, ChecksumError) and not start:
                    self._warn("a frame is ignored, because its CRC is wrong; the low byte goes first")
            else:
                self._discard(start)
                self._pending = self._pending[frame.size :]
                return frame.body
        return None

    def _answer(self, frame: Container, owner: str) -> bytes:
        request = frame.value
        gripper = self._gripper
        if not gripper.powered:
            raise _Ignored("Desk has switched the power off")
        if request.slave != SLAVE:
            raise _Ignored(f"it is for slave {request.slave}, and the gripper is {SLAVE}")
        reads = "read_at" in request
        first = STATUS if request.get("read_at", 0) >= STATUS else COMMAND
        part = _bytes_of("reads", request.read_at, request.read_count, first) if reads else slice(0)
        if "write_at" in request:
            if len(request["values"]) != 2 * (count := request.get("write_count", 1)):
                raise _Ignored("its count of bytes is not twice its count of registers")
            self._write(_bytes_of("writes", request.write_at, count, COMMAND).start, bytes(request["values"]), owner)
        values = (gripper.status() if first == STATUS else gripper.command)[part]
        gripper.heard()
        return bytes(frame.data[:2] + bytes([len(values)]) + values if reads else frame.data[:6])

    def _write(self, at: int, values: bytes, owner: str) -> None:
        if owner:
            return self._warn(f"commands do not act while the arm is owned by {owner}")
        before = self._gripper.command
        self._gripper.write(at, values)
        if (now := self._gripper.command) != before:
            self._note(f"action 0x{now[0]:02X}, rPR {now[3]}, rSP {now[4]}, rFR {now[5]}")

    def _discard(self, count: int) -> None:
        if count > 0:
            functions = ", ".join(map(str, _FIELDS))
            self._warn(f"bytes are ignored that are no whole RTU frame with one of the functions {functions}")
            self._pending = self._pending[count:]

    def _warn(self, text: str) -> None:
        if text not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(text)
            log.warning("%s: %s", self._gripper.role, text)


def _bytes_of(verb: str, register: int, count: int, first: int) -> slice:
    """Where those registers lie in the block that starts at the register `first`."""
    if not first <= register < register + count <= first + BLOCK // 2:
        blocks = f"the command is {COMMAND} to {COMMAND + 7}, and the status {STATUS} to {STATUS + 7}"
        raise _Ignored(f"it {verb} {count} registers from {register}; {blocks}")
    return slice(2 * (register - first), 2 * (register + count - first))

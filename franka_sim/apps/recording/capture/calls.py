"""Reads a device's TCP exchanges as calls, in the protocol version that its handshake names or its traffic shows."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

from franka_sim.apps.recording.capture.layouts import COMMANDS, STATES, TOOLS
from franka_sim.apps.recording.capture.survey import Device
from franka_sim.apps.recording.capture.tcp import Exchange
from franka_sim.apps.recording.run import Call
from franka_sim.robot.fci.enums import Command, ConnectStatus, MoveStatus
from franka_sim.robot.fci.framing import Protocol
from franka_sim.robot.fci.gripper import GripperStatus
from franka_sim.robot.fci.robot import PROTOCOLS
from franka_sim.robot.fci.versions import LAST_PANDA

_NOT_POSSIBLE = "CommandNotPossibleRejected"
_SAFETY = "CommandRejectedDueToActivatedSafetyFunctions"  # from protocol 6 on
_ABORTED = ("EmergencyAborted", "ReflexAborted", "Aborted")
_SETTER_STATUSES = ("Success", _NOT_POSSIBLE, "InvalidArgumentRejected", _SAFETY)
_STATUSES: dict[int, tuple[str, ...]] = {
    Command.Connect: tuple(ConnectStatus.__members__),
    Command.Move: tuple(MoveStatus.__members__),
    Command.StopMove: ("Success", _NOT_POSSIBLE, _SAFETY, *_ABORTED),
    Command.AutomaticErrorRecovery: (
        *("Success", _NOT_POSSIBLE, _SAFETY, "ManualErrorRecoveryRequiredRejected"),
        *("ReflexAborted", "EmergencyAborted", "Aborted"),
    ),
    Command.LoadModelLibrary: ("Success", "Error"),
    Command.GetRobotModel: ("Success", _NOT_POSSIBLE, _SAFETY),
}


def versions_of(device: Device) -> list[int]:
    """The robot protocols that the traffic allows, the likeliest first. Of several clients, the last one counts."""
    assert device.stream
    possible = set(PROTOCOLS)
    named = [version for version, exchange in device.exchanges if exchange.command and version in PROTOCOLS]
    for _, exchange in device.exchanges:
        if not (named or exchange.command) and exchange.request and _succeeded(exchange):
            possible = {int.from_bytes(exchange.request.payload[:2], "little")} & set(PROTOCOLS) or possible
    if named:
        return [named[-1]]
    clues = [STATES[size].versions for size in device.states.sizes]
    clues += [COMMANDS[size].versions for size in device.stream.commands.sizes]
    for command, size in {(each.command, each.request.size) for _, each in device.exchanges if each.request}:
        clues.append(frozenset(each for each in PROTOCOLS if _command(PROTOCOLS[each], command, size) is not None))
    for clue in clues:
        possible = possible & clue or possible
    # Every Panda speaks its last protocol, while an FR3 is seldom left on its first.
    return sorted(possible, key=lambda version: (version != LAST_PANDA, -version))


def calls_of(device: Device, role: str, version: int) -> Iterator[Call]:
    """`version` is that of a robot's connections whose handshake is missing."""
    for own, exchange in device.exchanges:
        protocol = PROTOCOLS.get(own or version, PROTOCOLS[version]) if device.stream else TOOLS[device.port].protocol
        request = exchange.request
        if (command := _command(protocol, exchange.command, request.size if request else None)) is None:
            continue
        is_whole = request and len(request.payload) == request.size
        fields: Any = protocol.requests[command].parse(request.payload) if request and is_whole else None
        answers = [
            (tick, _status(protocol, command, each.payload)) for tick, each in exchange.responses if each.payload
        ]
        ended, status = next(((at, status) for at, status in answers if status != "MotionStarted"), (None, None))
        yield Call(exchange.tick, role, command, fields, ended, status)


def urdf_name(device: Device) -> str:
    """The robot's name in its answer to GetRobotModel, or "" without one."""
    answers = (response.payload for _, exchange in device.exchanges for _, response in exchange.responses)
    found = (re.search(rb'<robot\s[^>]*?\bname="([\w.-]+)"', answer) for answer in answers if len(answer) > 200)
    return next((each[1].decode() for each in found if each), "")


def _succeeded(exchange: Exchange) -> bool:
    return all(response.payload[:1] == b"\0" for _, response in exchange.responses)


def _command(protocol: Protocol, number: int, size: int | None) -> IntEnum | None:
    """The command of that number, if its request has that size."""
    commands: list[IntEnum] = list(protocol.requests)
    if number < len(commands) and size in (None, protocol.requests[commands[number]].sizeof()):
        return commands[number]
    return None


def _status(protocol: Protocol, command: IntEnum, payload: bytes) -> str:
    if isinstance(command, Command):
        names = _STATUSES.get(command, _SETTER_STATUSES)
        names = tuple(name for name in names if protocol.version > LAST_PANDA or "SafetyFunctions" not in name)
    else:
        names = tuple(GripperStatus.__members__) if command else _STATUSES[Command.Connect]
    return names[payload[0]] if payload[0] < len(names) else f"status {payload[0]}"

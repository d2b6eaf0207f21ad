"""A capture as an MCAP file, which reads as the same `Run`. docs/capture.md describes the format.

Each piece is one chunk. All else is in a metadata record, which the file has at both ends.
"""

import contextlib
import json
import os
import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import construct
import numpy as np
from mcap.writer import Writer

from franka_sim._util.errors import SetupError
from franka_sim.apps.recording.flight import container
from franka_sim.apps.recording.flight import format as form
from franka_sim.apps.recording.flight.container import Chunk, Container
from franka_sim.apps.recording.flight.writing.writer import messages_of, register
from franka_sim.apps.recording.run import NO_POSES, Call, Capture, Gap, Piece, Robot, Rows, Run, Wanted
from franka_sim.apps.recording.timeline import Timeline
from franka_sim.robot.fci.enums import Command
from franka_sim.robot.fci.gripper import GripperCommand
from franka_sim.robot.fci.vacuum import VacuumCommand

VERSION = 1
METADATA = "franka-rig-sim capture"
_ENUMS = {each.__name__: each for each in (Command, GripperCommand, VacuumCommand)}
_TYPES = {"states": "CapturedRobotState", "commands": "CapturedRobotCommand"}
_AGAIN = "convert the capture again"


def is_converted(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(128)
            return head.startswith(form.MAGIC) and METADATA.encode() in head
    return False


def write_converted(run: Run, out: BinaryIO) -> None:
    """Writes a capture's run, with one piece in memory at a time."""
    assert run.capture
    began = run.capture.began * 10**9
    topics = {form.EVENTS_TOPIC: ("std_msgs/msg/String", b"string data\n")}
    for topic, part, role, rows in _parts(run.read_piece(0)):
        kind = _TYPES.get(part) or f"Captured{role.split()[-1].title()}State"
        topics[topic] = f"{form.TYPES}/{kind}", form.definition(rows.values.dtype)
    text = json.dumps(_about(run, topics))
    metadata = {"version": str(VERSION), "about": text, "checksum": form.checksum(text)}
    writer = Writer(out, chunk_size=1 << 30)
    writer.start("ros2", METADATA)
    writer.add_metadata(METADATA, metadata)
    channels = register(writer, topics)
    events = np.searchsorted([at for at, _ in run.events], [-np.inf, *run.starts[1:], np.inf]).tolist()
    for index, piece in enumerate(run.pieces()):
        told = run.events[events[index] : events[index + 1]]
        messages = [(at, form.EVENTS_TOPIC, form.string_message(json.dumps(event))) for at, event in told]
        for topic, _, _, rows in _parts(piece):
            messages += messages_of(rows.ticks, topic, rows.values)
        for at, topic, data in sorted(messages, key=lambda message: message[0]):
            writer.add_message(channels[topic], began + at * form.TICK, data, began + at * form.TICK)
        writer.flush()
    writer.add_metadata(METADATA, metadata)
    writer.finish()


def read_converted(path: Path, wanted: Wanted) -> Run:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    file = Container(descriptor)
    weakref.finalize(file, os.close, descriptor)
    about = _read_about(path, file)
    began = about["began"] * 10**9
    dtypes = {number: form.dtype_of(text.encode()) for number, (_, _, text) in enumerate(about["channels"], 2)}

    def rows(chunk: Chunk | None) -> dict[int, Rows]:
        """By channel."""
        if (data := file.unpack(chunk) if chunk else b"") is None:
            raise SetupError(f"{path} has changed since it was opened")
        ticks, parts = defaultdict(list), defaultdict(list)
        for number, stamp, message in container.messages(data):
            if number in dtypes and wanted.first <= (at := (stamp - began) // form.TICK) <= wanted.last:
                ticks[number].append(at)
                parts[number].append(bytes(message[len(form.CDR) :]).ljust(dtypes[number].itemsize, b"\0"))
        return {
            number: Rows(np.array(ticks[number], np.int64), np.frombuffer(b"".join(parts[number]), dtype))
            for number, dtype in dtypes.items()
        }

    def read_piece(index: int) -> Piece:
        found: dict[str, dict[str, Rows]] = defaultdict(dict)
        for (part, role, _), each in zip(about["channels"], rows(chunks[index][1]).values(), strict=True):
            found[part][role] = each
        return Piece(found["states"], found["commands"], NO_POSES, found["tools"])

    jumps = [(at, time) for at, time in about["jumps"]]
    whole = Timeline(about["first"], about["last"], about["time_at_first"], jumps)
    first, last = max(whole.first, wanted.first), int(min(whole.last, wanted.last))
    if first > last:
        raise SetupError(f"{path} holds no ticks in that span")
    sound, damage = _sound_chunks(file, began, about["starts"])
    ends = [*about["starts"][1:], whole.last + 1]
    chunks: list[tuple[int, Chunk | None]]
    chunks = [(max(about["starts"][i], first), chunk) for i, chunk in sound.items() if ends[i] > first]
    chunks = [each for each in chunks if each[0] <= last] or [(first, None)]
    lost = [Gap(about["starts"][index] - 1, ends[index], True) for index in damage]
    gaps = [*(Gap(*gap) for gap in about["gaps"]), *lost]
    losses = about["losses"]
    if lost:
        where = f"{sum(gap.missing for gap in lost)} ms, the first after {whole.stamp(lost[0].before or 0)}"
        losses.append(f"it is damaged or cut short, and lacks the states and commands of {where}; {_AGAIN}")
    calls = [
        Call(tick, role, _ENUMS[enum][name], _as_parsed(fields), ended, status)
        for tick, role, enum, name, fields, ended, status in about["calls"]
        if tick <= wanted.last
    ]
    return Run(
        path=path,
        robots={role: Robot(**robot) for role, robot in about["robots"].items()},
        timeline=Timeline(first, last, round(whole.robot_time(first)), jumps),
        starts=np.array([start for start, _ in chunks], np.int64),
        read_piece=read_piece,
        has_events=True,
        events=[(at, event) for at, event in about["events"] if wanted.first <= at <= wanted.last],
        capture=Capture(about["began"], about["addresses"], calls),
        gaps=sorted(gap for gap in gaps if (gap.before or 0) < last and (gap.after or 0) > first),
        losses=losses,
    )


def _parts(piece: Piece) -> Iterator[tuple[str, str, str, Rows]]:
    """Each table of a piece, after its topic, its part of the piece and its role."""
    for part, name in (("states", "state"), ("commands", "command"), ("tools", "state")):
        for role, rows in getattr(piece, part).items():
            yield f"/{role.replace(' ', '/')}/{name}", part, role, rows


def _about(run: Run, topics: Mapping[str, tuple[str, bytes]]) -> dict[str, object]:
    assert run.capture
    timeline = run.timeline
    return {
        "began": run.capture.began,
        "addresses": run.capture.addresses,
        "robots": {role: robot._replace(limits=None)._asdict() for role, robot in run.robots.items()},
        "channels": [(part, role, topics[topic][1].decode()) for topic, part, role, _ in _parts(run.read_piece(0))],
        "first": run.first,
        "last": run.last,
        "time_at_first": round(timeline.robot_time(run.first)),
        "jumps": [(at, round(timeline.robot_time(at + 1)) - 1) for at in timeline.resets],
        "starts": run.starts.tolist(),
        "gaps": run.gaps,
        "losses": run.losses,
        "events": run.events,
        "calls": [
            (tick, role, type(command).__name__, command.name, _as_plain(fields), ended, status)
            for tick, role, command, fields, ended, status in run.capture.calls
        ],
    }


def _read_about(path: Path, file: Container) -> dict[str, Any]:
    for record in file.metadata:
        text, version = record.metadata.get("about", ""), record.metadata.get("version", "")
        if record.name == METADATA and record.metadata.get("checksum") == form.checksum(text) and version.isdecimal():
            if int(version) > VERSION:
                raise SetupError(f"{path} has version {version}, and this release reads {VERSION}; upgrade it")
            return dict(json.loads(text))
    raise SetupError(f"{path} is damaged or cut short where it describes the capture; {_AGAIN}")


def _sound_chunks(file: Container, began: int, starts: list[int]) -> tuple[dict[int, Chunk], list[int]]:
    """The chunks whose checksum holds, by their piece's number, and the numbers of the pieces that are lost."""
    sound = {}
    is_whole = file.has_index and not file.damaged
    for chunk in file.chunks:
        if (data := file.unpack(chunk)) is None:
            is_whole = False
        elif first := next(container.messages(data), None):
            sound[max(0, int(np.searchsorted(starts, (first[1] - began) // form.TICK, "right")) - 1)] = chunk
    return sound, [] if is_whole else [index for index in range(len(starts)) if index not in sound]


def _as_plain(value: object) -> object:
    """A request's fields without the parser's own keys."""
    if isinstance(value, dict):
        return {name: _as_plain(each) for name, each in value.items() if not name.startswith("_")}
    return value


def _as_parsed(value: object) -> object:
    if isinstance(value, dict):
        return construct.Container({name: _as_parsed(each) for name, each in value.items()})
    return construct.ListContainer(value) if isinstance(value, list) else value

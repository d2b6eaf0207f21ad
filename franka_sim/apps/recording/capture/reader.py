"""Reads a capture of FCI traffic as a `Run`, also one that begins late, is cut short, or lacks packets.

Opening it takes one pass, which keeps the events and spools the datagrams. A piece is a second of ticks.
"""

import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Event
from franka_sim.apps.recording.capture import losses
from franka_sim.apps.recording.capture.calls import calls_of, urdf_name, versions_of
from franka_sim.apps.recording.capture.container import CaptureFile
from franka_sim.apps.recording.capture.events import Seen, call_events, robot_events
from franka_sim.apps.recording.capture.layouts import COMMANDS, STATES, TOOLS, Layout
from franka_sim.apps.recording.capture.robots import is_base, model_of, roles_of
from franka_sim.apps.recording.capture.spool import PIECE, Track
from franka_sim.apps.recording.capture.survey import Device, Survey
from franka_sim.apps.recording.flight.format import COMMAND_MESSAGE, STATE_MESSAGE
from franka_sim.apps.recording.run import NO_POSES, Capture, Piece, RecordedEvent, Robot, Rows, Run, Wanted
from franka_sim.apps.recording.timeline import Timeline
from franka_sim.robot.fci.versions import LATEST

log = logging.getLogger(__name__)


def _with_times(dtype: np.dtype[np.void], *times: str) -> np.dtype[np.void]:
    fields = [(name, dtype[name]) for name in dtype.names or ()]
    return np.dtype([*fields, *((name, "f8") for name in times)], align=True)


STATE_ROW = _with_times(STATE_MESSAGE, "arrived", "answered")
"""A recording's state, with the time at which it was captured and that of its first answer, or NaN.

Both are in s since `Capture.began`.
"""
COMMAND_ROW = _with_times(COMMAND_MESSAGE, "arrived")


def read_capture(path: Path, wanted: Wanted) -> Run:
    survey = Survey(CaptureFile(path))
    if len(paths := survey.file.paths) > 1:
        log.warning("%s was rotated, and is read on up to %s", path, paths[-1].name)
    versions = {key: versions_of(device) if device.stream else [LATEST] for key, device in survey.devices.items()}
    found = [
        device
        for key, device in survey.devices.items()
        if device.states.sizes or any(call.fields is not None for call in calls_of(device, "", versions[key][0]))
    ]
    if not found:
        raise SetupError(f"{path} {losses.why_empty(survey)}")
    devices = roles_of(found)
    possible = {role: versions[device.host, device.port] for role, device in devices.items()}
    calls = {role: list(calls_of(device, role, possible[role][0])) for role, device in devices.items()}
    robots = {role: device for role, device in devices.items() if device.stream and device.states.sizes}
    tools = {role: device for role, device in devices.items() if not device.stream}

    seen: list[Seen] = []
    for role, device in devices.items():
        seen += robot_events(role, device.stream, calls[role]) if device.stream else ()
    seen += [event for each in calls.values() for event in call_events(each)]
    seen.sort(key=lambda event: (event.tick, event.kind == "motion_started"))  # a tick's requests follow its state
    whole = _timeline(devices, robots, seen, Wanted())
    timeline = _timeline(devices, robots, seen, wanted)
    if timeline.first > timeline.last:
        raise SetupError(f"{path} holds no ticks in that span")
    pieces = {piece for device in devices.values() for piece in device.states.pieces}
    pieces |= {piece for device in robots.values() if device.stream for piece in device.stream.commands.pieces}
    order = sorted(piece for piece in pieces if timeline.first // PIECE <= piece <= timeline.last // PIECE) or [0]
    gaps = {gap for device in robots.values() if device.stream for gap, _ in device.stream.gaps}
    said = [*losses.file_losses(survey, whole)]
    for role, device in devices.items():
        said += losses.device_losses(survey, role, device, calls[role], possible[role], whole)
    in_order = sorted((call for each in calls.values() for call in each), key=lambda call: call.tick)
    return Run(
        path=path,
        robots={role: _robot(device, possible[role][0]) for role, device in robots.items()},
        timeline=timeline,
        starts=np.maximum(np.array(order, np.int64) * PIECE, timeline.first),
        read_piece=lambda index: _piece(robots, tools, order[index], timeline),
        has_events=True,
        events=[(at, event) for at, event in _events(seen, whole) if wanted.first <= at <= wanted.last],
        capture=Capture(
            began=survey.file.began,
            addresses={role: device.address for role, device in devices.items()},
            calls=[call for call in in_order if call.command and call.tick <= wanted.last],
        ),
        gaps=sorted(gap for gap in gaps if (gap.before or 0) < timeline.last and (gap.after or 0) > timeline.first),
        losses=said,
    )


def _robot(device: Device, version: int) -> Robot:
    stream = device.stream
    assert stream
    states = _common(STATES, stream.states, stream.cut_states)
    states += ["lost_in_a_row"] * ("control_command_success_rate" in states) + ["connected", "arrived", "answered"]
    commands = [*_common(COMMANDS, stream.commands, stream.cut_commands), "arrived"]
    model = None if is_base(device) else model_of(urdf_name(device), version)
    return Robot(states, commands, model=model, protocol=version, is_base=model is None)


def _common(layouts: Mapping[int, Layout], track: Track, cut: set[str]) -> list[str]:
    """The fields that all of a track's datagrams have whole."""
    names = [layouts[size].dtype.names or () for size in sorted(track.sizes) or [max(layouts)]]
    return [name for name in names[0] if name not in cut and all(name in each for each in names)]


def _timeline(
    devices: Mapping[str, Device], robots: Mapping[str, Device], seen: Sequence[Seen], wanted: Wanted
) -> Timeline:
    """Robot time is that of the robot whose states begin first."""
    streams = [device.stream for device in robots.values() if device.stream]
    ticks = [tick for stream in streams for tick in (stream.first, stream.last)] + [event.tick for event in seen]
    ticks += [tick for each in devices.values() if each.first is not None for tick in (each.first, each.last)]
    first, last = max(min(ticks, default=0), wanted.first), int(min(max(ticks, default=0), wanted.last))
    offsets = min(streams, key=lambda stream: stream.first).offsets if streams else [(0, 0)]
    offset = next((offset for tick, offset in reversed(offsets) if tick <= first), offsets[0][1])
    return Timeline(first, last, first - offset, [(tick - 1, tick - 1 - offset) for tick, offset in offsets[1:]])


def _events(seen: Sequence[Seen], timeline: Timeline) -> list[RecordedEvent]:
    events: list[RecordedEvent] = []
    for number, (tick, kind, role, message, errors) in enumerate(seen, 1):
        time = timeline.robot_time(tick) / 1000
        event = Event(id=number, time=time, kind=kind, role=role, message=message, errors=[*errors], breach=None)
        events.append((tick, event))
    return events


def _piece(robots: Mapping[str, Device], tools: Mapping[str, Device], piece: int, timeline: Timeline) -> Piece:
    rows = functools.partial(_rows, piece=piece, timeline=timeline)
    states, commands, tool_states = {}, {}, {}
    for role, device in robots.items():
        stream = device.stream
        assert stream
        states[role] = rows(stream.states, STATE_ROW, {size: each.dtype for size, each in STATES.items()})
        commands[role] = rows(stream.commands, COMMAND_ROW, {size: each.dtype for size, each in COMMANDS.items()})
        ticks, values = states[role]
        values["connected"] = 1
        values["answered"] = np.nan
        for block in stream.answers.blocks(piece):
            _, at, own = np.intersect1d(ticks, block.ticks, return_indices=True)
            values["answered"][at] = block.times[own]
    for role, device in tools.items():
        wire = TOOLS[device.port].state
        tool_states[role] = rows(device.states, _with_times(wire, "arrived"), {wire.itemsize: wire})
    return Piece(states, commands, NO_POSES, tool_states)


def _rows(
    track: Track, dtype: np.dtype[np.void], wires: Mapping[int, np.dtype[np.void]], piece: int, timeline: Timeline
) -> Rows:
    blocks = list(track.blocks(piece))
    ticks: NDArray[np.int64] = np.concatenate([np.zeros(0, np.int64), *(block.ticks for block in blocks)])
    values = np.zeros(len(ticks), dtype)
    at = 0
    for block in blocks:
        part, wire = values[at : at + len(block.ticks)], np.frombuffer(block.data, wires[block.size])
        at += len(part)
        with np.errstate(invalid="ignore"):  # a damaged float32 may be a signalling NaN
            part.view(_within(dtype, wire.dtype))[:] = wire
        part["arrived"] = block.times
        if dtype is STATE_ROW:
            part["lost_in_a_row"] = block.counts
    span = slice(np.searchsorted(ticks, timeline.first), np.searchsorted(ticks, timeline.last, "right"))
    return Rows(ticks[span], values[span])


@functools.cache
def _within(row: np.dtype[np.void], wire: np.dtype[np.void]) -> np.dtype[np.void]:
    """A view of a row that has a datagram's fields, in its order and with its lengths. Protocol 4 has fewer errors."""
    assert row.fields and wire.names
    formats = [np.dtype((row[name].base, wire[name].shape)) for name in wire.names]
    offsets = [row.fields[name][1] for name in wire.names]
    return np.dtype({"names": wire.names, "formats": formats, "offsets": offsets, "itemsize": row.itemsize})

"""Says what a capture lacks, why, and how to capture it next time."""

from collections.abc import Iterator, Mapping, Sequence

from franka_sim.apps.recording.capture.layouts import COMMANDS, STATES, Layout
from franka_sim.apps.recording.capture.stream import MOST_KEPT, Cause, RobotStream
from franka_sim.apps.recording.capture.survey import MOST_DEVICES, Device, Survey
from franka_sim.apps.recording.run import Call
from franka_sim.apps.recording.timeline import Timeline
from franka_sim.robot.fci.enums import Command

_SNAP = "capture with -s 0"
_BY_HOST = "filter by `host ADDRESS`, because states use other ports than requests, and fragments have no port"
_CAUSES: dict[Cause, str] = {
    "capture": "the capture dropped them, as the client answered in time; give tcpdump a larger buffer with -B",
    "network": "the network lost them, as the robot counts their answers as lost",
    "no client": "no client was connected, and a robot sends states only to a client",
    "unknown": "only within a cyclic motion does it show whether the capture or the network lost them",
}


def why_empty(survey: Survey) -> str:
    """Why no FCI was found, as the end of a sentence about the file."""
    file, network = survey.file, survey.network
    if not network.packets:
        why = "it is cut short" if file.is_cut else "check interface and filter"
        return f"holds no packets: {f'it is damaged ({file.damage})' if file.damage else why}"
    if sum(network.unknown_links.values()) == network.packets:
        link = min(network.unknown_links)
        return f"has link type {link}, which cannot be read; capture on an Ethernet interface, or with -i any"
    if network.snap_length:
        return f"holds no FCI that can be read: its packets are cut to {network.snap_length} bytes; {_SNAP}"
    if network.first_fragments and not network.joined:
        return f"holds only the first fragment of each state; {_BY_HOST}"
    if file.damage or file.is_cut:
        return f"holds no FCI before the place where it is {f'damaged ({file.damage})' if file.damage else 'cut short'}"
    if survey.devices:
        device = next(iter(survey.devices.values()))
        return f"holds no FCI, only TCP for {device.address}:{device.port} without a request; is FCI active in Desk?"
    return (
        f"holds no FCI in its {network.packets:,} packets; "
        "capture on the interface that leads to the robot, while a program is connected to it"
    )


def file_losses(survey: Survey, timeline: Timeline) -> Iterator[str]:
    file, network = survey.file, survey.network
    if file.is_cut:
        why = "the capture was killed or is still running, its disk was full, or this is a partial copy"
        yield f"it was cut short at {timeline.stamp(timeline.last)}, and lacks whatever followed: {why}"
    if file.damage:
        yield f"it is damaged after {timeline.stamp(timeline.last)} ({file.damage}), and was read no further"
    if links := network.unknown_links:
        yield f"{links.total():,} of its packets were skipped, because link type {min(links)} cannot be read"
    if survey.has_more_devices:
        yield f"it has more than {MOST_DEVICES} devices, and the later ones were skipped; filter by `host ADDRESS`"


def device_losses(
    survey: Survey, role: str, device: Device, calls: Sequence[Call], versions: Sequence[int], timeline: Timeline
) -> Iterator[str]:
    snap = survey.network.snap_length
    stream = device.stream
    if not device.states.sizes and any(call.command or call.status == "Success" for call in calls):
        if stream and "message_id" in stream.cut_states:
            yield f"it lacks {role}'s states, because its packets are cut to {snap} bytes; {_SNAP}"
        elif stream:
            yield f"it has {role}'s requests, but none of its states; {_BY_HOST}"
    elif stream and stream.offsets:
        if device.lacks_start:
            *others, last = sorted(versions)
            guess = f", though it could be any of {', '.join(map(str, others))} and {last}" if others else ""
            yield (
                f"it lacks the start of {role}'s connection, and any setting made before "
                f"{timeline.stamp(stream.first)}; its packets fit protocol {versions[0]}{guess}"
            )
        yield from _stream_losses(role, stream, snap, timeline)
    since = stream.motions[0].end if stream and stream.motions and device.lacks_start else None
    asked = (call for call in calls if since is None or call.command is not Command.Move or call.tick > since + 100)
    unread = sorted({call.command.name for call in asked if call.fields is None and call.command})
    if unread and (device.clients or snap):
        yield f"it lacks the arguments of {role}'s {', '.join(unread)}" + (f"; {_SNAP}" if snap else "")
    elif device.holes and device.clients:
        yield f"it lacks parts of {role}'s TCP traffic, and so perhaps a request or a response"
    if device.is_overfull or (stream and stream.is_overfull):
        yield f"it has more than {MOST_KEPT:,} of {role}'s requests, motions or gaps, and the later ones were skipped"


def _stream_losses(role: str, stream: RobotStream, snap: int | None, timeline: Timeline) -> Iterator[str]:
    for kind, cut, layouts in (("states", stream.cut_states, STATES), ("commands", stream.cut_commands, COMMANDS)):
        if cut:
            yield f"its packets are cut to {snap} bytes, so {role}'s {kind} lack {_fields(cut, layouts)}; {_SNAP}"
    for cause, count in stream.missing.items():
        gaps = [gap for gap, each in stream.gaps if each == cause]
        where = f"in {len(gaps):,} gaps, the first " if len(gaps) > 1 else ""
        when = f", {where}after {timeline.stamp(gaps[0].before or 0)}" if gaps else ""
        yield f"it lacks {count:,} of {role}'s states{when}: {_CAUSES[cause]}"
    if stream.uncaptured:
        yield f"it lacks {stream.uncaptured:,} of {role}'s commands, which the robot took by its success rate"
    if stream.motions and not stream.commands.sizes:
        yield f"it has none of the commands of {role}'s motions; capture both directions, on the client's computer"
    if stream.unsound:
        yield f"{stream.unsound:,} of {role}'s states hold impossible values, and were skipped"
    if stream.motions and stream.motions[-1].end is None:
        yield f"it ends during a motion of {role}, and lacks how that ended"


def _fields(cut: set[str], layouts: Mapping[int, Layout]) -> str:
    order = list(dict.fromkeys(name for size in sorted(layouts) for name in layouts[size].dtype.names or ()))
    names = [name for name in order if name in cut]
    return ", ".join(names) if len(names) <= 6 else f"{len(names)} fields, from {names[0]} to {names[-1]}"

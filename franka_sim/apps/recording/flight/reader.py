"""Reads a flight recording as a `Run`, also one that is cut short or damaged.

Opening it notes where each of its chunks lies, and keeps the events. Each chunk is a piece of the run.
"""

import bisect
from collections import defaultdict
from pathlib import Path

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim.apps.recording.flight import format as form
from franka_sim.apps.recording.flight.container import Chunk
from franka_sim.apps.recording.flight.file import FlightFile
from franka_sim.apps.recording.flight.migration import migrate_base, migrate_events
from franka_sim.apps.recording.flight.survey import POSE_EVERY, Survey
from franka_sim.apps.recording.run import Piece, Robot, Rows, Run, Wanted, World
from franka_sim.apps.recording.timeline import Timeline


def read_flight(path: Path, wanted: Wanted) -> Run:
    file = FlightFile(path)
    survey = Survey(file, wanted.first, wanted.last)
    if not (survey.span and survey.has_poses):
        why = "; it is damaged there" if survey.gaps else "; it was cut short" * (file.ending == "cut")
        raise SetupError(f"{path} holds no ticks{' in that span' if wanted.first or wanted.last < np.inf else ''}{why}")
    timeline = _timeline(survey, *survey.span)
    about = file.about
    fields = {topic: dtype.names or () for topic, dtype in file.dtypes.items()}
    run = Run(
        path=path,
        robots={
            role: Robot(fields[f"/{role}/state"], fields[f"/{role}/command"], about["limits"][role])
            for role in about["shape"]["roles"]
        },
        timeline=timeline,
        starts=np.array(survey.starts, np.int64),
        read_piece=lambda index: _piece(file, survey.chunks[index], wanted),
        has_events=True,
        events=survey.events,
        world=World(about["rig"], about["joints"], about["task"]),
        gaps=survey.gaps,
        losses=survey.losses(timeline),
    )
    migrate_base(run, wanted)
    migrate_events(run, file.metadata)
    return run


def _piece(file: FlightFile, chunk: Chunk, wanted: Wanted) -> Piece:
    if (messages := file.messages(chunk)) is None:
        raise SetupError(f"{file.path} has changed since it was opened")
    found: dict[str, list[tuple[int, memoryview]]] = defaultdict(list)
    for topic, at, message in messages:
        if wanted.first <= at <= wanted.last and (topic != form.WORLD_TOPIC or at % POSE_EVERY == 0):
            found[topic].append((at, message))

    def rows(topic: str) -> Rows:
        ticks = np.array([at for at, _ in found[topic]], np.int64)
        return Rows(ticks, file.decode(topic, (message for _, message in found[topic])))

    roles = file.about["shape"]["roles"]
    states, commands = ({role: rows(f"/{role}/{kind}") for role in roles} for kind in ("state", "command"))
    return Piece(states, commands, rows(form.WORLD_TOPIC))


def _timeline(survey: Survey, first: int, last: int) -> Timeline:
    """An event's time is exact, where a scene's latency delays the state's. So states only bridge a gap."""
    resets = [(at, event) for at, event in survey.events if event["kind"] == "reset"]
    jumps = [(at, round(1000 * event["time"])) for at, event in resets]
    ids: list[float] = [event["id"] for at, event in resets if at >= first]
    earlier = [time + first - at for at, time in jumps if at < first]
    time = earlier[-1] if earlier else survey.times[first]
    for before, after, _ in survey.gaps:
        if before is None or after is None or before < first or after > last:
            continue
        passed = survey.times[after] - survey.times[before]
        if passed != after - before and not any(before <= at < after for at, _ in jumps):  # a reset's event is lost
            time_before = round(Timeline(first, last, time, jumps).robot_time(before))
            bisect.insort(jumps, (after - 1, time_before + passed - 1))
            told = [event["id"] for at, event in survey.events if at < after and event["kind"] != "dropped"]
            bisect.insort(ids, max(told, default=0) + 0.5)
    return Timeline(first, last, time, jumps, ids)

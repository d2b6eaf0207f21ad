"""Copies the end of a flight recording, which may still be growing, to a recording of its own."""

import json
from pathlib import Path
from typing import BinaryIO

from mcap.writer import Writer

from franka_sim.apps.recording.flight import format as form
from franka_sim.apps.recording.flight.file import FlightFile
from franka_sim.apps.recording.flight.writing.writer import register


def copy_from_event(source: Path, out: BinaryIO, event_id: int, not_before: int, ending: form.Ending) -> None:
    """Copies all from that event on, which came `not_before` ticks into the recording or later.

    Only the caller knows whether the source has all that the copy should, so it gives the `ending`.
    """
    file = FlightFile(source)
    writer = Writer(out)
    first = None  # the tick of that event
    writer.start("ros2", form.METADATA)
    channels = register(writer, file.definitions)
    for chunk in file.container.chunks:
        for topic, at, content in (file.tick(chunk.last) >= not_before and file.messages(chunk)) or ():
            stamp = file.began + at * form.TICK
            is_new = topic == form.EVENTS_TOPIC and json.loads(form.string_of(content)).get("id", 0) >= event_id
            if is_new and first is None:
                first = at
                writer.add_metadata(form.METADATA, form.metadata(file.about, stamp, ending=ending))
            if is_new or (first is not None and at > first):
                writer.add_message(channels[topic], stamp, bytes(content), stamp)
    writer.finish()

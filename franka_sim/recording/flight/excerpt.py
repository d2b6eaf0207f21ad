"""Copies the end of a flight recording, which may still be growing, to a recording of its own."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mcap import records
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import Writer

from franka_sim.recording.flight import format as form


def copy_from_event(source: Path, target: Path, event_id: int, not_before: int) -> None:
    """The copy begins with that event, which came `not_before` ticks into the recording or later."""
    with source.open("rb") as file, target.open("wb") as out:
        writer = Writer(out)
        writer.start("ros2", form.METADATA)
        metadata, schemas, channels, events, began = {}, {}, {}, 0, None
        for record in _records(file, not_before):
            if isinstance(record, records.Metadata):
                metadata = record.metadata
            elif isinstance(record, records.Schema):
                schemas[record.id] = writer.register_schema(record.name, record.encoding, record.data)
            elif isinstance(record, records.Channel):
                schema, events = schemas[record.schema_id], record.id if record.topic == form.EVENTS_TOPIC else events
                channels[record.id] = writer.register_channel(record.topic, "cdr", schema, record.metadata)
            elif isinstance(record, records.Message):
                is_new = (
                    record.channel_id == events and json.loads(form.string_of(record.data)).get("id", 0) >= event_id
                )
                if is_new and began is None:
                    began = record.log_time
                    about = json.dumps(json.loads(metadata["about"]) | {"began": began})
                    writer.add_metadata(form.METADATA, metadata | {"about": about})
                if is_new or (began is not None and record.log_time > began):
                    writer.add_message(channels[record.channel_id], record.log_time, record.data, record.publish_time)
        writer.finish()


def _records(file: BinaryIO, not_before: int) -> Iterator[records.McapRecord]:
    """The metadata, the first chunk, which has the definitions, and the chunks that reach that tick."""
    began, chunks = 0, 0
    with contextlib.suppress(Exception):  # the recorder may be writing the last chunk
        for record in StreamReader(file, emit_chunks=True).records:
            if isinstance(record, records.Metadata):
                began = json.loads(record.metadata["about"])["began"]
                yield record
            elif isinstance(record, records.Chunk):
                if not chunks or record.message_end_time >= began + not_before * form.TICK:
                    yield from breakup_chunk(record, validate_crc=True)
                chunks += 1

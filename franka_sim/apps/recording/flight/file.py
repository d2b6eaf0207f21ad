"""An open flight recording: its metadata, its topics, and the messages of each sound chunk."""

import contextlib
import json
import os
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

import numpy as np
from mcap import records
from numpy.typing import NDArray

from franka_sim._util.errors import SetupError
from franka_sim.apps.recording.flight import container
from franka_sim.apps.recording.flight import format as form
from franka_sim.apps.recording.flight.container import Chunk, Container
from franka_sim.apps.recording.flight.migration import earlier_definitions, migrate_metadata


class FlightFile:
    """An open recording, of which only the records' headers and the first chunk have been read.

    Its times are ticks since the server started.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a pipe would block until it has a writer
            weakref.finalize(self, os.close, descriptor)
            self.container = Container(descriptor)
        except OSError as error:
            raise SetupError(f"cannot read {path}: {error.strerror}") from None
        self.metadata = self._last_sound_metadata()
        if int(version := self.metadata["version"]) > form.VERSION:
            raise SetupError(f"{path} has version {version}, and this release reads {form.VERSION}; upgrade it")
        about = json.loads(self.metadata["about"])
        self.about: form.About = about
        self.began = int(about["began"])  # the wall time of tick 0, in ns
        # The record with the ending may be damaged. A recorder writes the index last, so a file with one is whole.
        self.ending = cast(form.Ending, self.metadata.get("ending", "whole" if self.container.has_index else "cut"))
        shape = self.about["shape"]
        self.definitions = form.topics(shape)  # those of this release, in case the file's are lost
        self._topics = dict(enumerate(self.definitions, 1))  # by channel
        has_definitions = self._read_definitions()
        for definitions in (self.definitions, earlier_definitions(shape)):
            self.definitions = definitions
            self.dtypes = form.dtypes(definitions, shape)
            if has_definitions or self._fits_dtypes():
                return
        raise SetupError(f"{path} is damaged where it defines its messages, so nothing can be read")

    def tick(self, stamp: int) -> int:
        return (stamp - self.began) // form.TICK

    def messages(self, chunk: Chunk) -> Iterator[tuple[str, int, memoryview]] | None:
        """Each message's topic, tick and content, or None if the chunk is damaged."""
        if (data := self.container.unpack(chunk)) is None:
            return None
        found = container.messages(data)
        return ((self._topics[key], self.tick(stamp), content) for key, stamp, content in found if key in self._topics)

    def decode(self, topic: str, contents: Iterable[memoryview]) -> NDArray[np.void]:
        """That topic's messages as records."""
        dtype = self.dtypes[topic]
        padding = bytes(dtype.itemsize - form.payload_size(dtype))
        return np.frombuffer(b"".join(part for each in contents for part in (each[len(form.CDR) :], padding)), dtype)

    def _fits_dtypes(self) -> bool:
        """Whether the messages of the first sound chunk have their types' sizes."""
        sound = next(filter(None, map(self.messages, self.container.chunks)), ())
        sizes = {topic: len(form.CDR) + form.payload_size(dtype) for topic, dtype in self.dtypes.items()}
        return all(len(content) == sizes.get(topic, len(content)) for topic, _, content in sound)

    def _last_sound_metadata(self) -> dict[str, str]:
        for record in reversed(self.container.metadata):
            with contextlib.suppress(KeyError, AttributeError, ValueError):  # a damaged record
                metadata = migrate_metadata(record.metadata)
                is_sound = metadata["checksum"] == form.checksum(metadata["about"]) and metadata["version"].isdecimal()
                if record.name == form.METADATA and is_sound:
                    return metadata
        if form.METADATA.encode() not in os.pread(self.container.descriptor, 128, 0) or not self.container.is_mcap:
            raise SetupError(f"{self.path} is not a recording from run-franka-sim-server --record")
        fault = "is damaged" if self.container.chunks else "was cut short"
        raise SetupError(f"{self.path} {fault} at its start, where it describes the rig, so nothing can be read")

    def _read_definitions(self) -> bool:
        """Takes the topics, with their types and definitions, from the first chunk. Returns whether it has them all."""
        data = self.container.unpack(self.container.chunks[0]) if self.container.chunks else None
        found = list(container.definitions(data or b""))
        schemas = {each.id: (each.name, each.data) for each in found if isinstance(each, records.Schema)}
        channels = [each for each in found if isinstance(each, records.Channel)]
        if is_whole := {each.topic for each in channels} >= self.definitions.keys():
            self.definitions = {each.topic: schemas[each.schema_id] for each in channels}
            self._topics = {each.id: each.topic for each in channels}
        return is_whole

"""Writes samples and events to a flight recording."""

import contextlib
import json
import os
import struct
from pathlib import Path

import numpy as np
from mcap.writer import Writer
from numpy.typing import NDArray

from franka_sim.apps.recording.flight import format as form
from franka_sim.apps.recording.flight.writing.batches import add_messages
from franka_sim.apps.recording.run import RecordedEvent
from franka_sim.robot.fci.robot import STATE

# DataEnd, and a Footer without a summary. The next flush writes over them.
_SEAL = struct.pack("<BQI", 0x0F, 4, 0) + struct.pack("<BQQQI", 0x02, 20, 0, 0, 0) + form.MAGIC


class _SealedFile:
    """A new file that is valid MCAP after every flush, so that a kill or a full disk leaves one that any reader opens.

    It raises FileExistsError if the path exists.
    """

    def __init__(self, path: Path) -> None:
        self._file = path.open("xb", buffering=0)
        self._pending = bytearray()
        self._end = 0  # of the flushed bytes, without the seal

    def write(self, data: bytes) -> int:
        self._pending += data
        return len(data)

    def tell(self) -> int:
        return self._end + len(self._pending)

    def flush(self, seal: bytes = _SEAL) -> None:
        descriptor = self._file.fileno()
        data = memoryview(bytes(self._pending) + seal)
        try:
            written = 0
            while written < len(data):
                written += os.pwrite(descriptor, data[written:], self._end + written)
        except OSError:
            with contextlib.suppress(OSError):  # back to the last seal, whose bytes are ours already
                os.ftruncate(descriptor, self._end + len(_SEAL))
                os.pwrite(descriptor, _SEAL, self._end)
            raise
        self._end = self.tell()
        self._pending.clear()

    def close(self) -> None:
        """Closes the file without a seal. Call it after the writer's own ending, which has the index."""
        with self._file:
            self.flush(b"")


class FlightWriter:
    """A new MCAP file, with a state and a command topic for each robot, one for the poses, and one for events."""

    def __init__(self, path: Path) -> None:
        self._file = _SealedFile(path)
        self._mcap = Writer(self._file)  # type: ignore[arg-type]
        self._mcap.start("ros2", form.METADATA)
        self._mcap.flush()

    def begin(self, about: form.About, began: int, continues: str = "") -> None:
        """Writes the metadata and the definitions.

        `began` is the wall time of tick 0, in ns. `continues` names the file of a recorder that has died.
        """
        shape = about["shape"]
        self._began = began
        self._metadata = form.metadata(about, began, **({"continues": continues} if continues else {}))
        self._mcap.add_metadata(form.METADATA, self._metadata)
        self._world = form.world_message(shape["positions"], shape["looks"])
        self._channels = register(self._mcap, form.topics(shape))
        self._commands = dict.fromkeys(shape["roles"], 0)  # how many each robot has taken
        self._mcap.flush()

    def add(self, samples: NDArray[np.void], events: list[RecordedEvent]) -> None:
        """Writes samples of the ring, and events. They are on disk when this returns."""
        elapsed = samples["elapsed"].astype(np.int64)
        ticked = samples["ticked"] == 1
        messages = [(at, form.EVENTS_TOPIC, form.string_message(json.dumps(event))) for at, event in events]
        for role, last in self._commands.items():
            robot = samples[role]
            fresh = np.diff(robot["commands"].astype(np.int64), prepend=last) != 0
            self._commands[role] = int(robot["commands"][-1]) if len(robot) else last
            commands = form.recast(robot["command"][fresh], form.COMMAND_MESSAGE)
            messages += messages_of(elapsed[fresh], f"/{role}/command", commands)
            states = np.zeros(len(robot), form.STATE_MESSAGE)
            for name in form.STATE_MESSAGE.names or ():
                states[name] = (robot["state"] if name in (STATE.names or ()) else robot)[name]
            messages += messages_of(elapsed[ticked], f"/{role}/state", states[ticked])
        messages += messages_of(elapsed, form.WORLD_TOPIC, form.recast(samples, self._world))
        messages.sort(key=lambda message: message[0])
        stamped = [(self._began + at * form.TICK, self._channels[topic], data) for at, topic, data in messages]
        add_messages(self._mcap, stamped)
        self._mcap.flush()

    def close(self, ending: form.Ending = "whole") -> None:
        """Repeats the metadata with the ending, ahead of the index, for which the disk may have no room."""
        self._mcap.add_metadata(form.METADATA, self._metadata | {"ending": ending})
        self._mcap.flush()
        self._mcap.finish()
        self._file.close()


def register(mcap: Writer, topics: dict[str, tuple[str, bytes]]) -> dict[str, int]:
    """Takes each topic's type and definition, and returns its channel's number."""
    schemas = {kind: mcap.register_schema(kind[0], "ros2msg", kind[1]) for kind in dict.fromkeys(topics.values())}
    qos = form.CHANNEL_METADATA
    return {topic: mcap.register_channel(topic, "cdr", schemas[kind], qos) for topic, kind in topics.items()}


def messages_of(elapsed: NDArray[np.int64], topic: str, records: NDArray[np.void]) -> list[tuple[int, str, bytes]]:
    """The tick, the topic and the message of each record."""
    size = form.payload_size(records.dtype)
    rows = np.frombuffer(records.tobytes(), np.uint8).reshape(-1, records.dtype.itemsize)[:, :size]
    return [(at, topic, form.CDR + row.tobytes()) for at, row in zip(elapsed.tolist(), rows, strict=True)]

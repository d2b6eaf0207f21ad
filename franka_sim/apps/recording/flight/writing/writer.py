"""Writes samples and events to a flight recording."""

import json
from pathlib import Path

import numpy as np
from mcap.writer import Writer
from numpy.lib import recfunctions
from numpy.typing import NDArray

from franka_sim.apps.recording.flight import format as form
from franka_sim.apps.recording.flight.about import About, Ending, metadata
from franka_sim.apps.recording.flight.writing.sealed_file import SealedFile
from franka_sim.apps.recording.run import RecordedEvent
from franka_sim.robot.fci.robot import STATE


class FlightWriter:
    """A new MCAP file, with a state and a command topic for each robot, one for the poses, and one for events."""

    def __init__(self, path: Path) -> None:
        self._file = SealedFile(path)
        self._mcap = Writer(self._file)  # type: ignore[arg-type]
        self._mcap.start("ros2", form.METADATA)
        self._mcap.flush()

    def begin(self, about: About, began: int, continues: str = "") -> None:
        """Writes the metadata and the definitions.

        `began` is the wall time of tick 0, in ns. `continues` names the file of a recorder that has died.
        """
        mcap, shape, self._began = self._mcap, about["shape"], began
        self._metadata = metadata(about, began, **({"continues": continues} if continues else {}))
        mcap.add_metadata(form.METADATA, self._metadata)
        self._world = form.world_message(shape["positions"], shape["looks"])
        self._channels = register(mcap, form.topics(shape))
        self._commands = dict.fromkeys(shape["roles"], 0)
        mcap.flush()

    def add(self, samples: NDArray[np.void], events: list[RecordedEvent]) -> None:
        """Takes samples of the ring. All of it is on disk when this returns."""
        elapsed, ticked = samples["elapsed"].astype(np.int64), samples["ticked"] == 1
        messages = [(at, form.EVENTS_TOPIC, form.string_message(json.dumps(event))) for at, event in events]
        for role, last in self._commands.items():
            robot = samples[role]
            fresh = np.diff(robot["commands"].astype(np.int64), prepend=last) != 0
            self._commands[role] = int(robot["commands"][-1]) if len(robot) else last
            messages += _messages(
                elapsed[fresh], f"/{role}/command", robot["command"][fresh].astype(form.COMMAND_MESSAGE)
            )
            states = np.zeros(len(robot), form.STATE_MESSAGE)
            for name in form.STATE_MESSAGE.names or ():
                states[name] = (robot["state"] if name in (STATE.names or ()) else robot)[name]
            messages += _messages(elapsed[ticked], f"/{role}/state", states[ticked])
        messages += _messages(elapsed, form.WORLD_TOPIC, recfunctions.require_fields(samples, self._world))
        messages.sort(key=lambda message: message[0])
        for at, topic, data in messages:
            stamp = self._began + at * form.TICK
            self._mcap.add_message(self._channels[topic], stamp, data, stamp)
        self._mcap.flush()

    def close(self, ending: Ending = "whole") -> None:
        """Repeats the metadata with the ending, ahead of the index, for which the disk may have no room."""
        self._mcap.add_metadata(form.METADATA, self._metadata | {"ending": ending})
        self._mcap.flush()
        self._mcap.finish()
        self._file.close()


def register(mcap: Writer, topics: dict[str, tuple[str, bytes]]) -> dict[str, int]:
    """Takes each topic's type and definition, and returns its channel's number."""
    schemas = {kind: mcap.register_schema(kind[0], "ros2msg", kind[1]) for kind in dict.fromkeys(topics.values())}
    return {
        topic: mcap.register_channel(topic, "cdr", schemas[kind], form.CHANNEL_METADATA)
        for topic, kind in topics.items()
    }


def _messages(elapsed: NDArray[np.int64], topic: str, records: NDArray[np.void]) -> list[tuple[int, str, bytes]]:
    data, step, size = records.tobytes(), records.dtype.itemsize, form.payload_size(records.dtype)
    return [
        (at, topic, form.CDR + data[index * step : index * step + size]) for index, at in enumerate(elapsed.tolist())
    ]

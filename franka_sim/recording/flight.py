"""Reads a flight recording, also one that a kill has cut short."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from mcap import records
from mcap.stream_reader import StreamReader

from franka_sim._errors import SetupError
from franka_sim.recording import flight_format as form
from franka_sim.viewing.trace import WINDOW, Reflex, Trace, between, trace_of

log = logging.getLogger(__name__)

_BATCH = 4096
_WORLD_EVERY = 10  # ticks; nobody watches more than 100 frames a second


class Flight:
    def __init__(self, path: Path, first: int = 0, last: int | None = None) -> None:
        """Keeps what lies between those elapsed ticks."""
        self.about: dict[str, Any] = {}
        self.events: list[tuple[int, Any]] = []
        self._dtypes: dict[str, np.dtype[Any]] = {}
        self._pending: dict[str, list[tuple[int, bytes]]] = defaultdict(list)
        self._parts: dict[str, list[Any]] = defaultdict(list)
        for topic, elapsed, data in self._messages(path):
            if last is not None and elapsed > last + _BATCH:
                break
            if elapsed < first or (last is not None and elapsed > last):
                continue
            if topic == form.EVENTS_TOPIC:
                self.events.append((elapsed, json.loads(form.string_of(data))))
            elif topic.endswith("/state") or (topic == form.WORLD_TOPIC and elapsed % _WORLD_EVERY == 0):
                self._pending[topic].append((elapsed, data))
                if len(self._pending[topic]) == _BATCH:
                    self._convert(topic)
        for topic in list(self._pending):
            self._convert(topic)
        roles = self.about["shape"]["roles"]
        if not all(self._parts[topic] for topic in (form.WORLD_TOPIC, *(f"/{role}/state" for role in roles))):
            raise SetupError(f"{path} holds no ticks{' in that span' if first or last else ''}")
        self.traces: dict[str, Trace] = {role: np.concatenate(self._parts[f"/{role}/state"]) for role in roles}
        self.world_times, self.worlds = map(np.concatenate, zip(*self._parts.pop(form.WORLD_TOPIC), strict=True))
        self._parts.clear()
        self.dropped = sum(event["count"] for _, event in self.events if event["kind"] == "dropped")
        self.reflexes = [
            Reflex(event, at, between(self.traces[event["role"]], at - WINDOW, at))
            for at, event in self.events
            if event["kind"] == "reflex"
        ]

    def _convert(self, topic: str) -> None:
        if pending := self._pending.pop(topic):
            dtype, elapsed = self._dtypes[topic], np.array([at for at, _ in pending])
            table = np.frombuffer(
                b"".join(data[len(form.CDR) :].ljust(dtype.itemsize, b"\0") for _, data in pending), dtype
            )
            self._parts[topic].append(
                (elapsed, table) if topic == form.WORLD_TOPIC else trace_of(elapsed, table, table)
            )

    def _messages(self, path: Path) -> Iterator[tuple[str, int, bytes]]:
        definitions: dict[int, bytes] = {}
        topics: dict[int, str] = {}
        try:
            with path.open("rb") as file:
                for record in StreamReader(file, validate_crcs=True).records:
                    if isinstance(record, records.Message) and self.about:
                        yield (
                            topics[record.channel_id],
                            (record.log_time - self.about["began"]) // 1_000_000,
                            record.data,
                        )
                    elif isinstance(record, records.Schema):
                        definitions[record.id] = record.data
                    elif isinstance(record, records.Channel) and self.about:
                        topics[record.id] = record.topic
                        if record.topic != form.EVENTS_TOPIC:
                            self._dtypes[record.topic] = form.dtype_of(definitions[record.schema_id])
                    elif isinstance(record, records.Metadata) and record.name == form.METADATA:
                        self.about = _about(path, record.metadata)
        except OSError as error:
            raise SetupError(f"cannot read {path}: {error.strerror}") from None
        except SetupError:
            raise
        except Exception as error:  # the container, its compression and its checksums each have their own
            if self.about:
                log.warning("%s ends in a damaged part (%r), which is left out", path, error)
        if not self.about:
            raise SetupError(f"{path} is not a recording from run-franka-sim-server --record")


def _about(path: Path, metadata: dict[str, str]) -> Any:
    if int(metadata["version"]) > form.VERSION:
        raise SetupError(f"{path} has version {metadata['version']}, and this release reads {form.VERSION}; upgrade it")
    return json.loads(metadata["about"])

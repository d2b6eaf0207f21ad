"""Reads what a server has spooled of one run, and makes a flight recording of it."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from franka_sim.api.answers import Event
from franka_sim.apps.recording.flight.format import TICK, About
from franka_sim.apps.recording.flight.writing.backlog import BATCH
from franka_sim.apps.recording.flight.writing.writer import FlightWriter
from franka_sim.server.ipc.ring import slot_dtype
from franka_sim.server.ipc.spool import MOST_BYTES


class Take(NamedTuple):
    """One run's samples and events. Their ticks count from the server's start, and the run's from `first`."""

    about: About
    samples: NDArray[np.void]
    events: list[tuple[int, Event]]
    first: int
    is_cut: bool
    """Whether the spool or its disk became full."""

    def recording(self, has_died: bool) -> bytes:
        """The content of an MCAP file."""
        samples = self.samples
        roles = self.about["shape"]["roles"]
        with tempfile.TemporaryDirectory(prefix="franka-sim-") as folder:
            writer = FlightWriter(path := Path(folder, "run.mcap"))
            writer.begin(self.about, time.time_ns() - (int(samples["elapsed"][-1]) - self.first) * TICK)
            told = 0
            for start in range(0, len(samples), BATCH):
                batch = np.array(samples[start : start + BATCH])
                last = batch["elapsed"][-1] if start + BATCH < len(samples) else np.inf
                events = [(at - self.first, event) for at, event in self.events[told:] if at <= last]
                told += len(events)
                batch["elapsed"] -= self.first
                for role in roles:  # so that the last run's last command does not seem new
                    batch[role]["commands"] -= samples[role]["commands"][0]
                writer.add(batch, [*events])
            writer.close("cut" if self.is_cut else "server_died" if has_died else "whole")
            return path.read_bytes()


class Tape:
    """The two files of one server's spool. They lose their names once it has them, so no kill leaves them behind."""

    def __init__(self) -> None:
        made = [tempfile.mkstemp(prefix="franka-sim-", suffix=".spool") for _ in range(2)]
        self._samples, self._lines = (os.fdopen(descriptor, "r+b", 0) for descriptor, _ in made)
        self.paths = [Path(name) for _, name in made]
        self._about: About | None = None
        self._opening: list[tuple[int, Event]] = []

    def rewind(self) -> None:
        """Forgets all that came before the last reset."""
        self._unlink()
        events = self._events()
        resets = [index for index, (_, event) in enumerate(events) if event["kind"] == "reset"]
        self._opening = events[resets[-1] :] if resets else []
        for file in (self._samples, self._lines):
            file.truncate(0)

    def take(self, hide: Callable[[str], str]) -> Take | None:
        """All since `rewind`, with `hide` applied to the events' texts. It is None if no tick has run."""
        events = [(at, event | {"message": hide(event["message"])}) for at, event in self._opening + self._events()]
        if not (self._about and self._opening):
            return None
        dtype = slot_dtype(**self._about["shape"])
        size = os.fstat(self._samples.fileno()).st_size
        if not (count := size // dtype.itemsize):
            return None
        samples = np.memmap(self._samples, dtype, "r", shape=count)
        first = min(events[0][0], int(samples["elapsed"][0]))
        is_cut = size >= MOST_BYTES or size % dtype.itemsize > 0 or events[-1][0] > int(samples["elapsed"][-1]) + 1
        return Take(self._about, samples, events, first, is_cut) if samples["ticked"].any() else None

    def close(self) -> None:
        self._unlink()
        self._samples.close()
        self._lines.close()

    def _events(self) -> list[tuple[int, Event]]:
        self._lines.seek(0)
        lines = [json.loads(line) for line in self._lines.read().split(b"\n")[:-1]]  # a last one may be cut
        if lines and not self._about:
            self._about = lines.pop(0)
        return [(at, event) for at, event in lines]

    def _unlink(self) -> None:
        while self.paths:
            self.paths.pop().unlink(missing_ok=True)

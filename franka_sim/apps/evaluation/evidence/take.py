"""What a server has spooled of one run, and the flight recording that is made of it."""

import os
import tempfile
import time
from pathlib import Path
from typing import BinaryIO, NamedTuple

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


def read_take(about: About, file: BinaryIO, events: list[tuple[int, Event]]) -> Take | None:
    """Maps the spool's file of samples. The events begin with a reset. It is None if no tick has run."""
    dtype = slot_dtype(**about["shape"])
    size = os.fstat(file.fileno()).st_size
    if not (count := size // dtype.itemsize):
        return None
    samples = np.memmap(file, dtype, "r", shape=count)
    first = min(events[0][0], int(samples["elapsed"][0]))
    is_cut = size >= MOST_BYTES or size % dtype.itemsize > 0 or events[-1][0] > int(samples["elapsed"][-1]) + 1
    return Take(about, samples, events, first, is_cut) if samples["ticked"].any() else None

"""Moves the feed into a flight recording, for as long as the server runs."""

import contextlib
import time
from pathlib import Path
from typing import Any

from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Recording
from franka_sim.ipc.channel import VIEW
from franka_sim.ipc.link import Link
from franka_sim.ipc.ring import SLOTS, Ring, slot_dtype
from franka_sim.recording.flight.writer import FlightWriter

_PERIOD, _BATCH = 0.2, 1000  # s, and samples


def record(link: Link) -> None:
    path = Path(link.setup["path"])
    try:
        writer = FlightWriter(path)
    except FileExistsError:
        raise SetupError(
            f"--record: {path} exists, and a recording is never overwritten; choose another name"
        ) from None
    except OSError as error:
        raise SetupError(f"--record: cannot write {path}: {error.strerror}") from None
    try:
        feed = link.ready({"recording": str(path)})["feed"]
    except ConnectionError:
        path.unlink()  # the server never started, and the empty file would stand in the way of the next try
        raise
    recorder = _Recorder(link, writer, Ring(link.setup["ring"], slot_dtype(**feed["shape"])), str(path))
    try:
        writer.begin({"rig": link.setup["rig"], **feed}, time.time_ns())
        recorder.run()
        writer.close()
    except OSError as error:
        recorder.status["error"] = problem = f"cannot write {path}: {error.strerror}"
        recorder.tell(f"the recording has stopped, and keeps its first {recorder.status['ticks']} ms: {problem}")
        while not link.closed.wait(1):
            recorder.take_events()


class _Recorder:
    def __init__(self, link: Link, writer: FlightWriter, ring: Ring, path: str) -> None:
        self._link, self._writer, self._ring = link, writer, ring
        self.status = Recording(path=path, ticks=0, dropped=0, error=None)
        self._next = self._last_event = self._elapsed = 0

    def run(self) -> None:
        self.tell()
        while True:
            last = self._link.closed.is_set()
            began, more = time.monotonic(), self._write_batch()
            if last and not more:
                return
            if not more:
                self._link.closed.wait(max(0.0, began + _PERIOD - time.monotonic()))

    def tell(self, warning: str = "") -> None:
        with contextlib.suppress(ConnectionError):
            self._link.call(VIEW, "recording", self.status)
            if warning:
                self._link.call(VIEW, "warn", warning)

    def take_events(self) -> list[tuple[int, Any]]:
        told = [self._link.events.get() for _ in range(self._link.events.qsize())]
        return [(message["elapsed"], message["event"]) for message in told]

    def _write_batch(self) -> bool:
        """Returns whether more is waiting."""
        events, count = self.take_events(), self._ring.count
        first = max(self._next, count - SLOTS + 1)
        end = min(count, first + _BATCH)
        samples = self._ring.read(first, end)
        dropped, self._next = end - self._next - len(samples), end
        if events:
            dropped += events[-1][1]["id"] - self._last_event - len(events)
            self._last_event = events[-1][1]["id"]
        warning = f"the recorder fell behind, and dropped {dropped} samples" if dropped else ""
        if dropped:
            events.append((self._elapsed, {"kind": "dropped", "role": None, "count": dropped, "message": warning}))
        self._writer.add(samples, events)
        self._elapsed = int(samples["elapsed"][-1]) if len(samples) else self._elapsed
        self.status["ticks"] += int(samples["ticked"].sum())
        self.status["dropped"] += dropped
        self.tell(warning)
        return end < count

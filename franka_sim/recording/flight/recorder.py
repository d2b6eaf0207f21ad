"""The flight recorder's process: it writes every tick to a file, for as long as the server runs."""

import contextlib
import itertools
import os
import time
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Recording
from franka_sim.ipc.caller import ServerCaller
from franka_sim.ipc.messages.startup import RecorderSetup, TimedEvent
from franka_sim.ipc.messages.view import ReportRecording, Warn
from franka_sim.ipc.ring import SLOTS, Ring, slot_dtype
from franka_sim.recording.flight.about import About, Dropped, RecordedEvent
from franka_sim.recording.flight.format import TICK
from franka_sim.recording.flight.writer import FlightWriter

_PERIOD, _BATCH = 0.2, 1000  # s, and samples
_SPARE = 300  # of the ring's oldest samples, which may be gone before they are read


def record(server: ServerCaller, setup: RecorderSetup) -> None:
    """Runs until the server stops. After a failed write, the file keeps what it has, and the server goes on."""
    path = Path(setup.path)
    if setup.resumes:
        names = (path.with_suffix(f".{part}{path.suffix}") for part in itertools.count(2))
        path = next(name for name in names if not os.path.lexists(name))
    try:
        writer = FlightWriter(path)
    except FileExistsError:
        raise SetupError(
            f"--record: {path} exists, and a recording is never overwritten; choose another name"
        ) from None
    except OSError as error:
        raise SetupError(f"--record: cannot write {path}: {error.strerror}") from None
    try:
        feed = server.ready({"recording": str(path)}).feed
    except ConnectionError:
        path.unlink()  # the server never started, and the empty file would stand in the way of the next try
        raise
    assert feed
    recorder = _Recorder(server, writer, Ring(setup.ring, slot_dtype(**feed["shape"])), str(path))
    try:
        elapsed = recorder.resume() if setup.resumes else 0
        writer.begin(About(rig=setup.rig, **feed), time.time_ns() - elapsed * TICK)
        recorder.run()
        writer.close()
    except OSError as error:
        recorder.status["error"] = problem = f"cannot write {path}: {error.strerror}"
        recorder.tell(f"the recording has stopped, and keeps its first {recorder.status['ticks']} ms: {problem}")
        while not server.closed.wait(1):
            recorder.take_events()


class _Recorder:
    """Copies the ring's samples and the journal's events to the writer, and counts those that it has missed."""

    def __init__(self, server: ServerCaller, writer: FlightWriter, ring: Ring, path: str) -> None:
        self._server, self._writer, self._ring = server, writer, ring
        self.status = Recording(path=path, ticks=0, dropped=0, error=None)
        self._next = self._last_event = self._elapsed = self._events_from = 0

    def resume(self) -> int:
        """Begins as far back as the ring reaches, to overlap with the last file. Returns the ticks so far."""
        count = self._ring.count
        ticks = self._ring.read(count - SLOTS + _SPARE, count)["elapsed"].tolist()
        self._next, self._events_from, self._last_event = count - len(ticks), ticks[0], -1
        return int(ticks[-1])

    def run(self) -> None:
        self.tell()
        while True:
            last = self._server.closed.is_set()
            began, more = time.monotonic(), self._write_batch()
            if last and not more:
                return
            if not more:
                self._server.closed.wait(max(0.0, began + _PERIOD - time.monotonic()))

    def tell(self, warning: str = "") -> None:
        with contextlib.suppress(ConnectionError):
            self._server.call(ReportRecording(self.status, self._next))
            if warning:
                self._server.call(Warn(warning))

    def take_events(self) -> list[TimedEvent]:
        told = (self._server.events.get() for _ in range(self._server.events.qsize()))
        return [each for each in told if each.elapsed >= self._events_from]

    def _write_batch(self) -> bool:
        """Returns whether more is waiting."""
        told, count = self.take_events(), self._ring.count
        first = max(self._next, count - SLOTS + 1)
        end = min(count, first + _BATCH)
        samples = self._ring.read(first, end)
        dropped, self._next = end - self._next - len(samples), end
        if told:
            before = told[0].event["id"] - 1 if self._last_event < 0 else self._last_event
            dropped += told[-1].event["id"] - before - len(told)
            self._last_event = told[-1].event["id"]
        events: list[RecordedEvent] = [(each.elapsed, each.event) for each in told]
        warning = f"the recorder fell behind, and dropped {dropped} samples" if dropped else ""
        if dropped:
            events.append((self._elapsed, Dropped(kind="dropped", role=None, count=dropped, message=warning)))
        self._writer.add(samples, events)
        self._elapsed = int(samples["elapsed"][-1]) if len(samples) else self._elapsed
        self.status["ticks"] += int(samples["ticked"].sum())
        self.status["dropped"] += dropped
        self.tell(warning)
        return end < count

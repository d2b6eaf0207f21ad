"""The flight recorder's process: it writes every tick to a file, for as long as the server runs."""

import bisect
import contextlib
import itertools
import os
import sys
import threading
import time
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim._util.files.volumes import check_lasting
from franka_sim.api.answers import Recording
from franka_sim.apps.recording.flight.format import TICK, About
from franka_sim.apps.recording.flight.writing.backlog import Backlog
from franka_sim.apps.recording.flight.writing.writer import FlightWriter
from franka_sim.apps.recording.run import Dropped, RecordedEvent
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.startup import RecorderSetup, TimedEvent
from franka_sim.server.ipc.messages.view import ReportRecording, Warn
from franka_sim.server.ipc.ring import SLOTS, Ring, slot_dtype

_PERIOD = 0.2  # s between flushes
_RESCUE_PERIOD = 0.05  # s
_SWITCH = 0.0002  # s for which encoding may keep the GIL from a rescue, which takes it several times for each batch
_SPARE = 300  # of the ring's oldest samples, which may be gone before they are read


def record(server: ServerCaller, setup: RecorderSetup) -> None:
    """Runs until the server stops. After a failed write, the file keeps what it has, and the server goes on."""
    path = earlier = Path(setup.path)
    check_lasting(path, "--record")
    if setup.resumes:
        names = (earlier.with_suffix(f".{part}{earlier.suffix}") for part in itertools.count(2))
        path = next(name for name in names if not os.path.lexists(name))
    try:
        writer = FlightWriter(path)
    except FileExistsError:
        fix = "choose another name"
        raise SetupError(f"--record: {path} exists, and a recording is never overwritten; {fix}") from None
    except OSError as error:
        raise SetupError(f"--record: cannot write {path}: {error.strerror}") from None
    try:
        feed = server.ready({"recording": str(path)}).feed
    except ConnectionError:
        path.unlink()  # the server never started, and the empty file would stand in the way of the next try
        raise
    assert feed
    sys.setswitchinterval(_SWITCH)
    ring = Ring(setup.ring, slot_dtype(**feed["shape"]))
    recorder = _Recorder(server, writer, ring, path, setup.resumes)
    try:
        began = time.time_ns() - recorder.ticks_before * TICK
        writer.begin(About(rig=setup.rig, **feed), began, earlier.name if setup.resumes else "")
        recorder.run()
        writer.close("whole" if ring.has_ended else "server_died")
    except OSError as error:
        recorder.status["error"] = problem = f"cannot write {path}: {error.strerror}"
        recorder.tell(f"the recording has stopped, and keeps its first {recorder.status['ticks']} ms: {problem}")
        while not server.closed.wait(1):
            recorder.take_events()


class _Recorder:
    """Copies the ring's samples and the journal's events to the writer, and counts those that it has missed."""

    def __init__(self, server: ServerCaller, writer: FlightWriter, ring: Ring, path: Path, resumes: bool) -> None:
        """A recorder that `resumes` begins as far back as the ring reaches, to overlap the last file."""
        self._server = server
        self._writer = writer
        count = ring.count
        self.status = Recording(path=str(path), ticks=0, dropped=0, error=None)
        ticks: list[int] = ring.read(count - SLOTS + _SPARE, count)["elapsed"].tolist() if resumes else []
        self._events_from, self.ticks_before = (ticks[0], ticks[-1]) if ticks else (0, 0)
        self._elapsed = self._events_from
        self._last_event: int | None = None if resumes else 0  # the id of the last event that was written
        self._backlog = Backlog(ring, count - len(ticks) if resumes else 0, path.parent)
        self._told: list[TimedEvent] = []

    def run(self) -> None:
        """Returns once the server has gone and all is written."""
        done = threading.Event()
        rescuer = threading.Thread(target=self._rescue, args=[done], daemon=True)
        rescuer.start()
        try:
            self.tell()
            while True:
                last = self._server.closed.is_set()
                began = time.monotonic()
                if not self._write_batch():
                    if last:
                        return
                    self._server.closed.wait(max(0.0, began + _PERIOD - time.monotonic()))
        finally:
            done.set()
            rescuer.join()
            self._backlog.clear()

    def tell(self, warning: str = "") -> None:
        with contextlib.suppress(ConnectionError):
            self._server.call(ReportRecording(self.status, self._backlog.taken))
            if warning:
                self._server.call(Warn(warning))

    def take_events(self) -> list[TimedEvent]:
        told = (self._server.events.get() for _ in range(self._server.events.qsize()))
        return [each for each in told if each.elapsed >= self._events_from]

    def _rescue(self, done: threading.Event) -> None:
        while not done.wait(_RESCUE_PERIOD):
            self._backlog.rescue()

    def _write_batch(self) -> bool:
        """Returns whether more is waiting. An event goes into the chunk of its tick, however far behind that is."""
        self._told += self.take_events()
        waiting = self._backlog.waiting
        samples, dropped = self._backlog.take()
        more = waiting > len(samples) + dropped
        reached = int(samples["elapsed"][-1]) if len(samples) else self._elapsed
        due = bisect.bisect_right(self._told, reached, key=lambda each: each.elapsed) if more else len(self._told)
        told, self._told = self._told[:due], self._told[due:]
        if told:
            before = told[0].event["id"] - 1 if self._last_event is None else self._last_event
            dropped += told[-1].event["id"] - before - len(told)
            self._last_event = told[-1].event["id"]
        events: list[RecordedEvent] = [(each.elapsed, each.event) for each in told]
        warning = f"the recorder fell behind, and dropped {dropped} samples" if dropped else ""
        if dropped:
            events.append((self._elapsed, Dropped(kind="dropped", role=None, count=dropped, message=warning)))
        self._writer.add(samples, events)
        self._elapsed = reached
        self.status["ticks"] += int(samples["ticked"].sum())
        self.status["dropped"] += dropped
        self.tell(warning)
        return more

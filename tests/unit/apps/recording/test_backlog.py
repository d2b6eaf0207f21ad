"""A recorder that is behind by more than the ring holds still gets every sample."""

import queue
import tempfile
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from support.process import wait_until

from franka_sim.apps.recording.flight.writing import backlog as module
from franka_sim.apps.recording.flight.writing.backlog import BATCH, Backlog
from franka_sim.apps.recording.flight.writing.recorder import _Recorder
from franka_sim.server.ipc.messages.startup import TimedEvent
from franka_sim.server.ipc.ring import SLOTS, Ring

SAMPLE = np.dtype([("elapsed", "u4"), ("ticked", "u4")])


@pytest.fixture
def ring(monkeypatch):
    """There is room for 2 batches in memory, and 5.5 on disk."""
    monkeypatch.setattr(module, "IN_MEMORY", 2 * BATCH * SAMPLE.itemsize)
    monkeypatch.setattr(module, "ON_DISK", 11 * BATCH * SAMPLE.itemsize // 2)
    with tempfile.TemporaryFile() as file:
        return Ring(file.fileno(), SAMPLE, writer=True)


def run(ring, backlog, batches):
    for _ in range(batches):
        for number in range(ring.count, ring.count + BATCH):
            ring.write(memoryview(number.to_bytes(8, "little")))
        backlog.rescue()


def take(backlog, most=999):
    taken = [backlog.take() for _ in range(most) if backlog.waiting]
    return [number for samples, _ in taken for number in samples["elapsed"].tolist()], sum(lost for _, lost in taken)


def test_all_samples_come_in_order_through_memory_and_a_spool_that_wraps(ring, tmp_path):
    backlog, numbers = Backlog(ring, 0, tmp_path), []
    run(ring, backlog, 7)
    for _ in range(12):
        numbers += take(backlog, 2)[0]
        run(ring, backlog, 2)
    assert not list(tmp_path.iterdir())
    assert numbers + take(backlog)[0] == list(range(31 * BATCH))


@pytest.mark.parametrize(("folder", "copied"), [(".", 7 * BATCH), ("gone", 2 * BATCH)])
def test_what_has_no_room_is_counted(ring, tmp_path, folder, copied):
    backlog = Backlog(ring, 0, tmp_path / folder)
    run(ring, backlog, 20)
    kept = [*range(copied), *range(20 * BATCH - SLOTS + 1, 20 * BATCH)]
    assert take(backlog) == (kept, 20 * BATCH - len(kept))


def test_a_stalled_writer_loses_nothing_and_an_event_stays_with_its_tick(ring, tmp_path):
    server = SimpleNamespace(events=queue.SimpleQueue(), closed=threading.Event(), call=lambda _: None)
    batches = []

    def add(samples, events):
        batches.append((samples["elapsed"].tolist(), [at for at, _ in events]))
        for _ in range(0 if server.closed.is_set() else 7):
            run(ring, SimpleNamespace(rescue=lambda: None), 1)
            wait_until(lambda: recorder._backlog._copied == ring.count)
        if not server.closed.is_set():
            server.events.put(TimedEvent(4500, {"id": 1}))
            server.closed.set()

    recorder = _Recorder(server, SimpleNamespace(add=add), ring, tmp_path / "run.mcap", False)
    recorder.run()
    assert [tick for ticks, _ in batches for tick in ticks] == list(range(7 * BATCH))
    assert [(ticks[0], events) for ticks, events in batches if events] == [(4000, [4500])]

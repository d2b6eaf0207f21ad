"""Flight recordings of a rig in memory, as `--record` writes them, with no server."""

import contextlib
import tempfile

import numpy as np

from franka_sim.apps.recording.flight.writing.writer import FlightWriter
from franka_sim.robot.fci.framing import Request
from franka_sim.robot.fci.robot import ROBOT
from franka_sim.server.realtime.feed import Feed
from franka_sim.world.scene.export import export_rig


@contextlib.contextmanager
def recording(rig, path, dropped=()):
    """Records each `rig.tick()` in the block, but for the `dropped` ticks."""
    writer, events, read = FlightWriter(path), [], 0

    def flush():
        nonlocal read
        samples = feed.ring.read(read, feed.ring.count)
        writer.add(samples[~np.isin(samples["elapsed"], dropped)], events)
        read = feed.ring.count
        events.clear()

    def tick():
        type(rig).tick(rig)
        feed.publish()
        if feed.ring.count - read >= 200:
            flush()

    with tempfile.TemporaryFile() as memory:
        feed = Feed(rig, memory.fileno())
        writer.begin({**feed.describe(), "rig": export_rig(rig.config)}, 10**18)
        rig.journal.follow(lambda event: events.append((rig.elapsed, event)))
        rig.tick = tick
        for _ in range(20):
            tick()
        yield
        for _ in range(30):
            tick()
        flush()
        writer.close()


def call(client, command, **fields):
    """A `LocalClient`'s setter, with the event that the server's endpoint adds for it."""
    layout = ROBOT.requests[command]
    client.rig.journal.add("command", client.robot.role, str(Request(command, 0, layout.parse(layout.build(fields)))))
    assert client.call(command, **fields) == 0

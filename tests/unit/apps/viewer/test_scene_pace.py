"""The 3D view's messages wait for a page that has fallen behind."""

import asyncio
from types import SimpleNamespace

import msgspec

from franka_sim.apps.viewer.pace import PacedConnection


def test_sending_waits_for_a_page_that_acknowledges_and_for_no_other():
    async def sent_after(incoming):
        sent = []
        messages = asyncio.Queue()

        async def send(batch):
            sent.append(batch)

        async def produce():
            await asyncio.sleep(0)
            for _ in range(50):
                await connection.send(b"batch")

        connection = PacedConnection(SimpleNamespace(send=send, recv=messages.get))
        for message in (*incoming, b"for viser"):
            messages.put_nowait(message)
        producing = asyncio.create_task(produce())
        assert await connection.recv() == b"for viser"
        for _ in range(10):
            await asyncio.sleep(0)
        producing.cancel()
        return len(sent)

    seen = msgspec.msgpack.encode("seen")
    assert [asyncio.run(sent_after([seen] * count)) for count in (0, 1, 5)] == [50, 4, 8]

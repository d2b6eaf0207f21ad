"""A stream waits for its reader, although the socket's buffers would take many frames."""

import asyncio
import socket
import sys
from types import SimpleNamespace

import pytest

from franka_sim.server.ipc.peers import unread_by_peer
from franka_sim.server.services.stream_pace import StreamPace

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a peer's queue")


@pytest.mark.parametrize("size", [100, 5_000_000])
def test_the_next_frame_is_due_only_once_the_last_is_read_and_never_after_the_reader_has_left(size):
    async def run(ours, theirs):
        loop, (_, writer) = asyncio.get_running_loop(), await asyncio.open_connection(sock=ours)
        pace, left = StreamPace(writer.transport, 0.001), size
        writer.write(bytes(size) + b"\r\n")
        waiting = asyncio.create_task(pace.wait())
        assert not (await asyncio.wait([waiting], timeout=0.05))[0]
        theirs.setblocking(False)
        while left:
            left -= len(await loop.sock_recv(theirs, left))
        await asyncio.wait_for(waiting, 10)
        writer.write(bytes(size))
        theirs.close()
        with pytest.raises(ConnectionError):
            await asyncio.wait_for(until_it_fails(pace), 10)
        writer.close()

    async def until_it_fails(pace):
        while True:
            await pace.wait()

    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as theirs:
        asyncio.run(run(listener.accept()[0], theirs))


def test_a_peer_that_cannot_be_seen_holds_nothing_up():
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        for theirs in (listener.getsockname(), ("127.0.0.1", 1)):
            ends = {"getsockname": lambda: ("127.0.0.1", 2), "getpeername": lambda theirs=theirs: theirs}
            assert unread_by_peer(SimpleNamespace(family=socket.AF_INET, type=socket.SOCK_STREAM, **ends)) is None


@pytest.mark.parametrize("has_sock_diag", [True, False])
def test_a_udp_peer_s_queue_is_seen(has_sock_diag, monkeypatch):
    if not has_sock_diag:
        monkeypatch.setattr("franka_sim.server.ipc.peers._SOCK_DIAG_BY_FAMILY", 999)
    with socket.socket(type=socket.SOCK_DGRAM) as ours, socket.socket(type=socket.SOCK_DGRAM) as theirs:
        theirs.bind(("127.0.0.1", 0))
        ours.connect(theirs.getsockname())
        assert unread_by_peer(ours) == 0
        ours.send(b"state")
        theirs.recv(16, socket.MSG_PEEK)
        assert unread_by_peer(ours) > 0
        theirs.recv(16)
        assert unread_by_peer(ours) == 0

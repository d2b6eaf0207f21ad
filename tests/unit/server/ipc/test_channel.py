"""Framing, and the two callers over a real socket pair."""

import asyncio
import socket
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.calls import unpack

from franka_sim._util.channel import Channel, Unpacker, pack
from franka_sim.api.errors import BadValue, Refused
from franka_sim.server.ipc.async_caller import AsyncCaller
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.dispatcher import Reply
from franka_sim.server.ipc.messages.startup import Ready, Started, TimedEvent
from franka_sim.server.ipc.messages.view import Warn


@given(st.lists(st.text()), st.integers(1, 40))
def test_frames_arrive_whole_and_in_order_however_the_stream_is_cut(texts, size):
    stream, unpacker = b"".join(pack(Warn(text)) for text in texts), Unpacker()
    for start in range(0, len(stream), size):
        unpacker.feed(stream[start : start + size])
    assert [frame.text for frame in unpacker.frames] == texts


def test_numpy_s_floats_cross_as_plain_ones():
    packed = pack({"q": [np.float64(0.1)]})
    assert b"numpy" not in packed and unpack(packed) == {"q": [0.1]}


@pytest.mark.parametrize("error", [Refused(409, "Busy", "try again", "name"), BadValue("too heavy")])
def test_an_error_crosses_whole(error):
    copy = unpack(pack(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_a_blocking_caller_gets_replies_refusals_events_and_the_end():
    ours, theirs = socket.socketpair()
    started, event, seen = Started(None, [], None, "wrist"), TimedEvent(7, {"kind": "reset"}), []

    def serve():
        with theirs:
            channel = Channel(theirs)
            seen.append(channel.receive())
            channel.send(started)
            for value in ("first", Refused(409, "Busy", "try again")):
                call = channel.receive()
                channel.send(event)
                channel.send(Reply(call.id, value))

    threading.Thread(target=serve).start()
    with ours:
        caller = ServerCaller(Channel(ours))
        assert (caller.ready({"viewer": "here"}), seen) == (started, [Ready({"viewer": "here"})])
        assert (caller.call(Warn("")), caller.events.get_nowait()) == ("first", event)
        with pytest.raises(Refused, match="try again"):
            caller.call(Warn(""))
        with pytest.raises(ConnectionError):
            caller.call(Warn(""))
        assert caller.closed.wait(10)


def test_an_asyncio_caller_matches_replies_in_any_order_and_fails_the_rest_at_the_end():
    async def run():
        caller, peer = [await AsyncCaller.on(end) for end in socket.socketpair()]
        listening, peer_listening = asyncio.create_task(caller.listen()), peer.listen()
        calls = [asyncio.create_task(caller.call(Warn(text))) for text in ("a", "b", "cancelled", "unanswered")]
        received = [await peer.receive() for _ in calls]
        calls[2].cancel()
        for call in reversed(received[:3]):
            peer.send(Reply(call.id, call.message.text))
        peer._writer.close()
        await asyncio.gather(listening, peer_listening)
        with pytest.raises(ConnectionError):
            await caller.call(Warn("late"))
        return await asyncio.gather(*calls, return_exceptions=True)

    first, second, cancelled, unanswered = asyncio.run(run())
    assert (first, second, type(cancelled), type(unanswered)) == ("a", "b", asyncio.CancelledError, ConnectionError)

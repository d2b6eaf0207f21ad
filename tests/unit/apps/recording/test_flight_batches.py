"""A batch of messages makes the same MCAP file as the library does from one at a time."""

import io
import random

import pytest
from mcap.writer import Writer

from franka_sim.apps.recording.flight.writing.batches import add_messages


def one_by_one(writer, messages):
    for stamp, channel, data in messages:
        writer.add_message(channel, stamp, data, stamp)


def written(add, chunk_size):
    dice = random.Random(0)
    writer = Writer(file := io.BytesIO(), chunk_size=chunk_size)
    writer.start()
    channels = [writer.register_channel(topic, "cdr", 0) for topic in "abc"]
    for count in (300, 0, 1, 2, 50, 300):
        stamps = sorted(dice.randrange(10**18, 10**18 + 200) for _ in range(count))
        add(writer, [(stamp, dice.choice(channels), dice.randbytes(dice.randrange(40))) for stamp in stamps])
        if count == 2:
            writer.flush()
    writer.finish()
    return file.getvalue()


@pytest.mark.parametrize("chunk_size", [1, 500, 1 << 20])
def test_the_bytes_are_the_librarys(chunk_size):
    assert written(add_messages, chunk_size) == written(one_by_one, chunk_size)

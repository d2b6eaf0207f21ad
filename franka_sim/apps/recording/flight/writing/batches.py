"""Adds many messages to an MCAP file at once, and gives the same bytes as the library's own `add_message`.

That takes 7 us a message, as long as all the rest of a recording. The library has no call for a batch, so this module
uses the internals of the release that pyproject.toml pins.
"""

import struct
from collections.abc import Sequence
from typing import Any

from mcap.opcode import Opcode
from mcap.writer import Writer

_HEAD = struct.Struct("<BQHIQQ")  # the opcode, the length of the rest, the channel, a sequence number and two times
_AFTER_LENGTH = _HEAD.size - 9


def add_messages(writer: Writer, messages: Sequence[tuple[int, int, bytes]]) -> None:
    """Takes each message's time in ns, channel and content, in the order of their times."""
    inside: Any = writer
    chunk, statistics, most = inside._Writer__chunk_builder, inside._Writer__statistics, inside._Writer__chunk_size
    records, indices, counts = chunk.record_writer, chunk.message_indices, statistics.channel_message_counts
    opcode = int(Opcode.MESSAGE)
    ends = (0, len(messages) - 1)
    offset = 0
    for number, (stamp, channel, data) in enumerate(messages):
        end = offset + _HEAD.size + len(data)
        if number in ends or end > most or channel not in indices:  # the library keeps the ranges of time, and chunks
            writer.add_message(channel, stamp, data, stamp)
            offset = chunk.count
            continue
        records.write(_HEAD.pack(opcode, _AFTER_LENGTH + len(data), channel, 0, stamp, stamp) + data)
        indices[channel].records.append((stamp, offset))
        offset = end
        counts[channel] += 1
        chunk.num_messages += 1
        statistics.message_count += 1

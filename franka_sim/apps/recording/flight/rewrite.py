"""Copies a flight recording of any release to one that ROS plays: with today's message types, and with an index."""

from collections import defaultdict
from typing import BinaryIO

import numpy as np
from mcap.writer import Writer

from franka_sim.apps.recording.flight import format as form
from franka_sim.apps.recording.flight.file import FlightFile
from franka_sim.apps.recording.flight.writing.writer import messages_of, register
from franka_sim.apps.recording.run import Run


def rewrite(run: Run, out: BinaryIO) -> None:
    """Copies every sound chunk of the run's file. Values and stamps stay, and so do the names of the positions."""
    file = FlightFile(run.path)
    topics = form.topics(file.about["shape"])
    dtypes = form.dtypes(topics, file.about["shape"])
    metadata = file.metadata | {"version": str(form.VERSION), "ending": file.ending}
    if any(gap.is_damaged for gap in run.gaps):
        metadata["was_damaged"] = "true"
    writer = Writer(out)
    writer.start("ros2", form.METADATA)
    writer.add_metadata(form.METADATA, metadata)
    channels = register(writer, topics)
    for chunk in file.container.chunks:
        messages = []
        ticks, contents = defaultdict(list), defaultdict(list)
        for topic, at, content in file.messages(chunk) or ():
            if topic == form.EVENTS_TOPIC:
                messages.append((at, topic, bytes(content)))
            else:
                ticks[topic].append(at)
                contents[topic].append(content)
        for topic in contents:
            records = form.recast(file.decode(topic, contents[topic]), dtypes[topic])
            messages += messages_of(np.array(ticks[topic]), topic, records)
        for at, topic, data in sorted(messages, key=lambda message: message[0]):
            stamp = file.began + at * form.TICK
            writer.add_message(channels[topic], stamp, data, stamp)
        writer.flush()
    writer.add_metadata(form.METADATA, metadata)
    writer.finish()

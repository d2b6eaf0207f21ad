"""The JSON in a flight recording: its metadata, and its events."""

import json
import zlib
from typing import Literal, TypeAlias, TypedDict

from franka_sim.api.answers import Event
from franka_sim.apps.recording.flight.format import VERSION
from franka_sim.server.ipc.messages.startup import FeedLayout

Ending: TypeAlias = Literal["whole", "server_died", "cut"]
"""The server was stopped as asked; it was killed or has crashed; or the recorder did not get to the end."""


class About(FeedLayout):
    """The layout of the samples, and the rig as `scene.export` gives it. The file adds `began`, the wall time in ns."""

    rig: dict[str, object]


def metadata(about: About, began: int, **more: str) -> dict[str, str]:
    """The metadata record's content. It carries a checksum, because MCAP gives one only to chunks."""
    text = json.dumps({**about, "began": began})
    return {"version": str(VERSION), "about": text, "checksum": checksum(text), **more}


def checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


class Dropped(TypedDict):
    """The recorder's own event, which counts the samples and events that it was too slow for."""

    kind: Literal["dropped"]
    role: None
    count: int
    message: str


RecordedEvent: TypeAlias = tuple[int, Event | Dropped]
"""An event, behind the ticks from the server's start to it."""

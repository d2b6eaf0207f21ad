"""The JSON in a flight recording: its metadata, and its events."""

from typing import Literal, TypeAlias, TypedDict

from franka_sim.api.answers import Event
from franka_sim.ipc.messages.startup import FeedLayout


class About(FeedLayout):
    """The layout of the samples, and the rig as `scene.export` gives it. The file adds `began`, the wall time in ns."""

    rig: dict[str, object]


class Dropped(TypedDict):
    """The recorder's own event, which counts the samples and events that it was too slow for."""

    kind: Literal["dropped"]
    role: None
    count: int
    message: str


RecordedEvent: TypeAlias = tuple[int, Event | Dropped]
"""An event, behind the ticks from the server's start to it."""

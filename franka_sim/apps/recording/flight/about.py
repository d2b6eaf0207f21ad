"""A flight recording's metadata, which describes its rig and says how it ended."""

import json
import zlib
from typing import Literal, TypeAlias

from franka_sim.apps.recording.flight.format import VERSION
from franka_sim.server.ipc.messages.startup import FeedLayout

Ending: TypeAlias = Literal["whole", "server_died", "cut"]
"""How a recording ended: the server stopped as asked; it was killed or crashed; or the recorder did not finish."""


class About(FeedLayout):
    """The layout of the samples, and the rig as `scene.export` gives it. The file adds `began`, the wall time in ns."""

    rig: dict[str, object]


def metadata(about: About, began: int, **more: str) -> dict[str, str]:
    """The metadata record's content. It carries a checksum, because MCAP gives one only to chunks."""
    text = json.dumps({**about, "began": began})
    return {"version": str(VERSION), "about": text, "checksum": checksum(text), **more}


def checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"

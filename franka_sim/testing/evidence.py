"""Keeps a failed test's part of its server's flight recording, and a plot of it."""

import re
import time
import zlib
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.client import SimClient
from franka_sim.recording.flight.excerpt import copy_from_event
from franka_sim.recording.flight.reader import Flight

_PATIENCE = 20.0  # s for the recorder to catch up
_LONGEST_NAME = 120


def keep(api: SimClient, folder: Path, test: str, first_event: int, not_before: int) -> list[str]:
    """Returns lines for the report. The test began with that event, `not_before` ticks into the recording or later."""
    last_event, health = api.events(2**52)["last_id"], api.health()
    if not health["recording"]:
        return ["recording: none, because the recorder has not reported"]
    name = re.sub(r"[^\w.-]+", "_", test).strip("_.")
    path = folder / f"{name[-_LONGEST_NAME:]}-{zlib.crc32(test.encode()):08x}.mcap"  # cleaning can make two names alike
    lines = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        deadline, flight = time.monotonic() + _PATIENCE, None
        while not (flight and _reaches(flight, last_event, health["time"])) and time.monotonic() < deadline:
            time.sleep(0.25)
            copy_from_event(Path(health["recording"]["path"]), path, first_event, not_before)
            try:
                flight = Flight(path)
            except SetupError:
                if health["time"] == api.events(first_event - 1)["events"][0]["time"]:
                    path.unlink()
                    return ["recording: none, because no robot time has passed in this test"]
        lines.append(f"recording: {path}")
        require("plot", "the plot of a failed test")
        from franka_sim.recording.flight.plot import draw

        draw(flight or Flight(path), test, path.with_suffix(".png"))
        return [*lines, f"plot: {path.with_suffix('.png')}"]
    except (OSError, SetupError) as error:
        return [*lines, f"--franka-keep: {error}"]


def _reaches(flight: Flight, event_id: int, seconds: float) -> bool:
    """Whether it holds that event and, in the robot time that follows it, that instant."""
    told = [(at, event) for at, event in flight.events if event["kind"] != "dropped" and event["id"] >= event_id]
    return bool(told) and told[0][1]["time"] + (flight.last - told[0][0] + 0.5) / 1000 >= seconds

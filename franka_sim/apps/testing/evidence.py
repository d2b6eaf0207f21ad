"""Keeps a failed test's part of its server's flight recording, and a plot of it."""

import contextlib
import re
import time
import zlib
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim._util.files.outputs import Output, Picture
from franka_sim._util.files.volumes import check_lasting
from franka_sim.apps.recording.flight.excerpt import copy_from_event
from franka_sim.apps.recording.flight.file import FlightFile
from franka_sim.apps.recording.flight.format import Ending
from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.recording.run import Run
from franka_sim.client import SimClient

_PATIENCE = 20.0  # s for the recorder to catch up
_LONGEST_NAME = 120


def keep(api: SimClient, folder: Path, test: str, first_event: int, not_before: int) -> list[str]:
    """Saves both files, and returns lines for the report. `first_event` came at tick `not_before` or later."""
    last_event = api.events(2**52)["last_id"]
    health = api.health()
    if not health["recording"]:
        return ["recording: none, because the recorder has not reported"]
    name = re.sub(r"[^\w.-]+", "_", test).strip("_.")
    path = folder / f"{name[-_LONGEST_NAME:]}-{zlib.crc32(test.encode()):08x}.mcap"  # cleaning can make two names alike
    output = Output(path, "--franka-keep", _is_recording)
    source = Path(health["recording"]["path"])

    def copy(ending: Ending) -> Run | None:
        with output.open() as out:
            copy_from_event(source, out, first_event, not_before, ending)
        with contextlib.suppress(SetupError):
            return open_run(path, warn=False)
        path.unlink()
        return None

    lines = []
    try:
        check_lasting(folder, "--franka-keep")
        folder.mkdir(parents=True, exist_ok=True)
        deadline = time.monotonic() + (0 if health["recording"]["error"] else _PATIENCE)
        while True:
            time.sleep(0.25)
            if (run := copy("whole")) and _reaches(run, last_event, health["time"]):
                break
            if not run and health["time"] == api.events(first_event - 1)["events"][0]["time"]:
                return ["recording: none, because no robot time has passed in this test"]
            if time.monotonic() > deadline:
                run = copy("cut")
                break
        if not run:
            return [f"recording: none, because {health['recording']['error'] or 'the recorder is too far behind'}"]
        lines += [f"recording: {path}", *(f"    {loss}" for loss in run.losses)]
        require("plot", "the plot of a failed test")
        from franka_sim.apps.recording.plot import draw

        draw(run, test, picture := Picture(path.with_suffix(".png"), "--franka-keep", "recording"))
        return [*lines, f"plot: {picture.path}"]
    except (OSError, SetupError) as error:
        return [*lines, f"--franka-keep: {str(error).removeprefix('--franka-keep: ')}"]


def _is_recording(path: Path) -> bool:
    with contextlib.suppress(SetupError):
        return bool(FlightFile(path))
    return False


def _reaches(run: Run, event_id: int, seconds: float) -> bool:
    """Whether it holds that event and, in the robot time that follows it, that instant."""
    told = [(at, event) for at, event in run.events if event["kind"] != "dropped" and event["id"] >= event_id]
    return bool(told) and told[0][1]["time"] + (run.last - told[0][0] + 0.5) / 1000 >= seconds

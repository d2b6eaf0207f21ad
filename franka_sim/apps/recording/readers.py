"""Opens a recorded run with the reader of its file's format."""

import contextlib
import logging
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.apps.recording.capture.magic import is_capture
from franka_sim.apps.recording.converted import is_converted, read_converted
from franka_sim.apps.recording.flight.format import MAGIC
from franka_sim.apps.recording.flight.reader import read_flight
from franka_sim.apps.recording.logs.reader import read_log
from franka_sim.apps.recording.run import Run, Wanted
from franka_sim.world.scene.config import RigConfig

log = logging.getLogger(__name__)


def open_run(path: Path, wanted: Wanted = Wanted(), warn: bool = True, scene: RigConfig | None = None) -> Run:  # noqa: B008
    """Logs each of the run's `losses` as a warning, unless the caller shows them itself.

    A capture holds no scene. Its poses and its base's limits are those of `scene`, or of the rig that it suggests.
    """
    if is_converted(path):
        run = read_converted(path, wanted)
    elif is_capture(path):
        require("capture", "reading a capture")
        from franka_sim.apps.recording.capture.reader import read_capture

        run = read_capture(path, wanted)
    elif is_recording(path) or (wanted.poses and not path.is_file()):
        run = read_flight(path, wanted)
    elif wanted.poses:
        lack = "a CSV log lacks the scene and its poses"
        raise SetupError(f"{path} is not a recording from run-franka-sim-server --record, and {lack}")
    else:
        run = read_log(path, wanted)
    if run.capture:
        from franka_sim.apps.recording import posing  # it loads the robots' descriptions

        posing.add_limits(run, scene)
        if wanted.poses:
            posing.add_poses(run, scene)
    elif scene:
        raise SetupError(f"--scene is for captures, and {path} is none; leave it out")
    for loss in run.losses if warn else ():
        log.warning("warning: %s: %s", path, loss)
    return run


def is_recording(path: Path) -> bool:
    """Whether its name or its first bytes say that it is MCAP. A pipe is not looked into, which would consume it."""
    with contextlib.suppress(OSError):
        if path.is_file() and path.suffix.lower() != ".mcap":
            with path.open("rb") as file:
                return file.read(len(MAGIC)) == MAGIC
    return path.suffix.lower() == ".mcap"

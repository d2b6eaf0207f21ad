"""Where shipped data and cached files live."""

import atexit
import functools
import logging
import os
import shutil
import tempfile
from pathlib import Path

PACKAGE = Path(__file__).parent
# A wheel carries the scenes inside the package; a checkout keeps them beside it.
SCENES = PACKAGE / "scenes" if (PACKAGE / "scenes").is_dir() else PACKAGE.parent / "scenes"


@functools.cache
def cache_dir() -> Path:
    """The folder for everything that can be rebuilt: kernels, converted meshes, certificates."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "franka-rig-sim"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        logging.getLogger(__name__).warning(
            "cannot write to %s (%s), so every start compiles anew; point XDG_CACHE_HOME at a writable folder",
            folder,
            error.strerror,
        )
        folder = Path(tempfile.mkdtemp(prefix="franka-rig-sim-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder

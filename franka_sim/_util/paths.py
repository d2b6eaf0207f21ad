"""Where the shipped scenes are, and where a path in a user's file leads."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# A wheel carries the scenes inside the package; a checkout keeps them beside it.
SCENES = PACKAGE / "scenes" if (PACKAGE / "scenes").is_dir() else PACKAGE.parent / "scenes"


def in_folder(folder: Path, written: str) -> Path:
    """A path as a scene file gives it: from that folder, with `~`, and with either kind of slash."""
    return (folder / os.path.expanduser(written.replace("\\", "/"))).absolute()

"""Where the package and its shipped data live."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# A wheel carries the scenes inside the package; a checkout keeps them beside it.
SCENES = PACKAGE / "scenes" if (PACKAGE / "scenes").is_dir() else PACKAGE.parent / "scenes"

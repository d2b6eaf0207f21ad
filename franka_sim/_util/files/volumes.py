"""Keeps results out of a container's own files, which are deleted with the container."""

import os
import re
from pathlib import Path

from franka_sim._util.errors import SetupError

VARIABLE = "FRANKA_SIM_REQUIRE_VOLUME"
"""Our image sets it to 1. Other containers, such as a CI job's, are not judged: their own steps collect the results."""
_FIX = 'give docker run --user "$(id -u):$(id -g)" --volume "$PWD:/workspace", and a relative path'
_ANONYMOUS = re.compile(r"/[0-9a-f]{64}/_data$")  # where Docker and Podman keep a volume that has no name


def requires_volume() -> bool:
    return os.environ.get(VARIABLE) == "1"


def check_lasting(path: Path, flag: str) -> None:
    """In our image, raises SetupError unless this file or folder, which need not exist, outlasts the container."""
    if not requires_volume() or path.is_char_device() or path.is_fifo():
        return
    real = Path(os.path.realpath(path))
    if place := fleeting_place(real, os.fsdecode(Path("/proc/self/mountinfo").read_bytes())):
        raise SetupError(f"{flag}: {real} is {place}, and would be deleted with the container; {_FIX}")
    nearest = next(each for each in (real, *real.parents) if os.path.exists(each))
    if not os.access(nearest, os.W_OK):
        raise SetupError(f"{flag}: user {os.getuid()} cannot write to {nearest} in the container; {_FIX}")


def fleeting_place(path: Path, mountinfo: str) -> str:
    """Where an absolute path lies, in words, or "" if that is a folder of the host or a named volume.

    `mountinfo` is the text of /proc/self/mountinfo, in which a later mount hides the earlier ones below its point.
    """
    place = "on no volume"
    for line in mountinfo.split("\n")[:-1]:
        fields = [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field) for field in line.split(" ")]
        root, point = fields[3:5]
        kind = fields[fields.index("-") + 1]
        if point != "/" and path.is_relative_to(point):
            if kind in ("tmpfs", "ramfs") and root == "/":  # any other root is a folder of the host's
                place = "in the container's memory"
            else:
                place = "on a volume without a name" if _ANONYMOUS.search(root) else ""
    return place

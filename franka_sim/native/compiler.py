"""Builds shared objects with the system's C compiler, and keeps them in the cache."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from franka_sim._errors import SetupError
from franka_sim._paths import cache_dir

NATIVE = (platform.system(), {"AMD64": "x86_64", "arm64": "aarch64"}.get(platform.machine(), platform.machine()))
# For another system and machine: the cross compiler, and the Debian package that has it.
_CROSS = {
    ("Linux", "x86_64"): ("x86_64-linux-gnu-gcc", "gcc-x86-64-linux-gnu"),
    ("Linux", "i686"): ("i686-linux-gnu-gcc", "gcc-i686-linux-gnu"),
    ("Linux", "arm"): ("arm-linux-gnueabihf-gcc", "gcc-arm-linux-gnueabihf"),
    ("Linux", "aarch64"): ("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu"),
    ("Windows", "x86_64"): ("x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64"),
    ("Windows", "i686"): ("i686-w64-mingw32-gcc", "gcc-mingw-w64-i686"),
}


def shared_object(source: str, target: tuple[str, str] = NATIVE, libraries: tuple[str, ...] = ("-lm",)) -> Path:
    """Blocks while the compiler runs. Raises SetupError if there is none for the target."""
    path = cache_dir() / "native" / f"{hashlib.sha256(f'{target}{source}'.encode()).hexdigest()[:24]}.so"
    if path.is_file():
        return path
    if target != NATIVE and target not in _CROSS:
        raise SetupError(f"we know no compiler for {' on '.join(target)}")
    command, package = (os.environ.get("CC") or "cc", "gcc libc6-dev") if target == NATIVE else _CROSS[target]
    words = shlex.split(command)
    if not shutil.which(words[0]):
        raise SetupError(f"the C compiler `{command}` is missing; on Debian and Ubuntu: sudo apt install {package}")
    path.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        flags = ["-std=gnu99", "-O2", "-shared", "-fPIC", "-x", "c", "-", "-o", str(draft), *libraries]
        done = subprocess.run([*words, *flags], input=source, text=True, capture_output=True)
        if done.returncode:
            raise SetupError(
                f"`{command}` failed; on Debian and Ubuntu it needs {package}. It said: {done.stderr[-500:]}"
            )
        draft.replace(path)
    return path

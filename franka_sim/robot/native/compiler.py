"""Builds shared objects with the system's C compiler, and keeps them in the cache."""

import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from franka_sim._util.cache import cached_folder, digest
from franka_sim._util.errors import SetupError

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
_FILE = "library.so"


def shared_object(source: str, target: tuple[str, str] = NATIVE, libraries: tuple[str, ...] = ("-lm",)) -> Path:
    """The path of the C source as a shared object for a (system, machine).

    Blocks while the compiler runs. Raises SetupError if there is none for the target.
    """
    name = f"library-{digest(repr((target, libraries)).encode(), source.encode())}"
    return cached_folder(name, lambda: {_FILE: _compile(source, target, libraries)}) / _FILE


def _compile(source: str, target: tuple[str, str], libraries: tuple[str, ...]) -> bytes:
    if target != NATIVE and target not in _CROSS:
        raise SetupError(f"we know no compiler for {' on '.join(target)}")
    command, package = (os.environ.get("CC") or "cc", "gcc libc6-dev") if target == NATIVE else _CROSS[target]
    words = shlex.split(command)
    if not shutil.which(words[0]):
        raise SetupError(f"the C compiler `{command}` is missing; on Debian and Ubuntu: sudo apt install {package}")
    try:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / _FILE
            flags = ["-std=gnu99", "-O2", "-shared", "-fPIC", "-x", "c", "-", "-o", str(output), *libraries]
            done = subprocess.run([*words, *flags], input=source, text=True, capture_output=True)
            if done.returncode:
                raise SetupError(
                    f"`{command}` failed; on Debian and Ubuntu it needs {package}. It said: {done.stderr[-500:]}"
                )
            return output.read_bytes()
    except OSError as error:
        raise SetupError(f"cannot run `{command}`, which needs a temporary folder (TMPDIR): {error}") from None

"""Runs a command in a network namespace that has only loopback, for software that looks for peers."""

import fcntl
import os
import socket
import struct
import subprocess
import sys

import pytest

_UNSHARE = ["unshare", "--net", *([] if os.getuid() == 0 else ["--map-root-user"])]
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def isolated(*command):
    try:
        subprocess.run([*_UNSHARE, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this user cannot make a network namespace")
    return [*_UNSHARE, sys.executable, __file__, *map(str, command)]


if __name__ == "__main__":
    fcntl.ioctl(socket.socket(), _SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", _IFF_UP))
    os.execvp(sys.argv[1], sys.argv[1:])

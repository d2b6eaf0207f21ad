"""Our own child processes: how one is started and stopped, and how it ends with its parent.

Parent and child share a socket pair, whose descriptor is the child's first argument. The child ends when the pair
closes, so it cannot outlive its parent, even one that is killed.
"""

import contextlib
import ctypes
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from franka_sim._util.channel import Channel

_PR_SET_PDEATHSIG = 1


class Child(subprocess.Popen[bytes]):
    """A process that runs one of our modules as its main program. `channel` is the parent's end of the socket pair."""

    def __init__(self, module: str, *arguments: str, inherited: Iterable[int] = (), **options: Any) -> None:
        """The child also gets the file descriptors in `inherited`. `options` are those of `subprocess.Popen`."""
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        with theirs:
            super().__init__(
                [sys.executable, "-P", "-m", module, str(theirs.fileno()), *arguments],
                pass_fds=[theirs.fileno(), *inherited],
                stdin=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the parent, which may still have work for the child
                **options,
            )

    def stop(self, grace: float = 0.0) -> None:
        """Gives the child `grace` seconds to end, kills it if it has not, and closes the channel."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(grace)
        self.kill()
        self.wait()
        self.channel.socket.close()


@contextlib.contextmanager
def parent() -> Iterator[Channel]:
    """In a child: its channel to the parent. The block ends quietly when a use of the channel finds it closed."""
    if sys.platform == "linux":  # a stopped child would never see the channel close, and would keep its ports
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGCONT))
    with contextlib.suppress(ConnectionError):
        yield Channel(socket.socket(fileno=int(sys.argv[1])))


def when_closed(channel: Channel, end: Callable[[], object]) -> None:
    """For a child that never reads its channel: a thread calls `end` once the parent has closed it, or has died."""

    def watch() -> None:
        with contextlib.suppress(ConnectionError):
            channel.receive()
        end()

    threading.Thread(target=watch, daemon=True).start()

"""Binding with helpful errors, and waiting on sockets with sub-millisecond timeouts."""

import contextlib
import ctypes
import errno
import select
import socket
from collections.abc import Callable, Iterator
from typing import Protocol

from franka_sim._util.errors import SetupError

_MOST_BATCHES = 8  # of ready sockets in one poll, so that a flood cannot hold up a tick


@contextlib.contextmanager
def _explained(host: str, port: int, what: str, port_flag: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = {
            errno.EADDRINUSE: f"Another server has it (see `ss -ltnp sport = :{port}`); stop it or use another address",
            errno.EADDRNOTAVAIL: (
                "This machine lacks that address. Linux has all of 127.0.0.0/8 once `lo` is up; on macOS run "
                f"`sudo ifconfig lo0 alias {host} up`; or choose another address"
            ),
            errno.EACCES: (
                f"This user may not bind port {port}. Either pass `{port_flag} 8443` and give clients {host}:8443, "
                f"or allow it with `sudo sysctl net.ipv4.ip_unprivileged_port_start={port}`"
            ),
        }.get(error.errno or 0, "Give an IPv4 address of this machine")
        raise SetupError(f"cannot serve {what} on {host}:{port}: {error.strerror}. {fix}.") from None


class Port:
    """A bound TCP port. It refuses connections until `listen`, so a mistake shows before the slow start-up."""

    def __init__(self, host: str, port: int, what: str, port_flag: str = "--port") -> None:
        self._about = (host, port, what, port_flag)
        self.rebind()
        self.host: str = self.socket.getsockname()[0]
        self.number = port
        self.address = f"{host}:{port}"

    def rebind(self) -> None:
        """Takes the address with a new socket, as is needed after closing the last one."""
        self.socket = socket.socket()
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.setblocking(False)
        with _explained(*self._about):
            self.socket.bind(self._about[:2])

    def listen(self) -> socket.socket:
        with _explained(*self._about):
            self.socket.listen(socket.SOMAXCONN)
        return self.socket


def receive(stream: socket.socket) -> bytes | None:
    """Reads at most 1 KB, so that a flood cannot hold a tick. None means no data, and b"" that the peer is gone."""
    try:
        return stream.recv(1024)
    except BlockingIOError:
        return None
    except OSError:
        return b""


def send_some(stream: socket.socket, outbox: bytearray) -> None:
    """Sends what fits without blocking, and takes that out of `outbox`. A broken connection shows at the next read."""
    if outbox:
        with contextlib.suppress(OSError):
            del outbox[: stream.send(outbox)]


class _Readable(Protocol):
    def fileno(self) -> int: ...


class Poller:
    """Calls back when a socket can be read. It uses select, because epoll and asyncio round timeouts up to 1 ms."""

    def __init__(self) -> None:
        self.callbacks: dict[int, Callable[[], None]] = {}
        """By the file descriptor of each watched socket."""
        self._commands: set[int] = set()
        self._put_off: list[int] = []
        self.changes = 0
        """How often a socket or a client has come or gone. The ticker rebuilds its programs when this changes."""
        self.unsent = ctypes.c_bool()
        """Whether a response waits to be sent."""

    def watch(self, source: _Readable, callback: Callable[[], None], commands: bool = False) -> None:
        """`commands` marks a socket that carries 1 kHz commands, which `poll_in_order` serves first."""
        self.callbacks[source.fileno()] = callback
        self.changes += 1
        if commands:
            self._commands.add(source.fileno())

    def forget(self, source: _Readable) -> None:
        self.callbacks.pop(source.fileno(), None)
        self.changes += 1
        self._commands.discard(source.fileno())

    def wait(self, timeout: float) -> None:
        """Sleeps until a socket can be read, and leaves it unserved."""
        select.select(self.callbacks, (), (), timeout)

    def poll(self, timeout: float) -> None:
        """Waits for the first event, then serves all that is queued, though not for ever under a flood."""
        for _ in range(_MOST_BATCHES):
            ready = select.select(self.callbacks, (), (), timeout)[0]
            if not ready:
                return
            self._serve(ready)
            timeout = 0.0

    def poll_in_order(self, timeout: float) -> None:
        """Waits for one batch of ready sockets, and serves the commands in it first.

        A client may write a command and then stop, leave or call the API. So whatever arrives with a command is put
        off until the next call, by when that command's tick has run, as it would have on a faster machine.
        """
        ready, self._put_off = self._put_off, []
        if ready:
            return self._serve(ready)
        ready = select.select(self.callbacks, (), (), timeout)[0]
        if others := [descriptor for descriptor in ready if descriptor not in self._commands]:
            for _ in range(_MOST_BATCHES):
                if not (commands := select.select(self._commands, (), (), 0)[0]):
                    break
                self._serve(commands)
                self._put_off = others
                ready = []
        self._serve(ready)

    def _serve(self, ready: list[int]) -> None:
        for descriptor in ready:
            if callback := self.callbacks.get(descriptor):
                callback()

"""Starts a server on a block of loopback addresses of its own, where real clients find it on the standard ports."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from franka_sim._util.channel import expect
from franka_sim._util.child import Child
from franka_sim.client import SimClient
from franka_sim.server.ipc.messages.startup import Listening, StillStarting

_SERVER = "franka_sim.cli.server.child"
_LOCK_PORT = 8336  # whoever has bound it on a block's first address owns that block
_QUICK = 3.0  # s of a start that are not worth telling of
_Told = Callable[[str], object]


def _to_stderr(doing: str) -> None:
    print(f"waiting for the server: {doing}", file=sys.stderr)


class FrankaSimStartupError(RuntimeError):
    """The server did not get ready. The message holds its output."""


@dataclass
class FrankaSimProcess:
    """A running server, and the addresses of its devices."""

    host: str
    """The first robot's address."""
    port: int
    process: Child
    """A `subprocess.Popen`."""
    log_path: Path
    hosts: Mapping[str, str]
    """The address of each role."""
    spine: str | None
    """The host:port of the spine's API."""
    _api: SimClient | None = field(repr=False)
    desks: Mapping[str, str] = field(default_factory=dict)
    """The host:port of each Desk, by role."""
    serial_ports: Mapping[str, str] = field(default_factory=dict)
    """The path of each Robotiq, by role."""

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def api(self) -> SimClient:
        if self._api is None:
            raise AttributeError("this server has no control API, because it was started with --no-api")
        return self._api


def free_tcp_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Standby:
    """A server's process that loads its modules while the caller still works out its flags. It has no other effect."""

    def __init__(self) -> None:
        lock, self._block = _reserve_block()
        with lock, tempfile.NamedTemporaryFile(prefix="franka-sim-", suffix=".log", delete=False) as log:
            # The server inherits the lock, so the block is taken for as long as it lives.
            self._process = Child(_SERVER, inherited=[lock.fileno()], stdout=log, stderr=subprocess.STDOUT)
        self._log = Path(log.name)
        self._is_server = False

    def start(
        self,
        extra_args: Iterable[object],
        port: int | None = None,
        timeout: float = 180,
        on_progress: _Told = _to_stderr,
    ) -> FrankaSimProcess:
        """Makes it a server, as `start_server` describes."""
        args = [str(word) for word in extra_args]
        block = self._block
        flags = ["--address-block", block] if port is None else ["--port", str(port)]
        if port is not None and "--no-api" not in args:
            flags += ["--api-host", f"{block}.1"]
        for device in ("--spine", "--desk"):
            if device in args and not _may_bind(f"{block}.2", 443):
                flags += [f"{device}-port", "8443"]
        try:
            at = _start(self._process, flags + args, self._log, timeout, on_progress)  # the caller's flags win
            self._is_server = True
        finally:
            self.discard()
        hosts = {role: _reachable(host) for role, host in at.hosts.items()}
        api = SimClient(_reachable(at.api), at.token) if at.api else None
        spine = _reachable(at.spine) if at.spine else None
        desks = {role: _reachable(address) for role, address in at.desks.items()}
        first = next(iter(hosts.values()))
        return FrankaSimProcess(first, at.port, self._process, self._log, hosts, spine, api, desks, at.serial_ports)

    def discard(self) -> None:
        """Ends the process, unless it has become a server."""
        if not self._is_server:
            self._process.stop()
            self._log.unlink(missing_ok=True)


def start_server(
    extra_args: Iterable[object] = (), port: int | None = None, timeout: float = 180, on_progress: _Told = _to_stderr
) -> FrankaSimProcess:
    """Starts a server and waits until it is ready. With a `port`, the robots keep their usual addresses.

    It gives up after `timeout` seconds without progress. In a slow start, `on_progress` gets what the server is doing.
    """
    return Standby().start(extra_args, port, timeout, on_progress)


def stop_server(server: FrankaSimProcess, grace: float = 20) -> None:
    """Stops the server, and kills it if that takes more than `grace` seconds. The log file stays."""
    server.process.terminate()
    server.process.stop(grace)


def _start(process: Child, flags: list[str], log: Path, timeout: float, on_progress: _Told) -> Listening:
    """Waits until it listens. The timeout starts anew with each sign of progress."""
    slow_from = time.monotonic() + _QUICK
    process.channel.socket.settimeout(max(timeout, 0.001))
    try:
        try:
            process.channel.send(flags)
            while isinstance(frame := process.channel.receive(), StillStarting):
                if time.monotonic() > slow_from:
                    on_progress(frame.doing)
            return expect(Listening, frame)
        except ConnectionError:
            problem = f"exited with {process.wait(timeout)}"
    except (TimeoutError, subprocess.TimeoutExpired):
        problem = f"was not ready after {timeout:g} s without progress"
    raise FrankaSimStartupError(f"the server {problem}:\n{log.read_text(errors='replace')}")


def _reachable(address: str) -> str:
    """A host or a host:port, with loopback in the place of "all addresses"."""
    host, colon, port = address.partition(":")
    return f"127.0.0.1{colon}{port}" if host == "0.0.0.0" else address


def _reserve_block() -> tuple[socket.socket, str]:
    problem = ""
    for attempt in range(256):
        number = (os.getpid() * 16 + attempt) % (50 * 256)
        block = f"127.{200 + number // 256}.{number % 256}"
        lock = socket.socket()
        try:
            lock.bind((f"{block}.1", _LOCK_PORT))
            return lock, block
        except OSError as error:
            lock.close()
            problem = f"{block}.1:{_LOCK_PORT}: {error.strerror}"
    raise FrankaSimStartupError(f"no block of loopback addresses is free ({problem}); this needs Linux, with `lo` up")


def _may_bind(host: str, port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((host, port))
        except OSError:
            return False
    return True

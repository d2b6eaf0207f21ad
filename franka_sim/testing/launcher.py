"""Starts a server on a block of loopback addresses of its own, where real clients find it on the standard ports."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from franka_sim.client import SimClient

_LOCK_PORT = 8336  # whoever has bound it on a block's first address owns that block


class FrankaSimStartupError(RuntimeError):
    """The server did not get ready. The message holds its output."""


@dataclass
class FrankaSimProcess:
    host: str
    """The first robot's address."""
    port: int
    process: "subprocess.Popen[bytes]"
    log_path: Path
    hosts: Mapping[str, str]
    """The address of each role."""
    spine: str | None
    """host:port"""
    _api: SimClient | None = field(repr=False)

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


def start_server(extra_args: Iterable[object] = (), port: int | None = None, timeout: float = 180) -> FrankaSimProcess:
    """Returns when it is ready. With a `port`, the robots keep their usual addresses and take that port."""
    args = [str(word) for word in extra_args]
    lock, block = _reserve_block()
    flags = ["--address-block", block] if port is None else ["--port", str(port)]
    if port is not None and "--no-api" not in args:
        flags += ["--api-host", f"{block}.1"]
    for device in ("--spine", "--desk"):
        if device in args and not _may_bind(f"{block}.2", 443):
            flags += [f"{device}-port", "8443"]
    with lock, tempfile.NamedTemporaryFile(prefix="franka-sim-", suffix=".log", delete=False) as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "franka_sim.cli.server.child", *flags, *args],  # the caller's flags win
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=subprocess.STDOUT,
            pass_fds=[lock.fileno()],  # so the block is taken for as long as the server lives
            process_group=0,
        )
    path, deadline, reports = Path(log.name), time.monotonic() + timeout, 0
    try:
        while not re.search(r"(?m)^ready: ", output := path.read_text(errors="replace")):
            if process.poll() is not None:
                raise FrankaSimStartupError(f"the server exited with {process.returncode}:\n{path.read_text()}")
            if output.count("Genesis, after") > reports:  # it is compiling, which can take longer
                reports, deadline = reports + 1, time.monotonic() + timeout
            if time.monotonic() > deadline:
                raise FrankaSimStartupError(f"the server was not ready after {timeout:g} s:\n{output}")
            time.sleep(0.02)
    except BaseException:
        _stop(process, 0)
        path.unlink()
        raise
    return _from_banner(process, path, output, args)


def stop_server(server: FrankaSimProcess, grace: float = 20) -> None:
    """Kills it if it has not stopped after `grace` seconds. The log file stays."""
    _stop(server.process, grace)


def _stop(process: "subprocess.Popen[bytes]", grace: float) -> None:
    process.terminate()
    try:
        process.wait(grace)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    if process.stdin:
        process.stdin.close()


def _from_banner(process: "subprocess.Popen[bytes]", log: Path, banner: str, args: list[str]) -> FrankaSimProcess:
    rows = dict(re.findall(r"(?m)^  (\w+(?: \w+)?) +(\S+)", banner.replace("0.0.0.0:", "127.0.0.1:")))
    robots = {role: rows[role].split(":") for role in ("arm", "base", "left", "right") if role in rows}
    host, port = next(iter(robots.values()))
    given = re.search(r"--api-token[ =](\S+)", " ".join(args))
    api = (
        SimClient(rows["control API"], given[1] if given else rows.get("API token")) if "control API" in rows else None
    )
    spine = rows["spine"].split("/")[2] if "spine" in rows else None
    return FrankaSimProcess(host, int(port), process, log, {role: at[0] for role, at in robots.items()}, spine, api)


def _reserve_block() -> tuple[socket.socket, str]:
    problem = ""
    for attempt in range(256):
        number = (os.getpid() * 16 + attempt) % (50 * 256)
        block, lock = f"127.{200 + number // 256}.{number % 256}", socket.socket()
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

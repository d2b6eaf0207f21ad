"""Freezes and kills each process beside the tick while an arm moves. Then kills the server, and looks for remains."""

import contextlib
import os
import socket
import sys
import tempfile
import time
from pathlib import Path

import psutil
from harness import Mover, check, check_undisturbed, eventually, family, serving, verdict

from franka_sim.client import SimError
from franka_sim.testing import FrankaSimProcess

FLAGS = ("--mobile-duo", "--spine", "--desk", "--web")


def alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False


def find(server: FrankaSimProcess, word: str) -> psutil.Process:
    return next(each for each in family(server)[1:] if alive(each) and word in each.cmdline())


def logs(server: FrankaSimProcess, text: str) -> bool:
    return eventually(lambda: text in server.log_path.read_text(), 20)


def break_the_cameras(server: FrankaSimProcess) -> None:
    for harm in ("kill", "suspend"):
        server.api.frame("head")
        getattr(find(server, "franka_sim.cli.server.worker"), harm)()
        began, status = time.monotonic(), None
        try:
            server.api.frame("head")
        except SimError as error:
            status = error.status
        check(status == 503, f"cameras, {harm}: the request gets {status} after {time.monotonic() - began:.0f} s")
        check(server.api.frame("head"), f"cameras, {harm}: the next one gets its image")


def break_the_services(folder: str) -> None:
    with serving(*FLAGS, "--record", f"{folder}/first.mcap") as server:
        with Mover(server, "left", 8) as bystander:
            bystander.moving.wait(30)
            break_the_cameras(server)
            for key, name in (("web", "the viewer"), ("recorder", "the recorder"), ("http", "the HTTP service")):
                process = find(server, key)
                process.suspend()
                check(logs(server, f"{name} has been silent"), f"{name}, frozen: it is reported")
                process.resume()
                check(logs(server, f"{name} answers again"), f"{name}, thawed: it comes back")
                process.kill()
                check(logs(server, f"{name} has ended"), f"{name}, killed: it is reported")
                killed = time.monotonic()
                check(logs(server, f"{name} is back"), f"{name}, killed: back after {time.monotonic() - killed:.1f} s")
            check(set(server.api.health()["services"].values()) == {"running"}, "every service runs")
            check(server.api.frame("head"), "the cameras work")
        check_undisturbed("the arm", bystander.motions)


def kill_the_server(folder: str) -> None:
    def accepts(address: tuple[str, int]) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    shared = set(os.listdir("/dev/shm"))
    with serving(*FLAGS, "--record", f"{folder}/second.mcap") as server, Mover(server, "left", 8) as client:
        client.moving.wait(30)
        server.api.frame("head")
        processes = family(server)
        ports = {each.laddr for process in processes for each in process.net_connections() if each.status == "LISTEN"}
        find(server, "web").suspend()
        server.process.kill()
        check(eventually(lambda: not any(map(alive, processes))), f"none of {len(processes)} processes is left")
        check(not any(map(accepts, ports)), f"none of {len(ports)} ports is open")
        check(set(os.listdir("/dev/shm")) <= shared, "no shared memory is left")
        check(eventually(lambda: client.motions), "its client gets an exception, and does not hang")
        check(Path(folder, "second.mcap").read_bytes().endswith(b"\x89MCAP0\r\n"), "the recording is whole")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        break_the_services(scratch)
        kill_the_server(scratch)
    sys.exit(verdict())

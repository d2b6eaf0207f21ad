"""Finding a client by its socket, and reading its threads' figures."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from franka_sim.server.realtime.time.pause import Witness

pytestmark = pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="needs Linux's schedstat")

CLIENT = """
import os, socket, sys, threading, time
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("127.0.0.1", 0))
if child := os.fork():
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    print(udp.getsockname()[1], child, flush=True)
sys.stdin.read()
"""


def look_until(witness, holds):
    deadline = time.monotonic() + 20
    while not ((figures := witness.look()) and holds(list(figures.threads.values()))):
        assert time.monotonic() < deadline, figures
        time.sleep(0.005)
    return figures


def test_it_sees_every_thread_of_every_process_that_holds_the_socket():
    stands = []
    with (
        subprocess.Popen([sys.executable, "-c", CLIENT], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        port, child = map(int, client.stdout.readline().split())
        udp.connect(("127.0.0.1", port))
        witness = Witness(lambda: bool(stands))
        assert witness.look() is None
        witness.follow(udp)
        figures = look_until(witness, lambda threads: all(each.is_asleep for each in threads))
        assert sorted(int(task.split("/")[2]) for task in figures.threads) == sorted([client.pid, client.pid, child])
        os.kill(child, signal.SIGSTOP)
        try:
            look_until(witness, lambda threads: sum(each.is_asleep for each in threads) == 2)
        finally:
            os.kill(child, signal.SIGCONT)
        stands.append(True)
        assert witness.look() is None
        stands.clear()
    assert witness.look() is None  # it has ended


def test_a_socket_that_no_process_here_holds_gives_no_figures():
    with socket.socket(type=socket.SOCK_DGRAM) as gone, socket.socket(type=socket.SOCK_DGRAM) as udp:
        gone.bind(("127.0.0.1", 0))
        udp.connect(gone.getsockname())
        gone.close()
        witness = Witness(lambda: False)
        witness.follow(udp)
        assert [witness.look() for _ in range(3)] == [None] * 3

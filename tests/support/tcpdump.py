"""Real tcpdump captures of a client, on loopback or across a veth pair. Use it only in a namespace of your own."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess

import pytest

from support.process import Process, wait_until

ROBOTS = "172.16.0"  # the block of the robots' end of the cable
_END = b"the end of the capture"

needs_tcpdump = pytest.mark.skipif(
    not (all(map(shutil.which, ["tcpdump", "ip", "nsenter"])) and os.getuid() == 0),
    reason="needs tcpdump, iproute2 and root, which may make network namespaces and capture in them",
)


def ip(command, prefix=()):
    subprocess.run([*prefix, "ip", *command.split()], check=True)


@contextlib.contextmanager
def workstation(hosts):
    """A second namespace, whose `eth0` has an MTU of 1500 and leads to these hosts here. Gives its commands' prefix."""
    with Process(["unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity"]) as keeper:
        keeper.expect("ready")
        prefix = ["nsenter", f"--target={keeper.process.pid}", "--net"]
        ip(f"link add robots mtu 1500 type veth peer name eth0 mtu 1500 netns {keeper.process.pid}")
        for host in hosts:
            ip(f"address add {host}/24 dev robots")
        ip("link set robots up")
        for command in (f"address add {ROBOTS}.1/24 dev eth0", "link set eth0 up", "link set lo up"):
            ip(command, prefix)
        try:
            yield prefix
        finally:
            ip("link delete robots")


@contextlib.contextmanager
def tcpdump(path, interface, hosts, prefix=()):
    """Captures as docs/capture.md says. A last datagram shows when tcpdump has read all that came before it."""
    wanted = " or ".join(f"host {host}" for host in hosts)
    command = ["tcpdump", "-i", interface, "-B", "65536", "-U", "-Z", "root", "-w", str(path), wanted]
    with Process([*prefix, *command]) as dump:
        dump.expect("listening on")
        yield
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.bind((hosts[0], 0))
            sender.sendto(_END, (f"{ROBOTS}.1" if prefix else hosts[0], 9))
        wait_until(lambda: _END in _tail(path))
        dump.process.send_signal(signal.SIGINT)
        dump.expect(r"\b0 packets dropped by kernel")


def _tail(path):
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - (1 << 16)))
        return file.read()

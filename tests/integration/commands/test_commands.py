"""Starting and stopping the server as a user does."""

import os
import pty
import re
import signal
import socket
import subprocess
import sys

import psutil
import pytest
from support.process import ROOT, SERVER, Process, Server, free_block, gone, script, wait_until
from support.wire_client import WireClient

from franka_sim._util.errors import SetupError
from franka_sim.server.realtime.sockets import Port

pytestmark = pytest.mark.slow


def fails(*args):
    done = subprocess.run([*SERVER, *map(str, args)], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    return done.stderr


def test_the_arm_example(single, franka):
    command = [sys.executable, ROOT / "examples/move_arm.py", single.hosts["arm"]]
    assert float(re.search(r"was (\S+) mrad", subprocess.check_output(command, text=True, timeout=60))[1]) < 10


def test_the_rig_example(franka):
    with Server("--mobile-duo", "--spine", command=[script("run-franka-sim-server")]) as server:
        flags = [f"--{name}={address}" for name, address in (server.hosts | {"spine": server.spine}).items()]
        output = subprocess.check_output(
            [sys.executable, ROOT / "examples/drive_rig.py", *flags], text=True, timeout=60
        )
        assert "lift: Finished at 200 mm\nbase is at 0.27" in output
        assert output.count("is at 0.307") == 2
        server.expect(r"(?s)( finished after.*){3}")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_resets_connections_and_leaves_no_process(number):
    with Server("--mobile-duo", "--spine") as server, WireClient(server.hosts["left"]) as wire:
        wire.response()
        (service,) = psutil.Process(server.process.pid).children()
        server.process.send_signal(number)
        assert server.process.wait(10) == (-number if number == signal.SIGKILL else 0)
        with pytest.raises(ConnectionResetError):
            wire.tcp.recv(1)
        wait_until(lambda: gone(service))


def test_the_robots_outlive_the_spine_service():
    with Server("--mobile-duo", "--spine") as server:
        psutil.Process(server.process.pid).children()[0].kill()
        server.expect("HTTP service has ended")
        with WireClient(server.hosts["base"]) as wire:
            assert wire.read()["message_id"] > 0


def test_check_waits_for_the_server_and_fails_without_one():
    host = f"{free_block()}.1"
    check = [script("franka-sim-check"), "--host", host, "--port", "11337"]
    assert subprocess.run([*check, "--timeout", "0.1"], capture_output=True).returncode == 1
    with Process(check) as waiting, Process([*SERVER, "--host", host, "--port", "11337", "--no-api"]):
        assert waiting.process.wait(60) == 0
        assert "protocol 10" in waiting.log


def test_a_terminal_gets_a_live_status():
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*SERVER, "--address-block", free_block()], stdout=theirs, env=environment) as process:
        os.close(theirs)
        try:
            seen = b""
            while b"Idle" not in seen:
                seen += os.read(ours, 1024)
        finally:
            process.terminate()
    os.close(ours)
    assert re.search(rb"rate \d\.\d{3} \| tick \d+ us \| arm Idle", seen)


def test_errors_at_start_name_the_fix(single, tmp_path):
    assert "Another server has it" in fails("--host", single.hosts["arm"])
    assert "none.urdf: No such file" in fails("--address-block", free_block(), "--scene-urdf", tmp_path / "none.urdf")
    block = free_block()
    binds = [f"--bind={role}={block}.{n}" for n, role in enumerate(("base", "left", "right"), 1)]
    spine = ["--spine", "--spine-host", f"{block}.4", "--spine-port", 8443, "--spine-cert", __file__]
    assert "matching pair of PEM files" in fails("--mobile-duo", *binds, *spine, "--no-api")


@pytest.mark.parametrize(
    ("code", "fix"), [(13, "--spine-port 8443.*ip_unprivileged_port_start=443"), (99, "ifconfig lo0 alias")]
)
def test_a_failed_bind_says_how_to_fix_it(monkeypatch, code, fix):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(socket.socket, "bind", refuse)
    with pytest.raises(SetupError, match=fix):
        Port("127.0.0.13", 443, "the spine", "--spine-port")

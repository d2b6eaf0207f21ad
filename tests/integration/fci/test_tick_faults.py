"""A real server whose tick raises: it resets its clients' connections, prints the traceback and ends."""

import os
import sys

import pytest
from support.process import ROOT, Server
from support.wire_client import WireClient

from franka_sim.robot.fci.enums import Generator


@pytest.mark.slow
@pytest.mark.parametrize("pace", [[], ["--lockstep"]], ids=["real-time", "lockstep"])
@pytest.mark.parametrize(("step", "note"), [("python", ""), ("kernel", " (in the kernel support.faulty.blow)")])
def test_a_kernels_error_ends_the_server_as_a_python_steps_does(step, note, pace):
    command = [sys.executable, "-c", "from support.faulty import serve; serve()", step]
    server = Server(*pace, command=command, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")})
    try:
        with WireClient(server.hosts["arm"]) as client:
            client.response()
            client.udp.settimeout(2)
            with pytest.raises((ConnectionError, TimeoutError)):
                client.write(client.start(Generator.JointVelocity))
                client.response()
        assert server.process.wait(30) == 1
        assert "Traceback" in server.log and f"OverflowError: the fuse has blown{note}\n" in server.log
    finally:
        server.process.kill()

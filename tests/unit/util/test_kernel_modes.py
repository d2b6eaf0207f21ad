"""Kernels with bounds checks, and as plain Python."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.process import ROOT, Server
from support.wire_client import WireClient

from franka_sim.robot.fci.enums import Generator

pytestmark = pytest.mark.slow
COMPILED = os.environ | {"FRANKA_SIM_CHECKED": "0", "NUMBA_DISABLE_JIT": "0"}
CHECKED, PLAIN = COMPILED | {"FRANKA_SIM_CHECKED": "1"}, COMPILED | {"NUMBA_DISABLE_JIT": "1"}


def run(name, environment, *arguments, **options):
    command = [sys.executable, Path(__file__).with_name("programs") / name, *map(json.dumps, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, **options)


def result(name, environment, *arguments):
    done = run(name, environment, *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_read_beyond_any_kind_of_array_raises_if_checked_or_plain_and_the_cache_keeps_the_modes_apart():
    assert result("overrun.py", COMPILED) == [[1, None]] * 7
    assert result("overrun.py", CHECKED) == [[1, "index is out of bounds (in the kernel __main__.read)"]] * 7
    plain = result("overrun.py", PLAIN)
    assert [(value, "out of bounds" in message) for value, message in plain] == [(1, True)] * 7


def test_the_manual_adds_a_step_and_debugs_it(tmp_path):
    manual = (ROOT / "docs" / "development.md").read_text()
    program = re.search(r"### A step of the tick.*?```python\n(.*?)```", manual, re.DOTALL)[1]
    (path := tmp_path / "heat.py").write_text(program)
    assert run(path, COMPILED).stdout == "Reflex\n"
    path.write_text(program.replace("range(7)", "range(8)"))
    shown = re.findall(r"^\$ (\w+)=1 python heat.py\n([^$`]*)", manual, re.MULTILINE)
    assert len(shown) == 2
    for variable, lines in shown:
        assert {*lines.splitlines()} <= {*run(path, COMPILED | {variable: "1"}).stderr.splitlines()}


def test_pdb_stops_in_a_kernel_of_the_tick_and_the_traceback_shows_its_line():
    done = run("pause.py", PLAIN | {"PYTHONBREAKPOINT": "pdb.set_trace"}, input="p len(state.q), 'joints'\ncontinue\n")
    assert "look()" in done.stdout and "(7, 'joints')" in done.stdout
    assert "state.q[7] = 0.0" in done.stderr and done.stderr.endswith("(in the kernel __main__.look)\n")


@pytest.mark.parametrize(
    "exercise",
    [
        ("pick-place", {"joint1.position": 0.3, "finger": 0.01}, 300),
        ("droid", {"joint2.velocity": 0.2, "arm.gripper": 0.02}, 150),
        ("fetch", {"base.vx": -0.1, "spine": 0.2, "joint1.torque": 1.0}, 100),
    ],
    ids=lambda exercise: exercise[0],
)
def test_a_rig_moves_in_plain_python_as_it_does_compiled(exercise):
    plain, compiled = (result("exercise.py", mode, exercise) for mode in (PLAIN, COMPILED))
    np.testing.assert_allclose(plain, compiled, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("generator", "field", "size"),
    [(Generator.JointVelocity, "dq_c", 7), (Generator.CartesianVelocity, "O_dP_EE_c", 6)],
)
def test_a_lockstep_server_sends_the_same_states_in_plain_python(generator, field, size):
    def states(environment):
        with Server("--lockstep", env=environment) as server, WireClient(server.hosts["arm"]) as client:
            client.response()
            sent = [client.start(generator)]
            while len(sent) < 100:
                client.write(sent[-1], **{field: [1e-6 * (len(sent) - 1) ** 2] * size})
                state = client.read()
                if all(np.array_equal(state[name], sent[-1][name]) for name in ("q", "tau_J", "dq_d")):
                    sent.pop()  # a client that is slow to begin gets its first state again
                sent.append(state)
        return np.array([[*state["q"], *state["dq_d"], *state["tau_J"], state["robot_mode"]] for state in sent])

    plain, compiled = states(PLAIN), states(COMPILED)
    np.testing.assert_allclose(plain, compiled, rtol=1e-6, atol=1e-9)  # the wire has float32
    assert np.abs(compiled[-1, 7:14]).max() > 1e-3

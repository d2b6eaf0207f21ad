"""The manual, run as a reader would: the tutorial's commands, and every Python block of the other pages."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.process import ROOT, Process, free_block, needs_gl

pytestmark = pytest.mark.slow
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SERVERS = {
    "control-api": "--scene pick-place",
    "desk": "--desk --desk-port 8443 --cold-start",
    "evaluation": "--lockstep",
    "recording": "--scene pick-place --lockstep",
    "robotiq": "--tool robotiq-2f85 --robotiq-port /tmp/robotiq",
}
"""The flags of the server that a page tells its reader to start."""


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page.read_text("utf-8"))


class Reader:
    """Works in a folder and on a block of addresses of its own."""

    def __init__(self, folder, stack):
        self.folder, self._stack, self._block, self._server, self._said = folder, stack, free_block(), None, ""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._environment = os.environ | {"PATH": path, "FRANKA_SIM_API": f"{self._block}.1:8337"}
        self._environment["XDG_RUNTIME_DIR"] = str(folder)  # where franky stores Desk's token
        for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            self._environment.pop(name, None)

    @property
    def output(self):
        return self._said + self._server.log

    def moved(self, text):
        return text.replace("127.0.0.", f"{self._block}.").replace("/tmp/", f"{self.folder}/")

    def serve(self, command):
        words = [*shlex.split(self.moved(command)), "--address-block", self._block]
        self._server = self._stack.enter_context(Process(words, cwd=self.folder, env=self._environment))
        self._server.expect("ready: ", 120)

    def run(self, command):
        command = self.moved(command.replace("franka-sim-check", "franka-sim-check --host 127.0.0.1"))
        done = subprocess.run(
            command, shell=True, cwd=self.folder, env=self._environment, capture_output=True, text=True, timeout=150
        )
        self._said += done.stdout + done.stderr
        assert bool(done.returncode) == ("# fails" in command), f"{command}\n{done.stdout}{done.stderr}"

    def save(self, name, code):
        (self.folder / name).write_text(self.moved(code))


@pytest.fixture
def reader(tmp_path):
    pytest.importorskip("pylibfranka")
    with contextlib.ExitStack() as stack:
        yield Reader(tmp_path, stack)


def test_the_tutorials_commands_print_what_it_says(reader):
    (_, install), *steps = blocks(ROOT / "docs" / "tutorial.md")
    assert "pip install" in install  # scripts/check_install.sh does that
    for kind, text in steps:
        if kind == "python":
            reader.save(text.split()[1], text)
        elif kind == "sh":
            (reader.serve if text.startswith("run-franka-sim-server") else reader.run)(text)
        else:
            for line in text.splitlines():
                assert re.search(".*".join(map(re.escape, line.split("..."))), reader.output), line
    assert {kind for kind, _ in steps} == {"python", "sh", "text"}


def test_desks_example_leaves_the_arm_usable_and_can_be_run_again(reader):
    (_, command), (_, code), *_ = blocks(ROOT / "docs" / "desk.md")
    reader.serve(f"{command} --lockstep")
    reader.save("unlock.py", code)
    reader.run("python unlock.py && python unlock.py")
    reader.save("move_arm.py", (ROOT / "examples" / "move_arm.py").read_text())
    reader.run("python move_arm.py")
    assert "done;" in reader.output


@needs_gl
@pytest.mark.parametrize(
    ("page", "code"),
    [
        pytest.param(page.stem, code, id=page.stem)
        for page in PAGES
        for kind, code in blocks(page)
        if kind == "python" and page.stem != "tutorial"
    ],
)
def test_a_python_block_runs(reader, page, code):
    if page in SERVERS:
        reader.serve(f"run-franka-sim-server {SERVERS[page]}")
    reader.save("test_block.py", code)
    reader.run("pytest test_block.py" if "def test_" in code else "python test_block.py")

"""Servers that speak openpi's and GR00T's protocols through those projects' own codecs."""

import json
import os
import pickle
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from client_matrix import POLICY_SERVERS, installed


class Served(NamedTuple):
    url: str
    folder: Path

    def requests(self):
        return [pickle.loads(path.read_bytes()) for path in sorted(self.folder.glob("*.pickle"))]


@pytest.fixture
def their_python():
    return installed(POLICY_SERVERS) or pytest.skip("needs scripts/client_matrix.py policy-servers")


@pytest.fixture
def serve(their_python, tmp_path):
    """Starts programs/policy_server.py with a protocol, and perhaps the key that it asks for and a calibration."""
    started = []

    def start(protocol, key="", calibration=None):
        (folder := tmp_path / f"server-{len(started)}").mkdir()
        (folder / "calibration.json").write_text(json.dumps(calibration))
        command = [their_python, Path(__file__).with_name("programs") / "policy_server.py", protocol, folder]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"SERVERS_KEY": key}))
        return Served(f"{protocol.partition('-')[0]}://127.0.0.1:{int(started[-1].stdout.readline())}", folder)

    yield start
    for process in started:
        process.kill()
        process.communicate()

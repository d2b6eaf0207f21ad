"""inspect-robots-franka, unmodified, with our streams as its cameras and a scripted policy on an openpi server."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from client_matrix import INSPECT_ROBOTS, installed
from support.process import Process, Server, needs_gl, script

from franka_sim._util.rigid import transform

pytestmark = [pytest.mark.slow, needs_gl]

# It grips with moves, and the default hand would keep it waiting for 100 s after each.
SCENE = """
version = 1
extends = "pick-place"
hand = { stall = 0.5, holds_after_stall = true }
"""


@pytest.fixture(scope="module")
def python():
    return installed(INSPECT_ROBOTS) or pytest.skip("needs scripts/client_matrix.py inspect-robots")


@pytest.fixture(scope="module")
def server(python, tmp_path_factory):
    (scene := tmp_path_factory.mktemp("scene") / "inspect.toml").write_text(SCENE)
    with Server("--scene", str(scene)) as server:
        yield server


def calibration(api):
    """What a calibrated station knows: the camera, the heights, and where the cube and the tray may lie."""
    camera, lens = api.cameras()["cameras"]["front"], api.intrinsics("front")
    return {
        "size": [640, 480],
        "matrix": [[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]],
        "camera": transform(camera["position"], camera["rpy"]).tolist(),
        "tool": 0.095,
        "is_stiff": True,
        "gripped": 0.48,
        "block": {"region": [[0.33, -0.3], [0.63, 0]], "height": 0.07, "side": 0.04, "reach": 0.05},
        "plate": {"region": [[0.33, 0.08], [0.65, 0.38]], "height": 0.06, "reach": 0.12},
    }


def test_it_solves_pick_place_from_our_streams(python, server, serve, tmp_path):
    api = server.api
    api.reset(randomize=False)
    api.place("cube", [0.52, -0.1, 0.07])  # which the policy can learn only from its images
    policy = serve("openpi-summed", calibration=calibration(api))
    command = [script("franka-sim"), "ignore-realtime", python.with_name("inspect-robots"), "run"]
    command += ["--instruction", "Put the cube on the tray.", "--max-steps", "1500"]
    command += ["--policy", "openpi", "-P", f"port={policy.url.rpartition(':')[2]}"]
    command += ["--embodiment", "franka", "-E", f"hostname={server.hosts['arm']}", "-E", "unattended=true"]
    command += ["-E", "relative_dynamics_factor=0.1"]  # at its own 0.15, franky reaches 90% of the jerk limit
    for slot, camera in (("exterior", "front"), ("wrist", "wrist")):
        command += ["-E", f"{slot}_cam_device={api.url}/cameras/{camera}/stream?width=320&height=240"]
    variables = os.environ | {"HOME": str(tmp_path)}
    with Process(command, cwd=tmp_path, env=variables, stdin=subprocess.DEVNULL) as client:
        while not api.task_status()["success"]:
            assert client.process.poll() is None, api.task_status()
            time.sleep(0.2)
        assert "reflex" not in server.log  # before the client is ended, perhaps in mid-motion


def test_a_slow_reader_of_its_cameras_gets_fresh_frames(python, server):
    server.api.reset(randomize=False)
    command = [python, Path(__file__).with_name("programs") / "slow_reader.py", server.api.url]
    reads = int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert reads <= 2  # one frame may have been on its way

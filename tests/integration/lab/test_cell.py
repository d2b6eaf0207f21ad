"""A cell, through real clients, the pytest plugin's launcher and `eval`."""

import json
import subprocess
import sys

import pytest
import requests
from support.process import script
from support.rigs import scene_file

from franka_sim.testing import start_server, stop_server

pytestmark = pytest.mark.slow

ARMS = {f"arm{n}": robot for n, robot in enumerate(("fr3", "panda", "fr3v2", "fr3v2_1") * 2)}
CELL = "".join(f'arms.{role} = {{ robot = "{ARMS[role]}", position = [0, {n}, 0] }}\n' for n, role in enumerate(ARMS))


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_each_of_eight_arms_has_its_own_desk_fci_and_hand(tmp_path, franka, connect):
    flags = ["--scene", scene_file(tmp_path, CELL, "cell"), "--lockstep", "--desk", "--desk-port", 8443, "--cold-start"]
    server = start_server(flags)
    try:
        for index, role in enumerate(ARMS):
            with pytest.raises(franka.NetworkException):
                connect(server.hosts[role])
            with requests.Session() as web:
                web.verify, web.trust_env, web.auth = False, False, ("admin", "admin")
                desk = f"https://{server.desks[role]}"
                taken = web.post(f"{desk}/admin/api/control-token/request", json={"requestedBy": "me"}).json()
                web.headers["X-Control-Token"] = taken["token"]
                for step in ("robot/open-brakes" if ARMS[role] == "panda" else "joints/unlock", "system/fci"):
                    web.post(f"{desk}/desk/api/{step}").raise_for_status()
            assert connect(server.hosts[role]).read_once().robot_mode.name == "Idle"
            assert franka.Gripper(server.hosts[role]).move(0.01 * index, 0.1)
        widths = [robot["hand_width"] for robot in server.api.state()["robots"].values()]
        assert widths == pytest.approx([0.01 * index for index in range(8)], abs=3e-4)
    finally:
        stop_server(server)


def test_eval_gives_each_parallel_job_the_cells_roles(tmp_path, franka):
    cell = 'arms.a.host = "127.0.77.1"\narms.b = { position = [0, 1, 0], tool = "robotiq-2f85" }'
    program = "import os, sys, pylibfranka; pylibfranka.Gripper(os.environ['FRANKA_SIM_A']); open(sys.argv[1])"
    flags = ["--scene", scene_file(tmp_path, cell, "cell"), "--seeds", "0:2", "--jobs", "2", "--out", tmp_path / "out"]
    subprocess.run(
        [script("franka-sim"), "eval", *flags, "--", sys.executable, "-c", program, "{b_serial}"], check=True
    )
    episodes = json.loads((tmp_path / "out/results.json").read_text())["episodes"]
    assert [episode["outcome"] for episode in episodes] == ["success"] * 2

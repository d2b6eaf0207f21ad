"""Serves a rig that differs from the shipped one, records it, and captures its clients. Run it in its own namespace.

Usage: capture_clients.py FOLDER 'ROBOT FLAG...' NAME=WIRE=PYTHON='PROGRAM ARGUMENT...'...
It writes truth.mcap and each NAME.pcap there.
"""

import re
import subprocess
import sys
from pathlib import Path

from support.process import ROOT, SERVER, Process
from support.tcpdump import ROBOTS, tcpdump, workstation

from franka_sim.client import SimClient

folder = Path(sys.argv[1])
robot, *more_flags = sys.argv[2].split()
numbers = {"base": 10, "left": 11, "right": 12} if robot == "fr3v2" else {"arm": 2}
hosts = [f"{ROBOTS}.{number}" for number in numbers.values()]
shipped = (ROOT / "scenes/dynamics" / f"{robot}.toml").read_text()
(folder / "arm.toml").write_text(re.sub(r"(?m)^motor_friction = \[.*", f"motor_friction = {[0.7] * 7}", shipped))
rig = "mobile-duo" if "base" in numbers else "single"
(folder / "scene.toml").write_text(
    f'version = 1\nrig = "{rig}"\ntool = "hand"\ndynamics = "arm.toml"\nhand.delay = 0.25'
)
flags = ["--scene", folder / "scene.toml", "--robot", robot, "--record", folder / "truth.mcap"]
flags += more_flags or ["--rate", 3, "--no-enforce-comm-constraints"]
flags += [word for role, host in zip(numbers, hosts, strict=True) for word in ("--bind", f"{role}={host}")]

with workstation(hosts) as beyond_the_cable, Process([*SERVER, *map(str, flags)]) as server:
    server.expect("ready: ", 150)
    SimClient().payload([*numbers][-1], 0.6, [0, 0, 0.05])
    for client in sys.argv[3:]:
        name, wire, python, program = client.split("=")
        program, *arguments = program.split()
        prefix = [] if wire == "lo" else beyond_the_cable
        with tcpdump(folder / f"{name}.pcap", wire, hosts, prefix):
            command = [*prefix, python, Path(__file__).with_name(program), *hosts, *arguments]
            subprocess.run(command, check=True, timeout=60)

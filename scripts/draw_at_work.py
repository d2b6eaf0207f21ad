"""Draws the README's animation of examples/apartment.py, sped up. Usage: draw_at_work.py OUT.webp"""

import io
import os
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image

from franka_sim.testing import start_server, stop_server

PERIOD = 0.4  # s of robot time between frames
SHOWN = 80  # ms for which each is shown

# Ideal sensors, because the cameras' noise would double the file's size.
server = start_server(["--scene", "apartment", "--spine", "--lockstep", "--sensors", "ideal"])
addresses = {**server.hosts, "api": server.api.url, "spine": str(server.spine)}
variables = os.environ | {f"FRANKA_SIM_{name.upper()}": address for name, address in addresses.items()}
frames: list[Image.Image] = []
try:
    with subprocess.Popen([sys.executable, Path(__file__).parents[1] / "examples/apartment.py"], env=variables) as run:
        while run.poll() is None:
            if server.api.state()["time"] < PERIOD * len(frames):
                time.sleep(0.002)
                continue
            server.api.pause()
            frames.append(Image.open(io.BytesIO(server.api.frame("flat", 1600, 1040))).reduce(2))
            frames[-1].paste(Image.open(io.BytesIO(server.api.frame("head", 416, 260))).reduce(2), (584, 382))
            server.api.resume()
    assert run.returncode == 0
finally:
    stop_server(server)
frames[0].save(sys.argv[1], save_all=True, append_images=frames[1:], duration=SHOWN, loop=0, quality=70)

"""Takes the viewer's screenshot: the mobile rig, after a push has raised a reflex. Usage: draw_viewer.py OUT.png"""

import io
import os
import subprocess
import sys
import time
from pathlib import Path

from browser import browser_page
from PIL import Image

from franka_sim.testing import start_server, stop_server

server = start_server(["--scene", "fetch", "--spine", "--lockstep", "--web", "--seed", "3"])
addresses = {**server.hosts, "api": server.api.url, "spine": str(server.spine)}
variables = os.environ | {f"FRANKA_SIM_{name.upper()}": address for name, address in addresses.items()}
with subprocess.Popen(
    [sys.executable, Path(__file__).parents[1] / "examples/fetch.py"], env=variables, stderr=subprocess.DEVNULL
):
    while not ((arm := server.api.state()["robots"]["right"])["grasped"] and arm["motion"]):
        time.sleep(0.005)
    server.api.push("right", force=[0, 70, 0], duration=0.1)
with browser_page(1280, 800) as page:
    page.goto(f"{server.api.url.rpartition(':')[0]}:8080")
    page.get_by_text("likely cause").wait_for()
    page.locator("#camera img").wait_for()
    time.sleep(8)
    Image.open(io.BytesIO(page.screenshot())).save(sys.argv[1], optimize=True)
stop_server(server)

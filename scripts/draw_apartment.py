"""Draws the apartment through its own camera. Usage: draw_apartment.py OUT.jpg"""

import io
import sys

from PIL import Image

from franka_sim.testing import start_server, stop_server

server = start_server(["--scene", "apartment", "--lockstep"])
try:
    Image.open(io.BytesIO(server.api.frame("flat", 1600, 1040))).reduce(2).save(sys.argv[1], quality=85)
finally:
    stop_server(server)

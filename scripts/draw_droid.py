"""Draws the start of each DROID task as a row, through the station's three cameras. Usage: draw_droid.py OUT.jpg"""

import sys

import gymnasium
import numpy as np
from PIL import Image

CAMERAS = ["exterior_1", "wrist", "exterior_2"]

rows = []
for name in ("Droid", "DroidCan", "DroidMarker", "DroidStack"):
    with gymnasium.make(f"franka_sim.gym:FrankaSim/{name}-v0", cameras=CAMERAS, width=640, height=360) as env:
        observation, _ = env.reset(seed=0)
        rows.append(np.hstack([observation[f"camera.{camera}"] for camera in CAMERAS]))
Image.fromarray(np.vstack(rows)).reduce(2).save(sys.argv[1], quality=80)

"""Reads the front camera's stream with OpenCV, as inspect-robots-franka does, but slower than the server draws.

Usage: slow_reader.py API. After 20 frames it moves the cube, and prints how many reads it takes to see that.
"""

import itertools
import json
import sys
import time
from urllib.request import Request, urlopen

import cv2
import numpy as np

API = sys.argv[1]
SIZE = "width=160&height=120"


def red_column():
    for _ in range(2):  # on any host, the time in which the server draws two frames
        urlopen(f"{API}/cameras/front/frame?{SIZE}").read()
    time.sleep(1 / 15)
    _, green, red = capture.read()[1].astype(int).transpose(2, 0, 1)
    return np.nonzero(red > green + 70)[1].mean()


capture = cv2.VideoCapture(f"{API}/cameras/front/stream?{SIZE}")
before = [red_column() for _ in range(20)][-1]
body = json.dumps({"position": [0.48, 0.1, 0.07]}).encode()
urlopen(Request(f"{API}/sim/props/cube/place", body, {"Content-Type": "application/json"})).read()
print(next(reads for reads in itertools.count(1) if abs(red_column() - before) > 10))

"""Solves `--scene droid-marker`: it takes the marker near one end, and tilts the hand until the other hangs down."""

import math

import numpy as np
from robotiq import Robotiq
from skills import Arm, look

objects = look("scene")["objects"]
marker, cup = objects["marker"], objects["cup"]
yaw = marker["rpy"][2]
ALONG, ABOVE = 0.035, 0.012  # m from the marker's middle to the grip
SIDEWAYS, TILT = 1.25, 1.2  # rad: the hand comes from the right, and the marker is 21 degrees off upright

arm = Arm("arm", Robotiq("arm"))
grip = np.add(marker["position"], (ALONG * math.cos(yaw), ALONG * math.sin(yaw), ABOVE))
arm.pick(grip, yaw, 0.02)
arm.move(np.add(grip, (0, 0, 0.2)), yaw)
over, inside = (np.add(cup["position"], (0.003, 0.01, height)) for height in (0.22, 0.12))
arm.move(over, SIDEWAYS, TILT)
arm.move(inside, SIDEWAYS, TILT)
arm.hand.open()
arm.move(over, SIDEWAYS, TILT)

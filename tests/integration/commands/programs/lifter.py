"""Grasps the cube between the fingers with 40 N, and lifts it 2 cm. Usage: lifter.py HOST API

It fails if the cube does not come along.
"""

import json
import math
import sys
from http.client import HTTPConnection

from pylibfranka import CartesianVelocities, ControllerMode, Gripper, RealtimeConfig, Robot

HOST, API = sys.argv[1:]
CYCLES = 600


def height():
    api = HTTPConnection(API.removeprefix("http://"))
    api.request("GET", "/sim/scene")
    return json.load(api.getresponse())["objects"]["cube"]["position"][2]


start = height()
robot = Robot(HOST, RealtimeConfig.kIgnore)
robot.set_collision_behavior([40.0] * 7, [40.0] * 7, [50.0] * 6, [50.0] * 6)
assert Gripper(HOST).grasp(0.04, 0.1, 40.0)
control = robot.start_cartesian_velocity_control(ControllerMode.JointImpedance)
for cycle in range(CYCLES + 1):
    control.readOnce()
    speed = 0.02 / (CYCLES / 1000) * (1 - math.cos(math.tau * cycle / CYCLES))
    command = CartesianVelocities([0, 0, speed, 0, 0, 0])
    command.motion_finished = cycle == CYCLES
    control.writeOnce(command)
sys.exit(height() < start + 0.01)

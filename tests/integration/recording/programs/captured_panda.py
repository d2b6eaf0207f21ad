"""panda-python, for a capture: its torque controller, velocities, the hand, and a wrong start. Takes the address."""

import sys

import numpy as np
import panda_py
from panda_py import libfranka

panda = panda_py.Panda(sys.argv[1])
panda.move_to_joint_position(panda.q + 0.15)
robot = panda.get_robot()
robot.set_joint_impedance([2500, 2500, 2500, 2000, 2000, 1500, 1500])
t = 0


def swing(_, period):
    global t
    t += period.to_sec()
    command = libfranka.JointVelocities([-0.2 * np.sin(np.pi * min(t, 1)) ** 4] * 7)
    command.motion_finished = t >= 1
    return command


robot.control_joint_velocity(swing)
assert libfranka.Gripper(sys.argv[1]).move(0.05, 0.1)
try:
    robot.control_joint_position(lambda state, _: libfranka.JointPositions(np.add(state.q_d, 0.5)), limit_rate=False)
except RuntimeError:
    panda.recover()
else:
    raise AssertionError("no reflex")

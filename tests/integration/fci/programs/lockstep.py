"""A pylibfranka program that prints a digest of every state. Usage: lockstep.py PAUSE HOST...

One thread drives all the arms, and it sleeps for PAUSE seconds wherever it could matter.
"""

import contextlib
import hashlib
import math
import sys
import time

from pylibfranka import ControlException, ControllerMode, JointVelocities, RealtimeConfig, Robot, Torques

pause, digest = float(sys.argv[1]), hashlib.sha256()


def note(state):
    digest.update(repr((state.time.to_sec(), state.q, state.dq, state.tau_J, state.O_T_EE, state.robot_mode)).encode())
    return state


def loop(controls, command, cycles):
    for cycle in range(cycles):
        for control in controls:
            note(control.readOnce()[0])
            time.sleep(pause if cycle in (0, 1, 50) else 0)
            control.writeOnce(finishing(command(cycle / 1000), cycle == cycles - 1))


def finishing(command, last):
    command.motion_finished = last
    return command


time.sleep(pause)
robots = [Robot(host, RealtimeConfig.kIgnore) for host in sys.argv[2:]]
for robot in robots:
    time.sleep(pause)
    robot.set_joint_impedance([2000.0] * 7)
    note(robot.read_once())
loop(
    [robot.start_torque_control() for robot in robots], lambda t: Torques([1.5 * math.sin(10 * t) ** 2] + [0] * 6), 315
)
if len(robots) == 1:
    time.sleep(pause)
    with contextlib.suppress(ControlException):
        loop(
            [robot.start_joint_velocity_control(ControllerMode.JointImpedance)],
            lambda t: JointVelocities([t + (t > 0.2)] * 7),
            300,
        )
    time.sleep(pause)
    note(robot.read_once())
    robot.automatic_error_recovery()
    note(robot.read_once())
print(digest.hexdigest())

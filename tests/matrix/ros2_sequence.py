"""The calls of franka_ros2's hardware interface, for an arm and the base.

It starts a motion during a controller switch, and if that throws ControlException, recovers and tries once more. It
reads for some cycles before the first write, never finishes but cancels at speed, and starts the next mode at once.
Its PTP action starts a motion while another thread reads, and its mobile controller ramps by the wall clock.
"""

import itertools
import os
import sys
import threading
import time

import numpy as np
import pylibfranka as franka
from common import raises
from support.libfranka import CppRobot

IMPEDANCE = franka.ControllerMode.JointImpedance


def switch(robot, start, command, gap):
    try:
        control = start()
    except franka.ControlException as error:
        assert '"Reflex"' in str(error), error
        recoveries.append(robot.automatic_error_recovery())
        control = start()
    for _ in range(gap):
        first, _ = control.readOnce()
    for cycle in range(60):
        state, _ = control.readOnce()
        control.writeOnce(command(first, cycle / 1000))
    return state


def drive_by_the_wall_clock(start):
    """The controller ramps in one thread. The hardware sends from another, and is held up now and then."""
    # pylibfranka keeps the interpreter's lock, and as root a real-time priority. Either would starve the ramp.
    sys.setswitchinterval(2e-4)
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    control, speed, began = start(), [0.0], time.monotonic()

    def ramp():
        while (elapsed := time.monotonic() - began) < 2:
            speed[0] = 0.25 * min(elapsed, 2 - elapsed)
            time.sleep(0.001)

    (controller := threading.Thread(target=ramp)).start()
    for cycle in itertools.count(1):
        control.readOnce()
        time.sleep(0.012 if cycle % 1000 == 0 else 0)
        control.writeOnce(franka.CartesianVelocities([speed[0], 0, 0, 0, 0, 0]))
        if not controller.is_alive():
            return


with CppRobot(os.environ["LEFT"]) as threaded:
    for _ in range(20):
        threaded.start_beside_a_reader()

recoveries = []
arm = franka.Robot(os.environ["LEFT"], franka.RealtimeConfig.kIgnore)
base = franka.Robot(os.environ["BASE"], franka.RealtimeConfig.kIgnore)
arm.load_model()
joint_4, x = np.eye(7)[3], np.eye(16)[12]
modes = [
    (arm.start_torque_control, lambda _, t: franka.Torques(sign * joint_4 * min(900 * t, 4))),
    (lambda: arm.start_joint_velocity_control(IMPEDANCE), lambda _, t: franka.JointVelocities(sign * joint_4 * 3 * t)),
    (
        lambda: arm.start_joint_position_control(IMPEDANCE),
        lambda s, t: franka.JointPositions(s.q + sign * joint_4 * t * t),
    ),
    (
        lambda: arm.start_cartesian_pose_control(IMPEDANCE),
        lambda s, t: franka.CartesianPose(s.O_T_EE + sign * x * t * t / 3),
    ),
    (
        lambda: arm.start_cartesian_velocity_control(IMPEDANCE),
        lambda _, t: franka.CartesianVelocities([0, sign * t / 2, 0, 0, 0, 0]),
    ),
]
twist = (
    lambda: base.start_cartesian_velocity_control(IMPEDANCE),
    lambda _, t: franka.CartesianVelocities([0.4 * t, 0, 0, 0, 0, 0]),
)
for round_ in range(200):
    sign, gap = (-1) ** (round_ // 5), 2000 if round_ % 50 == 0 else 30
    if round_ % 21 == 1:  # the last controller has ended in a reflex
        with raises("controller_torque_discontinuity"):
            switch(arm, arm.start_torque_control, lambda _, t: franka.Torques(1000 * (t > 0.03) * joint_4), 1)
        with raises("velocity_discontinuity"):
            switch(base, twist[0], lambda _, t: franka.CartesianVelocities([2.5 * (t > 0.03), 0, 0, 0, 0, 0]), 1)
    assert np.abs(switch(arm, *modes[round_ % 5], gap).dq).max() > 0.03
    assert switch(base, *twist, gap).dq[1] > 0.3
assert len(recoveries) == 20
drive_by_the_wall_clock(twist[0])

"""A pylibfranka client that repeats one motion until its input closes. Usage: mover.py HOST arm|base SECONDS

It connects anew for each motion, and then prints a line of JSON: the rate, the error if any, and the largest distance
from the first motion's path, in rad or m.
"""

import gc
import json
import math
import os
import select
import sys
import time
from collections.abc import Iterator

import numpy as np
from pylibfranka import CartesianVelocities, ControllerMode, JointPositions, RealtimeConfig, Robot


def move(host: str, job: str, seconds: float) -> Iterator[list[float]]:
    """Out and back, in swings of about 4 s. Yields where it is in each cycle."""
    robot = Robot(host, RealtimeConfig.kIgnore)
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))  # as for a user who is not root
    begin = robot.start_joint_position_control if job == "arm" else robot.start_cartesian_velocity_control
    control = begin(ControllerMode.JointImpedance)
    first = state = control.readOnce()[0]
    print("moving", flush=True)
    tick, ticks, swings = 0, round(seconds * 1000), max(1, round(seconds / 4))
    while True:
        phase = math.tau * swings * min(tick, ticks) / ticks
        if job == "arm":
            yield state.q
            command = JointPositions([q + 0.2 * math.sin(phase / 2) ** 4 for q in first.q_d])
        else:
            yield [now - then for now, then in zip(state.O_T_EE[12:14], first.O_T_EE[12:14], strict=True)]
            command = CartesianVelocities([0.1 * math.sin(phase) ** 3, 0, 0, 0, 0, 0])
        command.motion_finished = tick >= ticks
        control.writeOnce(command)
        if tick >= ticks:
            return
        state, period = control.readOnce()
        tick += round(period.to_sec() * 1000) if tick else 1  # time does not wait for a first command


def main(host: str, job: str, seconds: float) -> None:
    reference = None
    while not select.select([sys.stdin], [], [], 0)[0]:
        gc.collect()
        gc.disable()  # a collection within a motion would be its own pause, and lose packets
        began = time.monotonic()
        try:
            path = np.array(list(move(host, job, seconds)))
        except Exception as error:
            return print(json.dumps({"error": str(error)}), flush=True)
        reference = path if reference is None else reference
        gap = float(np.abs(path - reference).max()) if path.shape == reference.shape else math.inf
        print(json.dumps({"rate": seconds / (time.monotonic() - began), "gap": gap}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]))

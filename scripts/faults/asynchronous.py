"""A pylibfranka client shaped as franka_ros2's asynchronous hardware. Usage: asynchronous.py HOST arm|base

One thread ramps a velocity up and down by the wall clock, and another answers each state with its latest value. When
its input closes, it adds a real step. It then prints a line of JSON with the error that ended the motion.
"""

import json
import os
import sys
import threading
import time

from pylibfranka import CartesianVelocities, ControlException, ControllerMode, JointVelocities, RealtimeConfig, Robot

RAMPS = {"base": 0.1, "arm": 0.3}  # m/s^2, as in franka_ros2's mobile bring-up, and rad/s^2
STEP = 0.5  # m/s or rad/s


class Controller:
    def __init__(self, ramp: float) -> None:
        self._ramp, self.velocity, self.step = ramp, 0.0, 0.0

    def update(self) -> None:
        """At 1 kHz: a triangle wave of 4 s that starts at zero."""
        began = time.monotonic()
        while True:
            elapsed = time.monotonic() - began
            self.velocity = self._ramp * (abs((elapsed - 1) % 4 - 2) - 1)
            time.sleep(0.001 - elapsed % 0.001)

    def step_at_end_of_input(self) -> None:
        sys.stdin.read()
        self.step = STEP


def main(host: str, job: str) -> None:
    sys.setswitchinterval(2e-4)  # pylibfranka keeps the interpreter's lock, so the other thread must ask for it often
    robot, controller = Robot(host, RealtimeConfig.kIgnore), Controller(RAMPS[job])
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))  # as for a user who is not root
    begin = robot.start_joint_velocity_control if job == "arm" else robot.start_cartesian_velocity_control
    control = begin(ControllerMode.JointImpedance)
    for work in (controller.update, controller.step_at_end_of_input):
        threading.Thread(target=work, daemon=True).start()
    print("moving", flush=True)
    cycles = after_step = 0
    try:
        while after_step < 100:
            control.readOnce()
            velocity = controller.velocity + controller.step
            cycles, after_step = cycles + 1, after_step + (controller.step > 0)
            control.writeOnce(
                JointVelocities([velocity] + [0] * 6) if job == "arm" else CartesianVelocities([velocity] + [0] * 5)
            )
        error = ""
    except ControlException as exception:
        error = str(exception)
    print(json.dumps({"cycles": cycles, "stepped": after_step > 0, "error": error}), flush=True)
    os._exit(0)  # a thread may still be reading the input


if __name__ == "__main__":
    main(*sys.argv[1:])

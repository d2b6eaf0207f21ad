"""A pylibfranka client shaped as franka_ros2's asynchronous hardware. Usage: asynchronous.py HOST arm|base

One thread runs a rate limiter on the wall clock, and another answers each state with its latest value. When its input
closes, it adds a real step. It then prints a line of JSON with the error that ended the motion.
"""

import gc
import json
import os
import sys
import threading
import time

from pylibfranka import CartesianVelocities, ControlException, ControllerMode, JointVelocities, RealtimeConfig, Robot

# Each element's top speed and acceleration. The base's are those of franka_ros2 3.5.
LIMITS = {
    "base": ([0.35, 0.35, 0, 0, 0, 0.5], [0.4, 0.4, 0, 0, 0, 0.3]),
    "arm": ([0.3, 0, 0, 0, 0, 0, 0], [0.3, 0, 0, 0, 0, 0, 0]),
}
GOALS, EACH = (1, 0, -1, 0), 2.0  # shares of the top speeds, and the seconds for which each is the goal
STEP = 0.5  # m/s or rad/s


class Controller:
    def __init__(self, speeds: list[float], accelerations: list[float]) -> None:
        self._speeds, self._accelerations = speeds, accelerations
        self.velocity, self.step = [0.0] * len(speeds), 0.0

    def update(self) -> None:
        """At 1 kHz. Each step is as long as the period that has passed, as ros2_control measures it."""
        began = last = time.monotonic()
        while True:
            now = time.monotonic()
            goal, period, last = GOALS[int((now - began) / EACH) % len(GOALS)], now - last, now
            self.velocity = [
                min(max(goal * top, velocity - most * period), velocity + most * period)
                for velocity, top, most in zip(self.velocity, self._speeds, self._accelerations, strict=True)
            ]
            time.sleep(0.001 - (now - began) % 0.001)

    def step_at_end_of_input(self) -> None:
        sys.stdin.read()
        self.step = STEP


def main(host: str, job: str) -> None:
    gc.disable()  # a collection would be its own pause
    sys.setswitchinterval(2e-4)  # pylibfranka keeps the interpreter's lock, so the other thread must ask for it often
    robot, controller = Robot(host, RealtimeConfig.kIgnore), Controller(*LIMITS[job])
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
            first, *others = controller.velocity
            first += controller.step
            cycles, after_step = cycles + 1, after_step + (controller.step > 0)
            control.writeOnce(
                JointVelocities([first, *others]) if job == "arm" else CartesianVelocities([first, *others])
            )
        error = ""
    except ControlException as exception:
        error = str(exception)
    print(json.dumps({"cycles": cycles, "stepped": after_step > 0, "error": error}), flush=True)
    os._exit(0)  # a thread may still be reading the input


if __name__ == "__main__":
    main(*sys.argv[1:])

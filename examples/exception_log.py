"""Keeps a log for `franka-sim explain` in Python, at full precision. Usage: python exception_log.py [ADDRESS]

libfranka keeps none for readOnce and writeOnce. As a demonstration, this program stops joint 1 too abruptly.
"""

import csv
import itertools
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from pylibfranka import ControlException, ControllerMode, JointVelocities, RealtimeConfig, Robot, RobotState

FIELDS = ("q", "q_d", "dq", "dq_d", "tau_J", "tau_ext_hat_filtered")


class Log:
    """`command` is q_d, dq_d, O_T_EE_d, O_dP_EE_d or tau_J_d, by the kind of motion."""

    def __init__(self, command: str, width: int = 7, rows: int = 50) -> None:
        self._header = ["time", "success_rate", *(f"state.{name}[{i}]" for name in FIELDS for i in range(7))]
        self._header += (f"cmd.{command}[{i}]" for i in range(width))
        self._rows: deque[list[float]] = deque(maxlen=rows)
        self._sent: Sequence[float] = [0.0] * width

    def read(self, state: RobotState) -> None:
        """A row has a command, and the state that came after it."""
        values = (value for name in FIELDS for value in getattr(state, name))
        self._rows.append([round(1000 * state.time.to_sec()), state.control_command_success_rate, *values, *self._sent])

    def sent(self, values: Sequence[float]) -> None:
        self._sent = list(values)

    def save(self, path: str) -> Path:
        """Returns the file's name, which is log.2.csv, log.3.csv and so on if log.csv exists.

        The exception hides the state after the last command, so the one before stands in for it.
        """
        first = Path(path)
        names = itertools.chain([first], (first.with_suffix(f".{n}{first.suffix}") for n in itertools.count(2)))
        free = next(name for name in names if not name.exists())
        time, _, *state = self._rows[-1][: -len(self._sent)]
        with free.open("x", newline="") as file:
            csv.writer(file).writerows([self._header, *self._rows, [time + 1, 0, *state, *self._sent]])
        return free


if __name__ == "__main__":
    robot = Robot(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1", RealtimeConfig.kIgnore)
    log, elapsed = Log("dq_d"), 0.0
    control = robot.start_joint_velocity_control(ControllerMode.JointImpedance)
    try:
        while True:
            state, period = control.readOnce()
            log.read(state)
            elapsed += period.to_sec()
            dq = [0.5 * elapsed if elapsed < 0.6 else 0.0, 0, 0, 0, 0, 0, 0]
            log.sent(dq)
            control.writeOnce(JointVelocities(dq))
    except ControlException as error:
        print(f"{error}\nwrote {log.save('log.csv')}")

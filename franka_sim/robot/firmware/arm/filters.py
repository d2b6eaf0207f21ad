"""The low-pass filters on commands that protocols 4 and 5 can set on the robot's side, with SetFilters.

    filtered = echo + gain (command - echo),    gain = DT / (DT + 1 / (2 pi cutoff))

The echo is the last filtered command, and the cut-off is in Hz. libfranka's own filter is the same.
"""

import math

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import kernel
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.records import ArmData

OFF = 1000.0  # Hz: the cut-off that turns a filter off
FILTERS = ("joint_position", "joint_velocity", "cartesian_position", "cartesian_velocity", "controller")


def low_pass_gain(cutoff: float) -> float:
    return DT / (DT + 1 / (math.tau * cutoff))


@kernel
def low_pass(arm: ArmData, which: int, command: Array, echo: Array) -> bool:
    """Filters part of a command in place, with the filter at that place in FILTERS. Returns whether that one is on."""
    gain = arm.filter_gains[which]
    for i in range(len(command) if gain < 1.0 else 0):
        command[i] = echo[i] + gain * (command[i] - echo[i])
    return bool(gain < 1.0)

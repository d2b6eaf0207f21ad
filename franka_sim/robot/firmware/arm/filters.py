"""The low-pass filters that protocols 4 and 5 can set on the robot's side, with SetFilters."""

import math
from collections.abc import Mapping

from franka_sim._util.rigid import nearest_rotation
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.records import RobotCommand, RobotState

OFF = 1000.0  # Hz
# The name of the cut-off, and the fields of the command and of its echo.
_TORQUE = ("controller", "tau_J_d", "tau_J_d")
_GENERATORS = {
    Generator.JointPosition: ("joint_position", "q_c", "q_d"),
    Generator.JointVelocity: ("joint_velocity", "dq_c", "dq_d"),
    Generator.CartesianPosition: ("cartesian_position", "O_T_EE_c", "O_T_EE_c"),
    Generator.CartesianVelocity: ("cartesian_velocity", "O_dP_EE_c", "O_dP_EE_c"),
}


def low_pass_gain(cutoff: float) -> float:
    """The share of a new value that passes in one tick, for a first-order filter with this cut-off in Hz."""
    return DT / (DT + 1 / (math.tau * cutoff))


def low_pass(cutoffs: Mapping[str, float], generator: Generator, command: RobotCommand, state: RobotState) -> None:
    """Filters the command in place, against the echo, as libfranka's own filter does."""
    for name, field, echo in (_TORQUE, _GENERATORS[generator]):
        cutoff = cutoffs[f"{name}_filter_frequency"]
        if cutoff < OFF:
            gain = low_pass_gain(cutoff)
            command[field] = state[echo] + gain * (command[field] - state[echo])
            if field == "O_T_EE_c":
                axes = command[field].reshape(4, 4)[:3, :3]
                axes[:] = nearest_rotation(axes)

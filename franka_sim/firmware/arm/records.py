"""The memory that the arm's kernels work in."""

from typing import Annotated

import numpy as np

from franka_sim._util.jit import Record
from franka_sim.fci.robot import COMMAND, STATE


def reals(shape: int | tuple[int, ...], names: str) -> list[tuple[str, np.dtype[np.generic]]]:
    return [(name, np.dtype((np.float64, shape))) for name in names.split()]


CHAIN = np.dtype(
    [
        *reals((8, 16), "frames"),  # links 1 to 7, then the end effector, in the base frame
        *reals((7, 6), "J"),  # row i: the end effector's twist for unit speed of joint i
    ]
)
ARM = np.dtype(
    [
        # The nominal model. Link 7 includes the configured end effector and load.
        *reals((8, 16), "origins"),  # of joints 1 to 7 in their parents, then of the end effector in link 7
        *reals((7, 3), "com"),
        *reals((7, 9), "inertia"),
        *reals(7, "mass armature"),
        *reals((10, 8), "capsules"),  # link, radius, and both ends in that link
        ("capsule_count", np.int64),
        # Limits.
        *reals(7, "lower upper velocity acceleration jerk effort braking"),
        *reals(7, "envelope_lower envelope_upper velocity_offset deceleration_limit"),
        *reals((2, 3), "cartesian"),
        *reals((), "rounding"),
        # Settings.
        *reals(7, "K_theta D_theta"),
        *reals(6, "K_x D_x"),
        *reals((), "K_nullspace torque_gain joint_discontinuity_scale"),
        *reals((2, 2, 13), "thresholds"),  # by phase; lower or upper; 7 joints, then 6 axes
        ("phase", np.int64),  # 0 while accelerating, else 1
        # The motion.
        *reals(7, "dddq_d start_offset feed_forward q_ik goal speed_cap tau_lagged friction ddq"),
        *reals(6, "dddP_c"),
        *reals((), "dddelbow_c"),
        *reals(2, "maximum_deviation"),
        *reals(7, "lowest highest"),  # the range, widened to hold the pose in which the motion began
        *reals((), "least_clearance"),  # likewise
        ("measured", CHAIN),
        ("desired", CHAIN),
        # Scratch.
        *reals((6, 6), "factor"),
        *reals(6, "vector"),
        *reals(7, "torque zeros"),
    ]
)

Chain = Annotated[Record, CHAIN]
ArmData = Annotated[Record, ARM]
State = Annotated[Record, STATE]
Command = Annotated[Record, COMMAND]

"""The memory that the arm's kernels work in."""

from typing import Annotated

import numpy as np

from franka_sim._util.jit import Record
from franka_sim.robot.fci.robot import COMMAND, STATE


def reals(shape: int | tuple[int, ...], names: str) -> list[tuple[str, np.dtype[np.generic]]]:
    return [(name, np.dtype((np.float64, shape))) for name in names.split()]


HISTORY = 9  # ticks; enough for the longest delay that a dynamics file may give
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
        *reals(7, "mass stiffness motor_inertia torque_gain torque_momentum"),
        *reals((10, 8), "capsules"),  # link, radius, and both ends in that link
        ("capsule_count", np.int64),
        *reals((), "delay_ticks tracking_lag damping_ratio"),
        ("ideal_sensors", np.int64),
        # Limits.
        *reals(7, "lower upper velocity acceleration jerk effort braking"),
        *reals(7, "envelope_lower envelope_upper velocity_offset deceleration_limit"),
        *reals((2, 3), "cartesian"),
        *reals((), "rounding"),
        # Settings.
        *reals(7, "K_theta D_theta"),
        *reals(6, "K_x D_x"),
        *reals((), "K_nullspace joint_discontinuity_scale"),
        *reals((2, 2, 13), "thresholds"),  # by phase; lower or upper; 7 joints, then 6 axes
        ("phase", np.int64),  # 0 while accelerating, else 1
        # The motion.
        *((name, np.int64) for name in ("generator", "controller", "commands_pose", "commands_elbow")),
        *reals((), "ik_reach"),  # s of full speed
        *reals(7, "dddq_d start_offset feed_forward q_ik goal speed_cap friction link_q link_dq link_ddq"),
        *reals(7, "tau_lagged tau_step"),  # the torque loop's output, and its last change
        *reals((HISTORY, 7), "tau_history"),  # the client's last torques, the newest first
        *reals(7, "stopped_at"),  # after a collision, where each joint came to rest
        *reals(6, "dddP_c"),
        *reals((), "dddelbow_c"),
        *reals(2, "maximum_deviation"),
        *reals(7, "lowest highest"),  # the range, widened to hold the pose in which the motion began
        *reals((), "least_clearance"),  # likewise
        *reals((), "least_singular_value"),  # of the Jacobian, so far
        ("measured", CHAIN),
        ("desired", CHAIN),
        ("links", CHAIN),  # as they truly stand
        # Scratch.
        *reals((6, 6), "factor"),
        *reals(6, "vector"),
        *reals(7, "torque zeros model_torque"),
    ]
)

Chain = Annotated[Record, CHAIN]
ArmData = Annotated[Record, ARM]
State = Annotated[Record, STATE]
Command = Annotated[Record, COMMAND]

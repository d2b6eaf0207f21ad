"""The base's pose and its twist (six numbers, in its own frame): as its wheels tell them, and as they truly are."""

import math

import numpy as np

from franka_sim._util.rigid import Matrix, transform
from franka_sim.robot.description.robots import BaseDescription
from franka_sim.robot.description.running_gear import WHEEL_JOINTS
from franka_sim.server.ipc.messages.drive import Observation

VARIANCE = 0.001
"""Of each entry of the estimate's pose and twist, in SI units: the default of franka_ros2's swerve controller."""


def estimated_pose(seen: Observation, floor: float) -> Matrix:
    """The pose by odometry, which an FCI client reads as O_T_EE. Wheels tell no slope, so it is level at `floor`."""
    assert seen.odometry
    x, y, yaw = seen.odometry
    return transform((x, y, floor), (0, 0, yaw))


def estimated_twist(seen: Observation, base: BaseDescription) -> list[float]:
    """The least-squares fit to the modules' rim velocities. A module at (x, y) moves at (vx - wz y, vy + wz x)."""
    rows, rims = [], []
    for (x, y), steering, wheel in zip(base.modules, WHEEL_JOINTS[::2], WHEEL_JOINTS[1::2], strict=True):
        angle = seen.joints[steering][0]
        speed = seen.joints[wheel][1] * base.wheel_radius
        rows += [(1, 0, -y), (0, 1, x)]
        rims += [speed * math.cos(angle), speed * math.sin(angle)]
    vx, vy, wz = np.linalg.lstsq(rows, rims, rcond=None)[0].tolist()
    return [vx, vy, 0.0, 0.0, 0.0, wz]


def true_twist(seen: Observation, true_pose: Matrix) -> list[float]:
    assert seen.base_motion
    return [*(np.reshape(seen.base_motion, (2, 3)) @ true_pose[:3, :3]).ravel().tolist()]

"""Poses as the control API gives them."""

from franka_sim._util.rigid import Matrix, quaternion, roll_pitch_yaw
from franka_sim.api.answers import Pose


def pose_json(pose: Matrix) -> Pose:
    return {"position": pose[:3, 3].tolist(), "quaternion": quaternion(pose), "rpy": list(roll_pitch_yaw(pose))}

"""LeRobot's plugin for franka-rig-sim: `--robot.type=franka_sim` and `--env.type=franka_sim`."""

from lerobot_robot_franka_sim.env import FrankaSimEnv
from lerobot_robot_franka_sim.robot import FrankaSim, FrankaSimConfig

__all__ = ["FrankaSim", "FrankaSimConfig", "FrankaSimEnv"]

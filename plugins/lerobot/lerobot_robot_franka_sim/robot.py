"""The robot, for lerobot-record, lerobot-replay and lerobot-teleoperate. Each action takes one frame of robot time."""

import logging
from dataclasses import dataclass
from typing import Any

import gymnasium
from lerobot.robots import Robot, RobotConfig

from lerobot_robot_franka_sim.options import SCENE_ID, Options

log = logging.getLogger(__name__)


@RobotConfig.register_subclass("franka_sim")
@dataclass(kw_only=True)
class FrankaSimConfig(Options, RobotConfig):
    fps: int = 30
    seed: int = 0


class FrankaSim(Robot):
    config_class, name = FrankaSimConfig, "franka_sim"

    def __init__(self, config: FrankaSimConfig) -> None:
        super().__init__(config)
        self.config, self.cameras = config, dict.fromkeys(config.views)  # lerobot-record counts them
        self._env: Any = gymnasium.make(SCENE_ID, **config.arguments(config.fps)).unwrapped
        self._observation: dict[str, Any] | None = None
        self._solved = False

    @property
    def observation_features(self) -> dict[str, object]:
        shape = (self.config.height, self.config.width, 3)
        return {**dict.fromkeys(self._env.state_names, float), **dict.fromkeys(self.config.views, shape)}

    @property
    def action_features(self) -> dict[str, type]:
        return dict.fromkeys(self._env.action_names, float)

    @property
    def is_connected(self) -> bool:
        return self._observation is not None

    @property
    def is_calibrated(self) -> bool:
        return True

    def connect(self, calibrate: bool = True) -> None:
        self._observation, _ = self._env.reset(seed=self.config.seed)

    def calibrate(self) -> None:
        """Its joints need none."""

    def configure(self) -> None:
        """All settings act from the start."""

    def get_observation(self) -> dict[str, Any]:
        if self._observation is None:
            raise ConnectionError("connect the robot first")
        images = {name: self._observation[f"camera.{name}"] for name in self.config.views}
        return dict(zip(self._env.state_names, self._env.state(), strict=True)) | images

    def send_action(self, action: dict[str, Any]) -> dict[str, Any]:
        """A reflex raises an error, as on the robot."""
        names = self._env.action_names
        if missing := [name for name in names if name not in action]:
            raise ValueError(f"the action lacks {', '.join(missing)}; --robot.control is {self.config.control}")
        self._observation, _, _, _, info = self._env.step([float(action[name]) for name in names])
        if "reflex" in info:
            raise RuntimeError(info["reflex"])
        if info["is_success"] and not self._solved:
            log.info("the task is solved at %.3f s", info["time"])
        self._solved = info["is_success"]
        return action

    def disconnect(self) -> None:
        self._observation = None
        self._env.close()

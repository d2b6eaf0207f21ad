"""The robot, for lerobot-rollout, lerobot-replay and lerobot-record. Each action takes one frame of robot time.

lerobot-rollout's `--fps` and `--dataset.fps` must equal the robot's rate, and its durations are by the wall clock.
"""

import logging
from dataclasses import dataclass
from typing import Any

from lerobot.configs import parser
from lerobot.robots import Robot, RobotConfig

from lerobot_robot_franka_sim.options import Options, is_recording
from lerobot_robot_franka_sim.origin import feature

log = logging.getLogger(__name__)

_HOMING = "homing.pos"
"""An observation that is no feature, so no policy sees it or sends it.

After an episode, lerobot-rollout sends back every `.pos` of the first observation. This one tells that from an action.
"""
_LEROBOTS_FPS = 30


@RobotConfig.register_subclass("franka_sim")
@dataclass(kw_only=True)
class FrankaSimConfig(Options, RobotConfig):
    seed: int = 0


class FrankaSim(Robot):
    config_class, name = FrankaSimConfig, "franka_sim"

    def __init__(self, config: FrankaSimConfig) -> None:
        super().__init__(config)
        self.config = config
        self._env = config.settle("robot")
        self.cameras = dict.fromkeys(config.views or ())  # lerobot-record counts them
        self._set_pace(config.command("robot"))
        self._seed = config.seed
        self._has_acted = False
        self._observation: dict[str, Any] | None = None
        self._solved = False

    @property
    def observation_features(self) -> dict[str, object]:
        shape = (self.config.height, self.config.width, 3)
        return {**dict.fromkeys(map(feature, self._env.state_names), float), **dict.fromkeys(self.cameras, shape)}

    @property
    def action_features(self) -> dict[str, type]:
        return dict.fromkeys(map(feature, self._env.action_names), float)

    @property
    def is_connected(self) -> bool:
        return self._observation is not None

    @property
    def is_calibrated(self) -> bool:
        return True

    def connect(self, calibrate: bool = True) -> None:
        self._observation, _ = self._env.reset(seed=self._seed)
        self._has_acted = self._solved = False

    def calibrate(self) -> None:
        """Its joints need none."""

    def configure(self) -> None:
        """All settings act from the start."""

    def get_observation(self) -> dict[str, Any]:
        if self._observation is None:
            raise ConnectionError("connect the robot first")
        images = {name: self._observation[f"camera/{name}"] for name in self.cameras}
        state = dict(zip(self._env.state_names, self._env.state(), strict=True))
        return state | {feature(name): value for name, value in state.items()} | images | {_HOMING: 0.0}

    def send_action(self, action: dict[str, Any]) -> dict[str, Any]:
        """Takes a dataset's names or the features'. A reflex raises an error, as on the robot.

        The way back to the start is a reset to the next seed, since nobody can put the props back by hand.
        """
        if _HOMING in action:
            if self._has_acted:
                self._seed += 1
                self.connect()
            return action
        names = [name if name in action else feature(name) for name in self._env.action_names]
        if missing := [name for name in names if name not in action]:
            raise ValueError(f"the action lacks {', '.join(missing)}; --robot.control is {self.config.control}")
        self._observation, _, _, _, info = self._env.step([float(action[name]) for name in names])
        self._has_acted = True
        if "reflex" in info:
            raise RuntimeError(info["reflex"])
        if info["is_success"] and not self._solved:
            log.info("the task is solved at %.3f s", info["time"])
        self._solved = info["is_success"]
        return action

    def disconnect(self) -> None:
        self._observation = None
        self._env.close()

    def _set_pace(self, command: Any) -> None:
        """Gives the command's loop, and the dataset that it records, the robot's rate. Refuses any other."""
        if getattr(command, "interpolation_multiplier", 1) != 1:
            raise ValueError("leave --interpolation_multiplier out: the robot interpolates between actions at 1 kHz")
        for flag, owner in {"fps": command, "dataset.fps": is_recording(command) and command.dataset}.items():
            if (rate := getattr(owner, "fps", self.config.fps)) == self.config.fps:
                continue
            if rate != _LEROBOTS_FPS or parser.parse_arg(flag):
                raise ValueError(f"--{flag} is {rate:g}, but the robot's rate is {self.config.fps}; leave --{flag} out")
            owner.fps = self.config.fps

"""The environment, for lerobot-eval and for evaluation during lerobot-train."""

from dataclasses import dataclass
from typing import Any

import gymnasium
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.envs.configs import EnvConfig

from lerobot_robot_franka_sim.options import SCENE_ID, AsLeRobot, Options

_ID = "FrankaSim/LeRobot-v0"


def make(**arguments: Any) -> AsLeRobot:
    return AsLeRobot(gymnasium.make(SCENE_ID, disable_env_checker=True, **arguments))


@EnvConfig.register_subclass("franka_sim")
@dataclass
class FrankaSimEnv(Options, EnvConfig):
    time_limit: float = 30.0

    def create_envs(self, *arguments: Any, **more: Any) -> Any:
        """LeRobot calls this once it knows its policy, and before it reads `features`."""
        env = self.settle("env")
        self.features = {
            "action": PolicyFeature(FeatureType.ACTION, env.action_space.shape),
            "agent_pos": PolicyFeature(FeatureType.STATE, (len(env.state_names),)),
        }
        self.features_map = {"action": "action", "agent_pos": "observation.state"}
        for name in self.views or ():
            self.features[f"pixels/{name}"] = PolicyFeature(FeatureType.VISUAL, (self.height, self.width, 3))
            self.features_map[f"pixels/{name}"] = f"observation.images.{name}"
        env.close()
        return super().create_envs(*arguments, **more)

    @property
    def gym_id(self) -> str:
        return _ID

    @property
    def gym_kwargs(self) -> dict[str, Any]:
        return self.arguments() | {"time_limit": self.time_limit, "render_mode": "rgb_array"}


gymnasium.register(_ID, "lerobot_robot_franka_sim.env:make", order_enforce=False)

"""The options that the robot and the environment share, and the observations as a dataset of ours has them."""

from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np

SCENE_ID = "franka_sim.gym:FrankaSim/Scene-v0"


@dataclass(kw_only=True)
class Options:
    """As the environment's. `views` are its cameras, because LeRobot has its own meaning for that word."""

    scene: str = "pick-place"
    control: str = "joint_position"
    views: list[str] = field(default_factory=list)
    width: int = 320
    height: int = 240
    latency: float = 0.0
    sensors: str | None = None
    camera_quality: str | None = None

    def arguments(self, fps: int) -> dict[str, Any]:
        names = ("scene", "control", "width", "height", "latency", "sensors", "camera_quality")
        return {"hz": fps, "cameras": self.views, **{name: getattr(self, name) for name in names}}


class AsLeRobot(gymnasium.ObservationWrapper[Any, Any, Any]):
    """`agent_pos` is a dataset's `observation.state`, and `pixels` has its cameras."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        inner: Any = env.unwrapped
        self._state, self.task_description = inner.state, inner.task_description
        self._max_episode_steps, self.task = inner._max_episode_steps, inner.task_description  # LeRobot asks for these
        images = {
            key.removeprefix("camera."): space
            for key, space in inner.observation_space.items()
            if key.startswith("camera.")
        }
        self._cameras = list(images)
        spaces: dict[str, Any] = {"agent_pos": gymnasium.spaces.Box(-1e6, 1e6, (len(inner.state_names),))}
        self.observation_space = gymnasium.spaces.Dict(
            spaces | ({"pixels": gymnasium.spaces.Dict(images)} if images else {})
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """LeRobot's options are for its own wrappers."""
        return super().reset(seed=seed)

    def observation(self, observation: Any) -> dict[str, Any]:
        pixels = {name: observation[f"camera.{name}"] for name in self._cameras}
        return {"agent_pos": np.float32(self._state()), **({"pixels": pixels} if pixels else {})}

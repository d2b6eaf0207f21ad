"""The options that the robot and the environment share, and the observations as a dataset of ours has them."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from lerobot.utils.constants import HF_LEROBOT_HOME

from lerobot_robot_franka_sim.origin import Origin, check_actions, dataset_of_policy, of_dataset

SCENE_ID = "franka_sim.gym:FrankaSim/Scene-v0"
_IMAGES = "observation.images."


@dataclass(kw_only=True)
class Options:
    """As the environment's. `views` are its cameras, because LeRobot has its own meaning for that word.

    Those from `scene` to `height` are the policy's or the dataset's unless they are given.

    The dataset is the one that the policy's train_config.json names, and `scene` is that of its last episode, or else
    `pick-place`. A `control` or an `fps` that differs from the dataset's is refused. Where a dataset does not state its
    control, angles count as `joint_position` and poses as `ee_pose`, unless `joint_impedance` or `cartesian_impedance`
    is given.
    """

    scene: str | None = None
    control: str | None = None
    fps: int | None = None
    views: list[str] | None = None
    width: int | None = None
    height: int | None = None
    gains: dict[str, list[float]] | None = None
    latency: float = 0.0
    sensors: str | None = None
    camera_quality: str | None = None

    def arguments(self) -> dict[str, Any]:
        names = ("scene", "control", "width", "height", "gains", "latency", "sensors", "camera_quality")
        return {"hz": self.fps, "cameras": self.views, **{name: getattr(self, name) for name in names}}

    def settle(self, part: str) -> Any:
        """Fills in the options that were left out, and returns an environment with them.

        `part` is `robot` or `env`. Raises ValueError if an option does not fit the command's policy or dataset.
        """
        command = self.command(part)
        policy = getattr(command, "policy", None)
        origin = self._origin(command, part)
        self.scene = self.scene or origin.scene or "pick-place"
        self.control = origin.choose(f"--{part}.control", "control", self.control, "joint_position")
        self.fps = origin.choose(f"--{part}.fps", "fps", self.fps, 15 if self.control == "droid" else 30)
        inputs = getattr(policy, "input_features", None) or {}
        images = {key.removeprefix(_IMAGES): each.shape for key, each in inputs.items() if key.startswith(_IMAGES)}
        _, height, width = next(iter(images.values()), (3, 240, 320))
        self.views = [*images] if self.views is None else self.views
        self.width = self.width or width
        self.height = self.height or height
        env: Any = gymnasium.make(SCENE_ID, **self.arguments()).unwrapped
        action = (getattr(policy, "output_features", None) or {}).get("action")
        check_actions(origin, action and action.shape[0], env.action_names, f"--{part}")
        return env

    def command(self, part: str) -> Any:
        """The configuration of the LeRobot command that these options are a part of, or None in any other program.

        LeRobot tells a plugin nothing of its policy or dataset, but each of its commands holds them in `cfg`.
        """
        callers = (each.frame.f_locals.get("cfg") for each in inspect.stack(0))
        return next((cfg for cfg in callers if getattr(cfg, part, None) is self), None)

    def _origin(self, command: Any, part: str) -> Origin:
        dataset = getattr(command, "dataset", None)
        if dataset and not is_recording(command):
            return of_dataset(Path(dataset.root or HF_LEROBOT_HOME / dataset.repo_id))
        if not (folder := getattr(getattr(command, "policy", None), "pretrained_path", None)):
            return Origin()
        root = dataset_of_policy(Path(folder), HF_LEROBOT_HOME)
        origin = of_dataset(root) if root else Origin()
        if not (origin.name or (self.control and self.fps)):
            cause = f"its dataset is no longer in {root}" if root else "it is no folder with a train_config.json"
            fix = f"give --{part}.control and --{part}.fps"
            raise ValueError(f"the control and the rate of the policy {folder} are unknown, because {cause}; {fix}")
        return origin


def is_recording(command: Any) -> bool:
    """Whether the command writes its dataset, and does not read it."""
    return hasattr(getattr(command, "dataset", None), "episode_time_s")


class AsLeRobot(gymnasium.ObservationWrapper[Any, Any, Any]):
    """`agent_pos` is a dataset's `observation.state`, and `pixels` has its cameras."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        inner: Any = env.unwrapped
        self._state, self.task_description = inner.state, inner.task_description
        self._max_episode_steps, self.task = inner._max_episode_steps, inner.task_description  # LeRobot asks for these
        images = {
            key.removeprefix("camera/"): space
            for key, space in inner.observation_space.items()
            if key.startswith("camera/")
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
        pixels = {name: observation[f"camera/{name}"] for name in self._cameras}
        return {"agent_pos": np.float32(self._state()), **({"pixels": pixels} if pixels else {})}

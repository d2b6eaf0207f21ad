"""Replays real DROID episodes in the environment, and prints how far its arm and gripper are from the real ones.

    python scripts/real_arms/droid_episodes.py FOLDER [--hz HZ] [--latency SECONDS]

FOLDER has an .npz file for each episode, with DROID's arrays under their own names. The scene is a Panda with a 2F-85,
raised clear of the floor. Grasped objects and contacts are not known, so they are missing. That shows most in the
episode with the largest error.

In these episodes, DROID's recorder sends an action 0.93 of a step after its observation, which is the default latency.
"""

import argparse
import itertools
import logging
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from franka_sim.api.control import DROID_HZ
from franka_sim.apps.learning.env import FrankaEnv
from franka_sim.robot.tools.robotiq.linkage import STROKE

Array = NDArray[np.float64]
LATENCY = 0.062
"""From a reading until its action is sent, in s. An action's own reading lies 0.93 of the way to the next row's."""


@dataclass(frozen=True)
class Episode:
    """One row for each step: the readings, and the action that followed them. A gripper is 0 open and 1 closed."""

    q: Array
    gripper: Array
    targets: Array
    gripper_targets: Array

    @classmethod
    def read(cls, path: Path) -> "Episode":
        file = np.load(path)
        readings = [f"observation.state.{part}_position" for part in ("joint", "gripper")]
        actions = [f"action.{part}_position" for part in ("joint", "gripper")]
        return cls(*(file[name].astype(float) for name in readings + actions))


@dataclass(frozen=True)
class Errors:
    """One episode's RMS errors."""

    arm: float
    """In rad, as the mean of the joints."""
    gripper: float
    """As a share of the stroke, until the real gripper first meets an object."""


def environment(episodes: Iterable[Episode], control: str, hz: int, latency: float) -> FrankaEnv:
    """An environment with a keyframe at the start of each episode, named by its place."""
    lines = ['version = 1\nrig = "cell"\narms.arm = { robot = "panda", tool = "robotiq-2f85", position = [0, 0, 1] }']
    lines += [f"keyframes.e{index}.arms.arm = {each.q[0].tolist()}" for index, each in enumerate(episodes)]
    with tempfile.TemporaryDirectory() as folder:
        (scene := Path(folder, "raised.toml")).write_text("\n".join(lines))
        thresholds = {"torque_threshold": 40, "force_threshold": 40}
        return FrankaEnv(scene=str(scene), control=control, hz=hz, latency=latency, **thresholds)


def replay(env: FrankaEnv, observation: Mapping[str, NDArray[np.float32]], episode: Episode) -> Errors:
    """Gives the logged targets in turn, from the observation of a reset."""
    actions = np.column_stack([episode.targets, STROKE * (1 - episode.gripper_targets)])
    q, gripper = [], []
    for action in actions:
        q.append(observation["arm.q"])
        gripper.append(1 - observation["arm.gripper"][0] / STROKE)
        observation, _, _, _, info = env.step(action)
        if "reflex" in info:
            raise SystemExit(info["reflex"])
    free = slice(_first_contact(episode))
    return Errors(float(_rms(q - episode.q).mean()), float(_rms((gripper - episode.gripper)[free])))


def _first_contact(episode: Episode) -> int | None:
    """The first row at which fingers that are partly closed, and told to close much further, have slowed."""
    is_slow = np.diff(episode.gripper, append=1) < 0.04
    blocked = is_slow & (episode.gripper > 0.1) & (episode.gripper_targets > episode.gripper + 0.2)
    return int(blocked.argmax()) if blocked.any() else None


def _rms(errors: Array) -> Array:
    return np.asarray(np.sqrt(np.mean(errors**2, axis=0)))


def score(
    folder: Path, control: str, hz: int = DROID_HZ, latency: float = LATENCY, seeds: Sequence[int] = ()
) -> list[Errors]:
    """Each episode's errors. A seed draws the offsets of the torque sensors; without seeds, there are none."""
    episodes = [Episode.read(path) for path in sorted(folder.glob("*.npz"))]
    if not episodes:
        raise SystemExit(f"{folder} has no .npz file")
    errors = []
    with environment(episodes, control, hz, latency) as env:
        for seed, (index, episode) in itertools.product(seeds or [0], enumerate(episodes)):
            options = {"keyframe": f"e{index}", "vary": {"sensor_offset": 1 if seeds else 0}}
            errors.append(replay(env, env.reset(seed=seed, options=options)[0], episode))
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hz", type=int, default=DROID_HZ)
    parser.add_argument("--latency", type=float, default=LATENCY)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    for name, control, latency, seeds in (
        ("joint_impedance", "joint_impedance", args.latency, ()),
        ("the same, with drawn sensor offsets", "joint_impedance", args.latency, range(10)),
        ("the same, with no latency", "joint_impedance", 0.0, ()),
        ("joint_position", "joint_position", args.latency, ()),
    ):
        errors = score(args.folder, control, args.hz, latency, seeds)
        arm = 1000 * np.array([each.arm for each in errors])
        gripper = 100 * np.mean([each.gripper for each in errors])
        print(f"{name}: arm {arm.mean():.1f} mrad ({arm.min():.1f} to {arm.max():.1f}), gripper {gripper:.1f}%")
    episodes = [Episode.read(path) for path in sorted(args.folder.glob("*.npz"))]
    servo = np.mean([_rms(each.targets[:-1] - each.q[1:]).mean() for each in episodes])
    print(f"a servo that reaches each target within a step: arm {1000 * servo:.1f} mrad")


if __name__ == "__main__":
    main()

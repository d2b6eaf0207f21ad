"""An episode's actions, for teleoperation's replay. The dataset may be any in LeRobot's v2 or v3 format."""

import dataclasses
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from franka_sim._util.schema import Invalid
from franka_sim.apps.recording.datasets.action_names import Series, Unmapped, are_angles, set_points
from franka_sim.apps.recording.datasets.check import Checker
from franka_sim.apps.recording.datasets.folder import INFO, NOTES, Folder, Unusable, episode_files
from franka_sim.apps.recording.datasets.info import SET_POINTS, Feature, Info, read_info
from franka_sim.robot.description.robots import ArmDescription

_DROID_STEP = 0.2  # rad by which a "joint velocity" of 1 puts the target ahead of the joint
_OPENPI_DROID = {"actions": [8], "joint_position": [7], "gripper_position": [1]}
"""The features, with their shapes, of what openpi's converter for DROID writes."""
_LEROBOT_DROID = {"action.joint_position", "action.cartesian_velocity", "action.gripper_position"}


def read_actions(
    root: Path, episode: int, arms: Mapping[str, ArmDescription] | None = None
) -> tuple[float, list[dict[str, float]]]:
    """Returns the frame rate, and each frame's action by name, with the names of those arms' joints and grippers."""
    try:
        folder = Folder(root, root)
        is_ours = os.path.lexists(folder.source(NOTES))
        fps, actions = _read(folder, episode, is_ours)
        named = {each.name: each.values for each in reversed(actions)} | set_points(actions, arms or {}, is_ours)
        return fps, [dict(zip(named, frame, strict=True)) for frame in np.transpose([*named.values()]).tolist()]
    except Invalid as invalid:
        key = "episode" if invalid.key == "episode" else "dataset_path"
        raise Invalid(f"leader.{key}", invalid.problem) from None
    except Unmapped as error:
        raise Invalid("leader.dataset_path", f"{root} cannot be replayed: {error}") from None
    except (Unusable, OSError, ValueError) as error:
        problem = f"{root} is not a LeRobot dataset that can be read: {error}"
        raise Invalid("leader.dataset_path", f"{problem}; restore it from a copy, or give another path") from None


def _read(folder: Folder, episode: int, is_ours: bool) -> tuple[float, list[Series]]:
    if is_ours:
        with folder.locked(writing=False) as descriptor:
            info = Checker(folder).check(descriptor, only=episode) or read_info(folder)
        files = episode_files(episode, [])[:1]
    else:
        info = read_info(folder)
        paths = sorted(folder.root.glob(f"data/**/episode_{episode:06d}.parquet"))  # as in v2
        paths = paths or sorted(folder.root.glob("data/**/[!._]*.parquet"))
        files = [str(path.relative_to(folder.root)) for path in paths]
    if not episode < info["total_episodes"]:
        raise Invalid("episode", f"the dataset has {info['total_episodes']}, counted from 0")
    features = info["features"]
    keys = _action_keys(info)
    is_openpis = all(key in features and features[key]["shape"] == shape for key, shape in _OPENPI_DROID.items())
    columns = _columns(folder, files, episode, {key: features[key] for key in keys + ["joint_position"] * is_openpis})
    actions = [Series(key, *each) for key in keys for each in zip(_names(features[key]), columns[key].T, strict=True)]
    if is_openpis and not are_angles(columns["actions"][:, :7]):
        actions = _droid_targets(columns["actions"], columns["joint_position"])
    elif features.keys() >= _LEROBOT_DROID:
        actions = [_closing(each) if "gripper" in each.words else each for each in actions]
    return info["fps"], actions


def _action_keys(info: Info) -> list[str]:
    """The features that hold actions: `action` or `actions` first, and then any such as `action.joint_position`."""
    numeric = [key for key, each in info["features"].items() if re.match("float|u?int|bool", each["dtype"])]
    keys = [SET_POINTS] if SET_POINTS in numeric else [key for key in numeric if re.match(r"actions?($|[._/])", key)]
    if not keys:
        raise Unmapped(f"it has no feature `action` or `actions`; {INFO} lists {', '.join(info['features'])}")
    return sorted(keys, key=lambda key: key not in ("action", "actions"))


def _names(feature: Feature) -> list[str]:
    """The names of a feature's numbers, also from under a key such as `motors`. Without them, the numbers' places."""
    names: object = feature.get("names")
    if isinstance(names, dict):
        are_places = all(isinstance(each, int) for each in names.values())
        names = sorted(names, key=names.__getitem__) if are_places else list(names.values())
    parts = names if isinstance(names, list) else []
    flat = [str(name) for part in parts for name in (part if isinstance(part, list) else [part])]
    size = math.prod(feature["shape"])
    return flat if len(flat) == len(set(flat)) == size else [str(place) for place in range(size)]


def _columns(
    folder: Folder, files: Sequence[str], episode: int, features: Mapping[str, Feature]
) -> dict[str, NDArray[np.float64]]:
    """The episode's values of each feature, of shape (frames, numbers)."""
    frames: dict[int, list[NDArray[np.float64]]] = {}
    for name in files:
        with folder.reading(name) as path:
            with path.open("rb") as file:
                if file.read(23) == b"version https://git-lfs":
                    raise Unmapped(f"{name} is a pointer of Git LFS; fetch its content with `git lfs pull`")
            has = pq.read_schema(path).names
            if missing := [key for key in (*features, "episode_index") if key not in has]:
                raise Unmapped(f"{name} has no column {missing[0]}, which {INFO} lists; it has {', '.join(has)}")
            order = [key for key in ("frame_index", "index") if key in has][:1]
            table = pq.read_table(path, columns=[*features, *order], filters=[("episode_index", "=", episode)])
            for row in table.to_pylist():
                numbers = [np.array(row[key], float).ravel() for key in features]
                for (key, feature), values in zip(features.items(), numbers, strict=True):
                    if len(values) != (size := math.prod(feature["shape"])) or not np.isfinite(values).all():
                        raise ValueError(f"a value of {key} is not {size} finite numbers, as {INFO} has it")
                frames[row[order[0]] if order else len(frames)] = numbers
    if not frames:
        raise Unusable(f"no file in {folder.root / 'data'} holds episode {episode}")
    return dict(zip(features, map(np.array, zip(*map(frames.__getitem__, sorted(frames)), strict=True)), strict=True))


def _droid_targets(actions: NDArray[np.float64], measured: NDArray[np.float64]) -> list[Series]:
    """The joint targets that DROID's controller makes of its "joint velocities" v: q + 0.2 rad v / max(1, max |v|).

    Its q is a later reading than the frame's own. In real episodes, the next frame's is much nearer to that.
    """
    velocities = actions[:, :7] / np.abs(actions[:, :7]).max(axis=1, keepdims=True, initial=1)
    targets = np.vstack([measured[1:], measured[-1:]]) + _DROID_STEP * velocities
    joints = [Series("actions", f"joint{number}", values) for number, values in enumerate(targets.T, 1)]
    return [*joints, _closing(Series("actions", "gripper", actions[:, 7]))]


def _closing(gripper: Series) -> Series:
    """DROID's gripper is closed at 1."""
    return dataclasses.replace(gripper, name=f"{gripper.name} (closed)")

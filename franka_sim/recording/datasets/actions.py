"""An episode's actions, for teleoperation's replay. The dataset may be any in LeRobot's v3 format."""

import os
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow.parquet as pq

from franka_sim._util.schema import Invalid
from franka_sim.recording.datasets.check import Checker, Unusable, read_info, reading
from franka_sim.recording.datasets.folder import INFO, NOTES, Folder, episode_files
from franka_sim.recording.datasets.info import SET_POINTS


def read_actions(root: Path, episode: int) -> tuple[int, list[dict[str, float]]]:
    """Returns the frame rate, and each frame's action by name."""
    try:
        return _read(Folder(root, root), episode)
    except Invalid as invalid:
        raise Invalid(
            "leader.episode" if invalid.key == "episode" else "leader.dataset_path", invalid.problem
        ) from None
    except (Unusable, OSError, ValueError) as error:
        problem = f"{root} is not a LeRobot v3 dataset that can be read: {error}"
        raise Invalid("leader.dataset_path", f"{problem}; restore it from a copy, or give another path") from None


def _read(folder: Folder, episode: int) -> tuple[int, list[dict[str, float]]]:
    if os.path.lexists(folder.source(NOTES)):
        with folder.locked(writing=False) as descriptor:
            info = Checker(folder).check(descriptor, only=episode) or read_info(folder)
        files = episode_files(episode, [])[:1]
    else:
        info = read_info(folder)
        files = [str(path.relative_to(folder.root)) for path in sorted(folder.root.glob("data/**/[!._]*.parquet"))]
    if not episode < info["total_episodes"]:
        raise Invalid("episode", f"the dataset has {info['total_episodes']}, counted from 0")
    with reading(folder, INFO):
        column = SET_POINTS if SET_POINTS in info["features"] else "action"
        names = [str(name) for name in cast("list[object]", info["features"][column]["names"])]
    actions: dict[int, dict[str, float]] = {}
    for name in files:
        with reading(folder, name) as path:
            table = pq.read_table(path, columns=["frame_index", column], filters=[("episode_index", "=", episode)])
            for frame, row in zip(table["frame_index"].to_pylist(), table[column].to_pylist(), strict=True):
                if len(row) != len(names) or not np.isfinite(row).all():
                    raise ValueError(f"an action is not {len(names)} finite numbers, as {INFO} names them")
                actions[int(frame)] = dict(zip(names, row, strict=True))
    if not actions:
        raise Unusable(f"no file in {folder.root / 'data'} holds episode {episode}")
    return int(info["fps"]), [actions[frame] for frame in sorted(actions)]

"""Brings the episodes in an earlier release's meta/franka_sim.json up to what this one writes.

It changes no file: the next save writes the result. That save also replaces version 1's quantiles in meta/stats.json,
which are means of the episodes' own. No other module knows the differences:

- Releases c32fdff and 412b435 gave an episode no `uuid`.
- c32fdff wrote no checksums, and its saves were not atomic. It wrote drafts to `.unsaved`, and moved the notes first,
  the episode's row of metadata after its data, and info.json, its draft `5`, last.

Until its next save, a changed bit in a dataset of c32fdff can therefore go unnoticed.
"""

import contextlib
import json
import os
import re
from pathlib import Path

import av
import numpy as np

from franka_sim._util.schema import parse
from franka_sim.apps.recording.datasets import statistics
from franka_sim.apps.recording.datasets.folder import NOTES, UNSAVED, Folder, episode_files, read_table, video_keys
from franka_sim.apps.recording.datasets.notes import Checksum, Entry, Json


def migrate(folder: Folder, episodes: list[Json], saved: int, only: int | None) -> tuple[list[Json], list[Json]]:
    """Returns the episodes, and apart from them the last one if a crash has cut its save short.

    `saved` is their number by info.json. With `only`, the files of all other episodes get just their sizes.
    """
    migrated: list[Json] = []
    for episode in episodes:
        migrated.append(episode := episode | {"uuid": episode.get("uuid")})
        if "files" not in episode:
            episode["files"] = files = {}
            entry = parse(Entry, episode)
            if len(migrated) == len(episodes) and entry.episode_index == saved and _was_cut_short(folder.root, saved):
                return migrated[:-1], [episode]
            for name in episode_files(entry.episode_index, video_keys(entry.stats)):
                with folder.reading(name) as path:
                    is_read = only in (None, entry.episode_index)
                    files[name] = vars(_checked(name, path, entry) if is_read else Checksum(path.stat().st_size, ""))
    return migrated, []


def remove_drafts(root: Path) -> None:
    for path in (root / UNSAVED).iterdir():
        if re.fullmatch(r"[0-5]|observation\.images\..+", path.name) and path.is_file():
            path.unlink()


def _was_cut_short(root: Path, index: int) -> bool:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        if json.loads((root / UNSAVED / "5").read_bytes())["total_episodes"] == index + 1:
            return True
    data, row = episode_files(index, [])
    return not any(os.path.lexists(root / name) for name in ([row] if index else [data, row]))


def _checked(name: str, path: Path, entry: Entry) -> Checksum:
    """The checksum of a file whose content is sound: a table agrees with the notes, and a video has all its frames."""
    found = {}
    if name.endswith(".mp4"):
        with av.open(str(path), format="mp4") as video:
            frames = sum(1 for packet in video.demux(video=0) if packet.size and not packet.is_corrupt)
            if (codec := video.streams.video[0].codec_context.name) not in ("h264", "hevc") or frames != entry.length:
                raise ValueError(f"it has {frames} frames of {codec}, and was written with {entry.length} of h264")
    elif name.startswith("data/"):
        table = read_table(path)
        columns = entry.stats.keys() - video_keys(entry.stats)
        found = {key: statistics.of_rows(np.array(table[key].to_pylist())) for key in columns}
    else:
        (row,) = read_table(path).to_pylist()
        if (row["episode_index"], row["length"], row["tasks"]) != (entry.episode_index, entry.length, [entry.task]):
            raise ValueError(f"it does not describe episode {entry.episode_index} of {NOTES}")
        found = {key: {kind: row[f"stats/{key}/{kind}"] for kind in each} for key, each in entry.stats.items()}
    if not all(statistics.agree(entry.stats[key], stats) for key, stats in found.items()):
        raise ValueError(f"its values are not those of episode {entry.episode_index} in {NOTES}")
    return Checksum.of(path)

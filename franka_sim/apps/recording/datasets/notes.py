"""meta/franka_sim.json: each episode's seed, scene, statistics and checksums.

Running totals are kept, so that one more episode does not mean parsing all the others again.

An entry of `episodes` has the `seed`, the `scene` as it was laid out, the task's scoring `thresholds`, `success`, the
packages' `versions`, a `uuid`, its statistics, and the size and SHA-256 of its `files`. `cut_short` is "shutdown",
"reset" or "close" if that saved an episode which nobody had ended, and otherwise null. An environment's episode also
has its `control`.
"""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from franka_sim._util.schema import parse
from franka_sim.apps.recording.datasets import statistics

VERSION = 2
Json = dict[str, object]
_END = b"]}"


@dataclass(frozen=True)
class Checksum:
    """A file's size in bytes, and its SHA-256 in hex."""

    size: int
    sha256: str

    @staticmethod
    def of(path: Path) -> "Checksum":
        with path.open("rb") as file:
            return Checksum(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


@dataclass(frozen=True)
class Entry:
    """The keys of an episode's entry that the next episode depends on."""

    episode_index: int
    task: str
    stats: dict[str, statistics.Stats]
    files: dict[str, Checksum]  # by their names in the dataset
    uuid: str | None  # tells whether an episode whose save was interrupted is in the dataset

    @property
    def length(self) -> int:
        return int(cast("list[int]", self.stats["index"]["count"])[0])


@dataclass(frozen=True)
class _Header:
    version: int
    episodes: list[Json]


class LaterVersion(Exception):
    """The file is from a later release than this one."""


def _opening(header: Json) -> bytes:
    return json.dumps(header | {"version": VERSION, "episodes": []}).encode().removesuffix(_END)


@dataclass(frozen=True)
class Notes:
    """The file as bytes, its episodes' entries, and their totals: frames, tasks and statistics."""

    parts: tuple[bytes, ...] = (_opening({}),)  # the file, without its closing brackets
    entries: tuple[Entry, ...] = ()
    frames: int = 0
    tasks: tuple[str, ...] = ()
    stats: dict[str, statistics.Stats] = field(default_factory=dict)  # pooled, without quantiles

    @property
    def totals(self) -> dict[str, int]:
        """The totals as info.json has them."""
        return {"total_episodes": len(self.entries), "total_frames": self.frames, "total_tasks": len(self.tasks)}

    def content(self) -> tuple[bytes, ...]:
        return (*self.parts, _END)

    def plus(self, added: Sequence[Json]) -> "Notes":
        """These notes with more entries, which are checked."""
        if not added:
            return self
        new = [parse(Entry, each) for each in added]
        if any(entry.episode_index != index for index, entry in enumerate(new, len(self.entries))):
            raise ValueError("its episodes are not numbered 0, 1, 2 and so on")
        stats = [*([self.stats] if self.entries else []), *(entry.stats for entry in new)]
        return Notes(
            (*self.parts, (b", " if self.entries else b"") + json.dumps(added).encode()[1:-1]),
            (*self.entries, *new),
            self.frames + sum(entry.length for entry in new),
            tuple(dict.fromkeys([*self.tasks, *(entry.task for entry in new)])),
            {name: statistics.pooled([each[name] for each in stats]) for name in stats[0]},
        )

    def split(self, data: bytes) -> tuple["Notes", list[Json]]:
        """Splits a file into notes that it starts with, which are these if it only grew, and the entries after them."""
        head = b"".join(self.parts)
        if self.entries and data.startswith(head) and (rest := data[len(head) :]).endswith(b"}" + _END):
            with contextlib.suppress(ValueError):  # the whole file gives the error's true position
                return self, json.loads(b"[0" + rest[:-1])[1:]
        content = json.loads(data)
        if isinstance(content, dict) and isinstance(content.get("version"), int) and content["version"] > VERSION:
            raise LaterVersion
        parse(_Header, content)
        added = content.pop("episodes")
        return Notes((_opening(content),)), added

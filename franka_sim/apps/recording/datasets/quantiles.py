"""The quantiles of all of a dataset's frames, in bounded memory.

They cannot be pooled from those of its episodes. So each number of a column has a table of how often each value occurs,
and each video a histogram of its levels.
The histograms count every eighth row and column, and are kept in meta/franka_sim_pixels.json.
"""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from franka_sim.apps.recording.datasets import statistics, video
from franka_sim.apps.recording.datasets.folder import PIXELS, Folder, episode_files, read_table, video_keys
from franka_sim.apps.recording.datasets.notes import Entry

MOST_VALUES = 1 << 16
_MOST_IN_COLUMN = 1 << 22  # values in all tallies of a column, which only one as wide as a scan reaches
_PIXELS_VERSION = 1
_DECODED = 4000  # frames of each camera, in all
_FEWEST_DECODED = 4  # frames of each camera in one episode
Columns = Mapping[str, NDArray[np.generic]]
Histograms = Mapping[str, NDArray[np.int64]]


@dataclass(frozen=True)
class Tally:
    """How often each value of one number occurs. Its quantiles are NumPy's, up to `MOST_VALUES` different values.

    Beyond that, the values in each multiple of `step` count as the least of them. The step is doubled only while there
    are too many, so a quantile is low by less than 2 / MOST_VALUES of the range.
    """

    values: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    step: float = 0.0

    def plus(self, added: NDArray[np.generic], most: int = MOST_VALUES) -> "Tally":
        """With these values too. `most` takes the place of MOST_VALUES."""
        new, counts = np.unique(added[np.isfinite(added)].astype(float), return_counts=True)
        places = np.searchsorted(self.values, new)
        step = self.step
        values, counts = np.insert(self.values, places, new), np.insert(self.counts, places, counts)
        while True:
            firsts = np.flatnonzero(np.diff(np.floor(values / step) if step else values, prepend=-np.inf))
            values, counts = values[firsts], np.add.reduceat(counts, firsts)
            if len(values) <= most:
                return Tally(values, counts, step)
            step = 2 * step or 2.0 ** np.floor(np.log2(np.median(np.diff(values)) / 2))

    def quantiles(self, shares: Sequence[float]) -> NDArray[np.float64]:
        if not len(self.values):
            return np.full(len(shares), np.nan)
        below = self.counts.cumsum()
        ranks = np.multiply(shares, below[-1] - 1)
        low, high = (self.values[below.searchsorted(side(ranks), "right")] for side in (np.floor, np.ceil))
        return np.asarray(low + (high - low) * (ranks % 1))


@dataclass(frozen=True)
class Census:
    """How often each value occurs in some episodes: a tally for each number of a column, and a histogram by video."""

    entries: Sequence[Entry] = ()
    tallies: Mapping[str, Sequence[Tally]] = field(default_factory=dict)
    pixels: Histograms = field(default_factory=dict)

    def plus(self, entries: Sequence[Entry], columns: Columns, pixels: Histograms) -> "Census":
        """The census of `entries`, which go on from its own episodes, given the values of the further ones."""
        tallies = {}
        for name, values in columns.items():
            numbers = values.reshape(len(values), -1).T
            earlier = self.tallies.get(name, [Tally()] * len(numbers))
            most = min(MOST_VALUES, _MOST_IN_COLUMN // len(numbers))
            tallies[name] = [tally.plus(each, most) for tally, each in zip(earlier, numbers, strict=True)]
        return Census(entries, tallies, _summed(self.pixels, pixels))

    def of(self, folder: Folder, entries: Sequence[Entry]) -> "Census":
        """The census of a checked dataset. It reads only the episodes that this census lacks."""
        census = self if entries[: len(self.entries)] == self.entries else Census()
        if not (missing := entries[len(census.entries) :]):
            return census
        pixels = _stored_pixels(folder, entries) or _summed(census.pixels, _decoded_pixels(folder, missing))
        for columns in _batches(folder, missing):
            census = census.plus(entries, columns, {})
        return Census(entries, census.tallies, pixels)

    def quantiles(self) -> dict[str, statistics.Stats]:
        stats = {key: statistics.of_pixels(histogram, 0) for key, histogram in self.pixels.items()}
        found = {key: {name: each[name] for name in statistics.QUANTILES} for key, each in stats.items()}
        for name, tallies in self.tallies.items():
            table = np.array([tally.quantiles(list(statistics.QUANTILES.values())) for tally in tallies])
            found[name] = dict(zip(statistics.QUANTILES, table.T.tolist(), strict=True))
        return found

    def pixels_file(self) -> str:
        counts = {key: histogram.tolist() for key, histogram in self.pixels.items()}
        return json.dumps({**_pixels_header(self.entries), "counts": counts})


def _summed(first: Histograms, second: Histograms) -> Histograms:
    return {**first, **{key: counts + first.get(key, 0) for key, counts in second.items()}}


def _batches(folder: Folder, entries: Sequence[Entry]) -> Iterator[Columns]:
    """The columns of several episodes at a time, because each addition to a tally copies it."""
    names = sorted(entries[0].stats.keys() - video_keys(entries[0].stats))
    batch, frames = [], 0
    for entry in entries:
        with folder.reading(episode_files(entry.episode_index, [])[0]) as path:
            table = read_table(path)
            batch.append([_numbers(table[name].combine_chunks()) for name in names])
        if (frames := frames + entry.length) >= MOST_VALUES // 2 or entry is entries[-1]:
            yield dict(zip(names, map(np.concatenate, zip(*batch, strict=True)), strict=True))
            batch, frames = [], 0


def _numbers(column: pa.Array) -> NDArray[np.generic]:
    flat = column.flatten() if pa.types.is_nested(column.type) else column
    return np.asarray(flat.to_numpy(zero_copy_only=False)).reshape(len(column), -1)


def _pixels_header(entries: Sequence[Entry]) -> dict[str, int]:
    return {"version": _PIXELS_VERSION, "episodes": len(entries), "frames": sum(entry.length for entry in entries)}


def _stored_pixels(folder: Folder, entries: Sequence[Entry]) -> Histograms:
    """The stored histograms, or none unless their file is whole and of just those episodes."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        stored = json.loads(folder.source(PIXELS).read_bytes())
        pixels = {key: np.array(stored["counts"][key], np.int64) for key in video_keys(entries[0].stats)}
        is_whole = all(each.shape in video.HISTOGRAM_SHAPES and each.sum(axis=1).all() for each in pixels.values())
        if is_whole and _pixels_header(entries).items() <= stored.items():
            return pixels
    return {}


def _decoded_pixels(folder: Folder, entries: Sequence[Entry]) -> Histograms:
    """Histograms from a sample of the episodes' frames, in place of a file that is missing or damaged."""
    keys = video_keys(entries[0].stats)
    most = max(_FEWEST_DECODED, _DECODED // len(entries))
    pixels: Histograms = {}
    for entry in entries:
        for key, name in zip(keys, episode_files(entry.episode_index, keys)[2:], strict=True):
            with folder.reading(name) as path:
                pixels = _summed(pixels, {key: video.sampled_histogram(path, entry.length, most)})
    return pixels

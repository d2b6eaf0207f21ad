"""The statistics with which LeRobot's policies normalise a dataset."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Stats = dict[str, object]
"""One feature's min, max, mean, std, quantiles and count, each as a list that is nested like the feature."""
QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}


def of_rows(values: NDArray[np.generic]) -> Stats:
    rows = values.reshape(len(values), -1).astype(float)
    stats = {"min": rows.min(axis=0), "max": rows.max(axis=0), "mean": rows.mean(axis=0), "std": rows.std(axis=0)}
    stats |= {name: np.quantile(rows, share, axis=0) for name, share in QUANTILES.items()}
    return {name: column.tolist() for name, column in stats.items()} | {"count": [len(rows)]}


def of_pixels(histogram: NDArray[np.int64], frames: int) -> Stats:
    """A video's statistics, of shape (channels, 1, 1) and with colours from 0 to 1, from the counts of its levels."""
    unit = 255 if len(histogram) == 3 else 1  # depth is in mm
    levels = np.arange(histogram.shape[1]) / unit
    shares = histogram / histogram.sum(axis=1, keepdims=True)
    stats = {"mean": (mean := shares @ levels), "std": np.sqrt(np.maximum(0, shares @ levels**2 - mean**2))}
    for name, share in ({"min": 1e-12, "max": 1 - 1e-12} | QUANTILES).items():
        stats[name] = levels[(shares.cumsum(axis=1) >= share).argmax(axis=1)]
    return {name: column.reshape(-1, 1, 1).tolist() for name, column in stats.items()} | {"count": [frames]}


def pooled(episodes: Sequence[Stats]) -> Stats:
    """The statistics of all those episodes, less the quantiles. An earlier result may stand for its own episodes."""
    columns = {name: np.array([episode[name] for episode in episodes]) for name in episodes[0].keys() - QUANTILES}
    counts = columns["count"][:, 0]
    stats = {"mean": np.average(columns["mean"], axis=0, weights=counts)}
    variances = columns["std"] ** 2 + (columns["mean"] - stats["mean"]) ** 2
    stats |= {"min": columns["min"].min(axis=0), "max": columns["max"].max(axis=0)}
    stats["std"] = np.sqrt(np.average(variances, axis=0, weights=counts))
    return {name: column.tolist() for name, column in stats.items()} | {"count": [int(counts.sum())]}


def agree(ours: Stats, theirs: Stats) -> bool:
    """Whether `theirs` has all of `ours`, up to rounding, which depends on the order of pooling."""
    first, second = (np.array([each[name] for name in ours if name != "count"], float) for each in (ours, theirs))
    same_size = ours["count"] == theirs["count"] and first.shape == second.shape
    return same_size and np.allclose(first, second, rtol=1e-7, atol=1e-9, equal_nan=True)

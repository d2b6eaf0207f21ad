"""Shrinks a robot's history to what a plot can show, and keeps every extreme."""

import numpy as np
from numpy.lib import recfunctions

from franka_sim.apps.recording.trace import TRACE, Trace

BINS = 2000  # more than a plot has pixels across
_COLUMNS = recfunctions.structured_to_unstructured(np.zeros(1, TRACE)).shape[1]


class Envelope:
    """The least and the greatest value of each field, in each of up to BINS equal spans of ticks. NaN is left out."""

    def __init__(self, first: int, last: int) -> None:
        self._first = first
        self._width = (last - first) // BINS + 1
        self._low, self._high = np.full((2, BINS, _COLUMNS), np.nan)

    def add(self, trace: Trace) -> None:
        values = recfunctions.structured_to_unstructured(trace, np.dtype(float))
        bins, starts = np.unique((trace["elapsed"] - self._first) // self._width, return_index=True)
        self._low[bins] = np.fmin(self._low[bins], np.fmin.reduceat(values, starts))
        self._high[bins] = np.fmax(self._high[bins], np.fmax.reduceat(values, starts))

    def trace(self) -> Trace:
        """Two rows for each span that has states. A falling value has its greatest first, for a smooth line."""
        filled = ~np.isnan(self._low[:, 0])
        low, high = self._low[filled], self._high[filled]
        falling = np.diff(low + high, axis=0, prepend=(low + high)[:1]) < 0
        rows = np.stack([np.where(falling, high, low), np.where(falling, low, high)], axis=1)
        return recfunctions.unstructured_to_structured(rows.reshape(-1, _COLUMNS), TRACE)

"""Recorded trials of a real FR3 under torque PD, and the controller that produced them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
TICKS_PER_ROW = 20
_SLEW = 0.99  # Nm a tick


@dataclass(frozen=True)
class Trial:
    kp: float
    kd: float
    q: Array
    setpoints: Array
    """Row k is held from row k to row k + 1. The recorded torques show that: they fit no other alignment."""

    def torque(self, tick: int, q: Array, dq: Array, last: Array) -> Array:
        wanted = self.kp * (self.setpoints[tick // TICKS_PER_ROW] - q) - self.kd * dq
        return np.asarray(last + np.minimum(np.maximum(wanted - last, -_SLEW), _SLEW))

    @property
    def ticks(self) -> int:
        return len(self.q) * TICKS_PER_ROW

    def rms(self, replayed: Array) -> Array:
        """The error of each joint, in mrad."""
        return np.asarray(1000 * np.sqrt(np.mean((replayed - self.q) ** 2, axis=0)))

    def __str__(self) -> str:
        return f"kp {self.kp:g}, kd {self.kd:g}"


def load_trials(path: Path) -> list[Trial]:
    """The file holds kp and kd for each trial, and qpos and qdes as trial x row x joint, at 50 Hz."""
    data = np.load(path)
    columns = zip(data["kp"], data["kd"], data["qpos"].astype(float), data["qdes"].astype(float), strict=True)
    return [Trial(float(kp), float(kd), q, setpoints) for kp, kd, q, setpoints in columns]

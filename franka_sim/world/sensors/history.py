"""The poses of the last few ticks, for the sensors that show the past: lidars, and cameras with a delay."""

import contextlib
from collections.abc import Iterator

import numpy as np

from franka_sim._util.compiled.pointers import word_at
from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Field
from franka_sim._util.jit import kernel
from franka_sim.world.physics.plant import Plant


@kernel
def _note(time_address: int, rows: Array, joints: Array, places: Array, turns: Array) -> None:
    """A row has the joints' positions, and then each furniture's position and quaternion."""
    width = len(joints) + len(places) + len(turns)
    at = word_at(time_address) % (len(rows) // width) * width
    for i in range(len(joints)):
        rows[at + i] = joints[i]
    at += len(joints)
    for body in range(len(places) // 3):
        for i in range(3):
            rows[at + 7 * body + i] = places[3 * body + i]
        for i in range(4):
            rows[at + 7 * body + 3 + i] = turns[4 * body + i]


class PoseHistory:
    """A ring with the joints' and the furniture's poses after each of the last `depth` ticks."""

    REMEMBERED = ("_rows",)

    def __init__(self, plant: Plant, depth: int) -> None:
        self._data = plant.data
        self._stage = plant.stage
        self._rows = np.zeros((depth, len(self._present())))

    def after_step(self, time: Field) -> Step:
        """`time` is the count of ticks."""
        data = self._data
        return call(_note, time.address, self._rows.ravel(), data.qpos, data.mocap_pos.ravel(), data.mocap_quat.ravel())

    def at(self, tick: int) -> tuple[list[float], list[float]]:
        """The joints' positions after that tick, and what `Stage.furniture` gave."""
        row = self._rows[tick % len(self._rows)].tolist()
        count = len(self._data.qpos)
        return row[:count], row[count:]

    @contextlib.contextmanager
    def rewriting(self) -> Iterator[None]:
        """Changes the past, as if whatever the block moves had always been in its new place."""
        before = self._present()
        yield
        now = self._present()
        self._rows[:, now != before] = now[now != before]

    def _present(self) -> Array:
        return np.concatenate([self._data.qpos, self._stage.furniture()])

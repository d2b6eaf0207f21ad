"""What a rig's cameras, lidars and IMU have sensed by the present tick. Images and scans are made elsewhere."""

import contextlib
from collections.abc import Callable

from franka_sim._util.compiled.program import Step
from franka_sim._util.compiled.structs import Struct, field
from franka_sim.api import answers
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.messages.view import Capture
from franka_sim.world.physics.plant import Plant
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.sensors.dice import dice
from franka_sim.world.sensors.history import PoseHistory
from franka_sim.world.sensors.imu import Imu
from franka_sim.world.sensors.mounts import SCAN_PERIOD

_FEWEST_BETWEEN_DRAWS = 200  # ticks between two draws of the cameras' delay


class Senses:
    """Keeps the recent past that the sensors show, and the seed of their errors. Nothing is older than the last reset.

    A rig with no base, and no delay of its cameras, keeps nothing.
    """

    REMEMBERED = ("_history", "_imu", "_seed", "_first")

    def __init__(self, config: RigConfig, plant: Plant, ticks: Struct, appearance: Callable[[], list[float]]) -> None:
        """`ticks` is the rig's `Ticks`."""
        self._plant = plant
        self._ticks = ticks
        self._appearance = appearance
        self._is_real = config.sensors == "real"
        asked = config.scene.sensors
        self._delay = round(asked.camera_delay * 1000) if self._is_real else 0
        self._jitter = round(asked.camera_jitter * 1000) if self._is_real else 0
        self.delays_cameras = self._delay > 0
        oldest = max(self._delay + self._jitter, SCAN_PERIOD if plant.chassis else 0)
        self._history = PoseHistory(plant, oldest + 1) if oldest else None
        self._imu = Imu(plant.data) if plant.chassis else None
        self._seed: int | None = None
        self._first = 0
        """The robot time at the end of the last reset, in ms."""
        self._jumped = 0
        """The rig's `elapsed` at the last reset or restored snapshot."""

    @property
    def seed(self) -> int | None:
        """The seed of the sensors' errors, or None if they are ideal."""
        return self._seed

    def after_step(self) -> Step:
        return [part.after_step(field(self._ticks, "time")) for part in (self._history, self._imu) if part]

    def restart(self, seed: int) -> None:
        """Call it at the end of a reset."""
        self._seed = seed if self._is_real else None
        self._first = self._ticks["time"]
        self.resume()

    def resume(self) -> None:
        """Call it once a snapshot is restored."""
        self._jumped = self._ticks["elapsed"]

    def laying_out(self) -> contextlib.AbstractContextManager[None]:
        """A block in which the props are laid out anew. Afterwards no sensor shows the old layout."""
        return self._history.rewriting() if self._history else contextlib.nullcontext()

    def imu(self) -> answers.Imu:
        if not self._imu:
            raise _no_base()
        return self._imu.read(self._ticks["time"], self._seed)

    def for_lidars(self) -> Capture:
        """The rig at the start of the present period of the lidars."""
        if not self._plant.chassis:
            raise _no_base()
        return self._capture(self._ticks["time"] % SCAN_PERIOD)

    def for_cameras(self) -> Capture:
        """The rig as the newest image that has arrived shows it.

        The delay moves in straight lines between seeded draws, so slowly that an image is never older than the last.

        Frames, streams, the VR page and ROS show this instant, with its time. Cameras' poses and an environment's
        `render` are not delayed.
        """
        if not self.delays_cameras:  # then it also shows what was placed since the last tick
            now = self._ticks
            positions = self._plant.positions.tolist()
            return Capture(now["time"] / 1000, positions, self._appearance(), now["elapsed"], self._seed)
        if not self._jitter or self._seed is None:
            return self._capture(self._delay)
        spacing = max(_FEWEST_BETWEEN_DRAWS, 4 * self._jitter)
        count, into = divmod(self._ticks["time"], spacing)
        last, coming = (dice(self._seed, "camera delay", each).uniform(-1, 1) for each in (count, count + 1))
        return self._capture(self._delay + round(self._jitter * (last + (coming - last) * into / spacing)))

    def _capture(self, age: int) -> Capture:
        """The rig that many ticks ago."""
        now, elapsed = self._ticks["time"], self._ticks["elapsed"]
        then = max(now - age, self._first)
        assert self._history
        positions, furniture = self._history.at(then)
        appearance = furniture + self._appearance()[len(furniture) :]
        return Capture(then / 1000, positions, appearance, max(elapsed - (now - then), self._jumped), self._seed)


def _no_base() -> Refused:
    return Refused(404, "NoBase", "only the mobile rig has lidars and an IMU")

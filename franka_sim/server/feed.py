"""Copies each tick into the ring that the viewer and the recorder read."""

from typing import Any

import numpy as np

from franka_sim.api.answers import Event
from franka_sim.fci.versions import LATEST
from franka_sim.firmware.arm.arm import Arm
from franka_sim.firmware.safety.limit_sets import limit_set
from franka_sim.ipc.ring import Ring, slot_dtype
from franka_sim.rig.rig import SimulatedRig


class Feed:
    def __init__(self, rig: SimulatedRig, descriptor: int) -> None:
        self._rig = rig
        self._shape: Any = {
            "roles": list(rig.robots),
            "positions": len(rig.plant.positions),
            "looks": len(rig.plant.stage.looks()),
        }
        self._sample = sample = np.zeros(1, slot_dtype(**self._shape))
        self._ring, self._bytes = Ring(descriptor, sample.dtype, writer=True), sample.view(np.uint8).data
        self._positions = sample["positions"][0]

        def part(field: Any, form: Any = "B") -> Any:
            """A memoryview, because it is several times quicker to write to than a NumPy field."""
            start = field.ctypes.data - sample.ctypes.data
            return self._bytes[start : start + field.nbytes].cast(form)

        self._elapsed, self._ticked, self._held = (
            part(sample["elapsed"], "Q"),
            part(sample["ticked"], "I"),
            part(sample["held"], "I"),
        )
        forms = {"state": "B", "lost_in_a_row": "I", "connected": "I", "commands": "Q", "command": "B"}
        self._parts: list[tuple[Any, ...]] = [
            (robot, *(part(sample[role][name], form) for name, form in forms.items()))
            for role, robot in rig.robots.items()
        ]
        self._stale = True
        sample["looks"] = rig.plant.stage.looks()
        rig.journal.listeners.append(self._heard)
        self.tend(0.0, False)

    def describe(self) -> dict[str, Any]:
        """What a reader needs in order to make sense of the samples."""
        limits: dict[str, Any] = {}
        if self._rig.lift:
            base = self._rig.config.scene.limits.base
            limits["base"] = {  # for vx, vy and wz
                "velocity": [base.speed, base.speed, base.angular_speed],
                "acceleration": [base.acceleration, base.acceleration, base.angular_acceleration],
            }
        for role, arm in self._rig.robots.items():
            if isinstance(arm, Arm):
                known = limit_set(arm.model.limits, arm.model.is_panda, LATEST)
                names = ("lower", "upper", "velocity", "acceleration", "effort")
                limits[role] = {name: np.broadcast_to(known[name], 7).tolist() for name in names}
        task = self._rig.referee.description if self._rig.referee else None
        return {"shape": self._shape, "joints": self._rig.plant.position_names(), "limits": limits, "task": task}

    def publish(self, ticked: bool = True) -> None:
        rig = self._rig
        self._elapsed[0], self._ticked[0], self._stale = rig.elapsed, ticked, False
        self._held[0] = rig.referee.held if rig.referee else 0
        self._positions[:] = rig.plant.positions
        for robot, state, lost, connected, commands, command in self._parts:
            state[:] = rig.shown(robot.role).data
            lost[0], connected[0] = robot.timing.lost_in_a_row, robot.connected
            if commands[0] != robot.timing.commands_taken:
                commands[0], command[:] = robot.timing.commands_taken, robot.timing.last_command
        self._ring.write(self._bytes)

    def tend(self, now: float, ticking: bool) -> float:
        """While time stands, what changes between ticks gets a sample of its own."""
        if self._stale or any(
            commands[0] != robot.timing.commands_taken or connected[0] != robot.connected
            for robot, _, _, connected, commands, _ in self._parts
        ):
            self.publish(ticked=False)
        return np.inf

    def _heard(self, event: Event) -> None:
        self._stale = True
        if event["kind"] == "reset":
            self._sample["looks"] = self._rig.plant.stage.looks()

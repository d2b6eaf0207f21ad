"""Copies each tick into the ring that the viewer and the recorder read, and into the spool of `eval`."""

from collections import deque
from typing import Any

import numpy as np

from franka_sim.api.answers import Event
from franka_sim.robot.fci.robot import STATE
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.safety.limit_sets import shown_limits
from franka_sim.server.ipc.messages.startup import FeedLayout, FeedShape
from franka_sim.server.ipc.ring import SLOTS, SOURCE, TWIN, Ring, slot_dtype
from franka_sim.server.ipc.spool import Spool
from franka_sim.server.rig.drivers.owners import MIRROR
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.export import export_rig
from franka_sim.world.scene.tasks.condition import HOLD

_SPARE = 512  # slots of the ring that are kept free for what changes between ticks
_MOST_WAITING = 2000  # states of a mirror's source, which come in bursts and leave one a tick
_FORCES = [
    *("tau_J", "dtau_J", "tau_ext_hat_filtered", "O_F_ext_hat_K", "K_F_ext_hat_K"),
    *("joint_contact", "cartesian_contact", "joint_collision", "cartesian_collision"),
]


class Feed:
    """Writes one sample a tick: the joint positions, the scene's looks, and each robot's state and last command."""

    def __init__(self, rig: SimulatedRig, descriptor: int | None, spool: Spool | None = None) -> None:
        """The samples go to the ring in the file `descriptor`, to the `spool`, or to both."""
        self._rig = rig
        self._shape: FeedShape = {
            "roles": list(rig.robots),
            "positions": len(rig.plant.positions),
            "looks": len(rig.appearance()),
        }
        self._sample = sample = np.zeros(1, slot_dtype(**self._shape))
        self.ring = None if descriptor is None else Ring(descriptor, sample.dtype, writer=True)
        self._spool = spool
        self._bytes = sample.view(np.uint8).data
        self._positions = sample["positions"][0]
        self._furniture = sample["looks"][0][: len(rig.plant.stage.furniture())]
        layout: Any = sample.dtype
        self._slot: Any = np.ctypeslib.as_ctypes_type(layout).from_buffer(self._bytes)  # quicker to write than NumPy
        parts = {robot: getattr(self._slot, role) for role, robot in rig.robots.items()}
        self._parts = [(robot, part, memoryview(part.state).cast("B")) for robot, part in parts.items()]
        sample["looks"] = rig.appearance()
        self._stale = False
        self.is_kinematic = False
        """Whether a mirror writes the positions. The twin's forces are then only those of being held there."""
        self._waiting = {role: deque[bytes](maxlen=_MOST_WAITING) for role in rig.robots}
        rig.journal.listeners.append(self._heard)
        if spool:
            spool.tell({"rig": export_rig(rig.config), **self.describe()})
            rig.journal.follow(lambda event: spool.tell((rig.elapsed, event)))
        self.publish(ticked=False)

    def room(self, read: int) -> int:
        """How many ticks may run before a reader that has read so many samples misses one."""
        assert self.ring
        return SLOTS - _SPARE - (self.ring.count - read)

    def describe(self) -> FeedLayout:
        limits: dict[str, dict[str, list[float]]] = {}
        if base_role := self._rig.config.preset.base:
            limits[base_role] = self._rig.config.scene.limits.base.shown()
        for role, arm in self._rig.robots.items():
            if isinstance(arm, Arm):
                limits[role] = shown_limits(arm.model.limits, arm.model.is_panda, LATEST)
        task = self._rig.referee.description if self._rig.referee else None
        return {"shape": self._shape, "joints": self._rig.plant.position_names(), "limits": limits, "task": task}

    def publish(self, ticked: bool = True) -> None:
        rig = self._rig
        self._slot.elapsed = rig.elapsed
        self._slot.ticked = ticked
        if self._stale or rig.plant.obstacles.moving.on:  # all else that moves furniture is an event
            self._furniture[:] = rig.plant.stage.furniture()
        self._stale = False
        if referee := rig.referee:  # readers take HOLD for success, whatever the task's own time
            self._slot.held = max(referee.held, HOLD) if referee.success else min(referee.held, HOLD - 1)
        self._positions[:] = rig.plant.positions
        for robot, part, state in self._parts:
            if robot.owner == MIRROR:
                self._show_mirrored(robot.role, part, state, ticked)
            else:
                state[:] = rig.shown(robot.role).data
                part.mirrored = 0
            part.lost_in_a_row = robot.timing.lost_in_a_row
            part.connected = robot.connected
            if part.commands != robot.timing.commands_taken:
                part.commands = robot.timing.commands_taken
                memoryview(part.command).cast("B")[:] = robot.timing.last_command
        if self.ring:
            self.ring.write(self._bytes)
        if self._spool:
            self._spool.write(self._bytes)

    def show(self, role: str, states: bytes) -> None:
        """Takes the next states of the robot that this role mirrors. Each takes the place of the twin's for a tick."""
        if self._rig.robots[role].owner == MIRROR:
            self._waiting[role].extend(states[at : at + STATE.itemsize] for at in range(0, len(states), STATE.itemsize))

    def _show_mirrored(self, role: str, part: Any, state: memoryview, ticked: bool) -> None:
        """While no newer state of the source has come, its last one stays."""
        if ticked and (waiting := self._waiting[role]):
            state[:] = waiting.popleft()
            part.mirrored = SOURCE
        elif part.mirrored != SOURCE:
            state[:] = self._rig.shown(role).data
            part.mirrored = TWIN
            if self.is_kinematic:
                self._sample[role]["state"][_FORCES] = 0

    def publish_changes(self) -> None:
        """While time stands, writes a sample of its own for what has changed between ticks."""
        if self._stale or any(
            part.commands != robot.timing.commands_taken or part.connected != robot.connected
            for robot, part, _ in self._parts
        ):
            self.publish(ticked=False)

    def _heard(self, event: Event) -> None:
        self._stale = True
        if event["kind"] == "reset":
            self._sample["looks"] = self._rig.appearance()

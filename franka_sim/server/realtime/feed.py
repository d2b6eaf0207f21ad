"""Copies each tick into the ring that the viewer and the recorder read, and into the spool of `eval`."""

import functools
from collections import deque
from typing import Annotated

import numpy as np

from franka_sim._util.compiled.pointers import address_of, byte_at, copy_bytes, word_at
from franka_sim._util.compiled.program import Program, Step, call, copy_array, sequence, when
from franka_sim._util.compiled.structs import Struct, Switch, field, struct
from franka_sim._util.jit import kernel
from franka_sim.api.answers import Event
from franka_sim.robot.fci.robot import STATE
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.cycle import COMMAND_SIZE, KEPT, Cycle, History
from franka_sim.robot.firmware.records import RobotCommand, RobotState
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.safety.limit_sets import shown_limits
from franka_sim.server.ipc.messages.startup import FeedLayout, FeedShape
from franka_sim.server.ipc.ring import SLOTS, SOURCE, TWIN, Ring, slot_dtype
from franka_sim.server.ipc.spool import Spool
from franka_sim.server.rig.drivers.owners import MIRROR
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.export import export_rig
from franka_sim.world.scene.tasks.condition import HOLD
from franka_sim.world.scene.tasks.gauge import Streak

_SPARE = 512  # slots of the ring that are kept free for what changes between ticks
_MOST_WAITING = 2000  # states of a mirror's source, which come in bursts and leave one a tick
_FORCES = [
    *("tau_J", "dtau_J", "tau_ext_hat_filtered", "O_F_ext_hat_K", "K_F_ext_hat_K"),
    *("joint_contact", "cartesian_contact", "joint_collision", "cartesian_collision"),
]
_STATE_SIZE = STATE.itemsize
_U32 = Annotated[int, np.uint32]


@struct
class _Head(Struct):
    """The start of a sample."""

    elapsed: int
    ticked: _U32
    held: _U32


@struct
class _Part(Struct):
    """A robot's part of a sample, as `ROBOT` of the ring."""

    state: RobotState
    lost_in_a_row: _U32
    connected: _U32
    mirrored: _U32
    commands: int
    command: RobotCommand


@kernel
def _stamp(head: _Head, elapsed: int) -> None:
    head.elapsed = word_at(elapsed)


@kernel
def _note_held(head: _Head, streak: Streak, failed: int) -> None:
    """Readers take HOLD for success, whatever the task's own time."""
    is_success = streak.held >= streak.needed and byte_at(failed) == 0
    head.held = max(streak.held, HOLD) if is_success else min(streak.held, HOLD - 1)


@kernel
def _note_robot(part: _Part, state: RobotState, cycle: Cycle, history: History, mirroring: Switch) -> bool:
    """Returns True, and leaves the state to Python, if a mirror may own the robot."""
    part.lost_in_a_row = cycle.counts.lost_in_a_row if cycle.has_motion else 0
    if part.commands != cycle.commands_taken:
        part.commands = cycle.commands_taken
        copy_bytes(address_of(part.command), address_of(history.commands[(part.commands - 1) % KEPT]), COMMAND_SIZE)
    if mirroring.on and cycle.owned:
        return True
    copy_bytes(address_of(part.state), address_of(state), _STATE_SIZE)
    part.mirrored = 0
    return False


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
        self._furniture = sample["looks"][0][: len(rig.plant.stage.furniture())]
        raw = sample.view(np.uint8)
        self._head = _Head.over(raw[: _Head.DTYPE.itemsize].view(_Head.DTYPE))
        self._parts = {robot: _Part.over(sample[role].view(_Part.DTYPE)) for role, robot in rig.robots.items()}
        sample["looks"] = rig.appearance()
        self._stale = Switch(on=True)
        """Whether the furniture or a robot's connection may have changed."""
        self._mirroring = Switch()
        self._is_kinematic = False
        self._waiting = {role: deque[bytes](maxlen=_MOST_WAITING) for role in rig.robots}
        referee = rig.referee
        self.steps = sequence(
            call(_stamp, self._head, field(rig.ticks, "elapsed").address),
            when(field(self._stale, "on"), self._refresh),
            when(field(rig.plant.obstacles.moving, "on"), self._refresh),  # all else that moves furniture is an event
            call(_note_held, self._head, referee.standing[0], referee.standing[1].address) if referee else (),
            call(copy_array, sample["positions"][0], rig.plant.positions),
            [self._noting(robot) for robot in self._parts],
            functools.partial(self.ring.write, raw.data) if self.ring else (),
            spool.writing(raw) if spool else (),
        )
        """The steps that publish a tick."""
        self._publish = Program(self.steps)
        for robot in self._parts:
            robot.client_listeners.append(self._saw_client)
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
        self._head.ticked = ticked
        self._publish()
        self._head.ticked = True

    def publish_changes(self) -> None:
        """While time stands, writes a sample of its own for what has changed between ticks."""
        if self._stale.on or any(part.commands != robot.timing.commands_taken for robot, part in self._parts.items()):
            self.publish(ticked=False)

    def start_mirroring(self, is_kinematic: bool) -> None:
        """A kinematic mirror writes the positions. The twin's forces are then only those of being held there."""
        self._mirroring.on = True
        self._is_kinematic = is_kinematic

    def show(self, role: str, states: bytes) -> None:
        """Takes the next states of the robot that this role mirrors. Each takes the place of the twin's for a tick."""
        if self._rig.robots[role].owner == MIRROR:
            self._waiting[role].extend(states[at : at + STATE.itemsize] for at in range(0, len(states), STATE.itemsize))

    def _noting(self, robot: Robot) -> Step:
        rig = self._rig
        sources = (rig.shown(robot.role), robot.timing.cycle, robot.timing.history, self._mirroring)
        noting = call(_note_robot, self._parts[robot], *sources, then=functools.partial(self._show_owned, robot))
        return [rig.noisy[robot.role].update if rig.noisy else (), noting]

    def _show_owned(self, robot: Robot) -> None:
        """Publishes a mirrored robot's state: its source's, with its `message_id`, or else the twin's.

        All of the source's states are kept, up to a backlog of 2 s. While no newer one has come, the last is repeated.
        The poses stay the twin's. A kinematic twin's torques, forces and contact flags are 0.
        """
        part = self._parts[robot]
        if robot.owner != MIRROR:
            part.state = self._rig.shown(robot.role)
            part.mirrored = 0
        elif self._head.ticked and (waiting := self._waiting[robot.role]):
            part.state.data[:] = waiting.popleft()
            part.mirrored = SOURCE
        elif part.mirrored != SOURCE:
            part.state = self._rig.shown(robot.role)
            part.mirrored = TWIN
            if self._is_kinematic:
                self._sample[robot.role]["state"][_FORCES] = 0

    def _refresh(self) -> None:
        self._stale.on = False
        self._furniture[:] = self._rig.plant.stage.furniture()
        for robot, part in self._parts.items():
            part.connected = robot.connected

    def _saw_client(self) -> None:
        self._stale.on = True

    def _heard(self, event: Event) -> None:
        self._stale.on = True
        if event["kind"] == "reset":
            self._sample["looks"] = self._rig.appearance()

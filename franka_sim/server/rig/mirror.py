"""Makes the simulated rig follow a real rig's joint positions."""

import math
from collections.abc import Mapping

import numpy as np

from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Array, Reals2, Struct, field, struct
from franka_sim._util.compiled.timer import Timer, counting_down
from franka_sim._util.jit import kernel
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.rates import approach
from franka_sim.robot.firmware.records import RobotState
from franka_sim.server.rig.drivers.owners import MIRROR
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.physics.chassis import PLACEMENT, STANCE

_FASTEST = 3.0  # rad/s or m/s at which a servoed joint closes a gap, such as the first
_AT_ONCE = 1e12  # rad/s^2 or m/s^2: an acceleration that reaches any speed within a tick


@struct
class _Line(Struct):
    """The straight way of one joint, or of a tool's value, to the latest sample, in rad or m."""

    is_followed: bool
    goal: float
    speed: float
    joint: Reals2
    """The position and the velocity that the joint is to have."""


@kernel
def _advance(line: _Line) -> None:
    """dq = sign(g - q) min(v, |g - q| / DT): the position law to g at the speed v, at any acceleration."""
    line.joint[1] = approach(line.goal - line.joint[0], line.joint[1], line.speed, _AT_ONCE)
    line.joint[0] += line.joint[1] * DT


@kernel
def _track(line: _Line, state: RobotState, i: int) -> None:
    """Moves the set-point of an idle arm's joint i, with no motion and so with no reflex."""
    state.q_d[i] = line.joint[0]
    state.dq_d[i] = line.joint[1]


@kernel
def _gather(line: _Line, row: Array) -> None:
    row[0], row[1] = line.joint[0], line.joint[1]


class Mirror:
    """Moves the rig's joints in straight lines between a source's samples.

    If `kinematic`, it writes positions into the plant, so nothing can block them. Otherwise they are set-points of the
    joints' servos. A base is always carried: it stands on this scene's ground at each sample's place.
    """

    def __init__(self, rig: SimulatedRig, kinematic: bool) -> None:
        self._rig = rig
        self.roles = {joint.name: role for role, arm in rig.description.arms.items() for joint in arm.driven_joints}
        """For each name that it can follow, the robot that it must own for that."""
        if base := rig.description.base:
            self.roles |= dict.fromkeys((base.lift.name, *PLACEMENT), base.role)
        joints = [name for name in self.roles if name not in PLACEMENT]
        self._pinned = {*(joints if kinematic else ()), *STANCE}
        self._placement: dict[str, float] = {}
        """The base's latest sample, with its own place for what the source has never given."""
        self._tools = {joint.name: tool for tool in rig.description.tools.values() for joint in tool.joints}
        self._lines = {name: _Line() for name in (*joints, *STANCE)}
        self._values = {role: _Line() for role in rig.tools}
        """Each tool's value has a line of its own, because it need not be linear in the tool's joints."""
        self._arrival = Timer()
        """The ticks until every joint has reached its sample, and has rested for one."""
        self.working = field(self._arrival, "left")

    @property
    def busy(self) -> bool:
        return self._arrival.left > 0

    def follow(self, positions: Mapping[str, float], ticks: int) -> None:
        """Goes to these positions in a straight line over that many ticks, by when the next sample should have come."""
        roles = {self.roles[name] for name in positions}
        self._rig.owners.claim(MIRROR, roles)
        for role in roles:
            self._rig.safety[role].flags.is_mirrored = True
        if place := {name: position for name, position in positions.items() if name in PLACEMENT}:
            self._carry(place, ticks)
        for name, position in positions.items():
            if tool := self._tools.get(name):
                value = self._values[self.roles[name]]
                value.goal = tool.value(name, position)
                goals = tool.positions(value.goal)  # its joints are geared together
                needed = max(self._aim(joint, goal, ticks) for joint, goal in goals.items())
                value.joint[0] = now = tool.value(name, self._lines[name].joint.item(0))
                value.speed = abs(value.goal - now) / (needed * DT)
                # With each sample, because a tool forgets that it follows when it loses its power.
                self._rig.tools[self.roles[name]].track(now)
            elif name not in place:
                self._aim(name, position, ticks)

    def clear(self) -> None:
        """After a reset, the next sample is approached as the first was."""
        self._arrival.left = 0
        if self._placement:
            self._rig.plant.hold_base(False)
        self._placement = {}
        for line in self._lines.values():
            line.is_followed = False

    def before_step(self) -> Step:
        rig = self._rig
        lines = self._lines
        servos: dict[str, Step] = {}
        for role, arm in rig.description.arms.items():
            for i, joint in enumerate(arm.joints[:7]):
                servos[joint.name] = call(_track, lines[joint.name], rig.robots[role].state, i)
            if arm.tool and arm.tool.joints:
                value = self._values[role]
                servos[arm.tool.joints[0].name] = [call(_advance, value), rig.tools[role].tracking(value.joint)]
        if rig.lift and (base := rig.description.base):
            servos[base.lift.name] = rig.lift.tracking(lines[base.lift.name].joint, base.lift.name in self._pinned)
        steps = [counting_down(self._arrival)]
        if chassis := rig.plant.chassis:
            rows = np.zeros((len(STANCE), 2))
            ways = [(call(_advance, lines[name]), call(_gather, lines[name], rows[i])) for i, name in enumerate(STANCE)]
            steps.append(when(field(lines[STANCE[0]], "is_followed"), ways, chassis.carrying(rows)))
        for name, line in ((name, line) for name, line in lines.items() if name not in STANCE):
            pinning = rig.plant.pinning(name, line.joint) if name in self._pinned else ()
            steps.append(when(field(line, "is_followed"), call(_advance, line), servos.get(name, ()), pinning))
        return steps

    def _carry(self, place: Mapping[str, float], ticks: int) -> None:
        chassis = self._rig.plant.chassis
        assert chassis
        if not self._placement:
            self._placement = dict(zip(PLACEMENT, chassis.placement(), strict=True))
            self._rig.plant.hold_base(True)
        self._placement |= place
        for name, goal in zip(STANCE, chassis.stance(list(self._placement.values())), strict=True):
            self._aim(name, goal, ticks)

    def _aim(self, name: str, goal: float, ticks: int) -> int:
        """Sets one joint off on its line. Returns the ticks that it will take."""
        line = self._lines[name]
        if not line.is_followed:
            line.is_followed = True
            line.joint[:] = (goal if name in self._pinned else self._rig.plant.joints([name]).q.item(), 0.0)
        now = line.joint.item(0)
        gap = math.remainder(goal - now, math.tau) if name == "yaw" else goal - now
        if name not in self._pinned:
            ticks = max(ticks, math.ceil(abs(gap) / (_FASTEST * DT)))
        line.goal = now + gap
        line.speed = abs(gap) / (ticks * DT)
        self._arrival.left = max(self._arrival.left, ticks + 1)
        return ticks

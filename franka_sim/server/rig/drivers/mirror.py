"""Makes the simulated rig follow a real rig's joint positions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from franka_sim._util.compiled.program import Step
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.server.rig.drivers.owners import MIRROR

if TYPE_CHECKING:
    from franka_sim.server.rig.rig import SimulatedRig

BASE_POSE = ("base.x", "base.y", "base.yaw")
_FASTEST = 3.0  # rad/s or m/s at which a servoed joint closes a gap, such as the first


@dataclass(slots=True)
class _Segment:
    """One joint's straight line to the latest sample."""

    position: float
    step: float
    """Per tick."""
    ticks_left: int
    """It is -1 once a tick has passed at rest."""


class Mirror:
    """Interpolates between a source's samples, and moves the joints along.

    If `kinematic`, it writes positions into the plant, so nothing can block them. Otherwise they are set-points of the
    joints' servos. A base's pose is always written.
    """

    def __init__(self, rig: "SimulatedRig", kinematic: bool) -> None:
        self._rig, self._kinematic, self._jumps = rig, kinematic, rig.jumps
        self.roles = {joint.name: role for role, arm in rig.description.arms.items() for joint in arm.driven_joints}
        """For each name that it can follow, the robot that it must own for that."""
        if base := rig.description.base:
            self.roles |= dict.fromkeys((base.lift.name, *BASE_POSE), base.role)
        self._segments: dict[str, _Segment] = {}

    @property
    def busy(self) -> bool:
        return any(segment.ticks_left >= 0 for segment in self._segments.values())

    def follow(self, positions: Mapping[str, float], ticks: int) -> None:
        """Goes to these positions in a straight line over that many ticks, by when the next sample should have come."""
        rig = self._rig
        rig.owners.claim(MIRROR, {self.roles[name] for name in positions})
        for name, target in positions.items():
            pinned = self._kinematic or name in BASE_POSE
            if name in self._segments:
                now = self._segments[name].position
            else:
                now = target if pinned else rig.plant.joints([name]).q.item()
            gap = math.remainder(target - now, math.tau) if name == "base.yaw" else target - now
            count = ticks if pinned else max(ticks, math.ceil(abs(gap) / (_FASTEST * DT)))
            self._segments[name] = _Segment(now, gap / count, count)

    def before_step(self) -> Step:
        return self._move

    def _move(self) -> None:
        rig, now = self._rig, {}
        if rig.jumps != self._jumps:  # after a reset, the next sample is approached as the first was
            self._jumps, self._segments = rig.jumps, {}
        for name, segment in self._segments.items():
            segment.ticks_left = max(-1, segment.ticks_left - 1)
            step = segment.step if segment.ticks_left >= 0 else 0.0
            segment.position += step
            now[name] = (segment.position, step / DT)
        for role, arm in rig.description.arms.items():
            robot, tool = rig.robots[role], arm.tool
            for index, joint in enumerate(arm.joints[:7]):
                if joint.name in now and isinstance(robot, Arm):
                    robot.track(index, *now[joint.name])
            if tool and (given := next((joint.name for joint in tool.joints if joint.name in now), None)):
                q, dq = now[given]
                rig.tools[role].track(value := tool.value(given, q))
                before = tool.positions(tool.value(given, q - dq * DT))  # its joints are geared together
                now |= {name: (at, (at - before[name]) / DT) for name, at in tool.positions(value).items()}
        if rig.lift and rig.description.base and (height := now.get(rig.description.base.lift.name)):
            rig.lift.drive.position, rig.lift.drive.velocity = height
        # Each is written a step short, because the step that follows adds that.
        pins = {name: (q - dq * DT, dq) for name, (q, dq) in now.items() if self._kinematic or name in BASE_POSE}
        if pins:
            rig.plant.pin(pins)

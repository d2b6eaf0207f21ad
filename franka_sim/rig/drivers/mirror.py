"""Makes the scene follow a real rig's joint positions."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from franka_sim.fci.robot import DT
from franka_sim.firmware.arm.arm import Arm
from franka_sim.firmware.tools.hand import Hand
from franka_sim.rig.drivers.owners import MIRROR

if TYPE_CHECKING:
    from franka_sim.rig.rig import SimulatedRig

BASE_POSE = ("base.x", "base.y", "base.yaw")
_FASTEST = 3.0  # rad/s or m/s at which a servoed joint closes a gap, such as the first


class Mirror:
    def __init__(self, rig: "SimulatedRig", kinematic: bool) -> None:
        self._rig, self._kinematic, self._jumps = rig, kinematic, rig.jumps
        self.roles = {
            joint.name: role for role, arm in rig.description.arms.items() for joint in (*arm.joints[:7], *arm.fingers)
        }
        """For each name that it can follow, the robot that this takes."""
        if base := rig.description.base:
            self.roles |= dict.fromkeys((base.lift.name, *BASE_POSE), "base")
        self._ramps: dict[str, list[float]] = {}  # position, step, ticks left

    @property
    def busy(self) -> bool:
        return any(ramp[2] >= 0 for ramp in self._ramps.values())

    def follow(self, positions: Mapping[str, float], ticks: int) -> None:
        """Goes there in a straight line over that many ticks, by when the next sample should have come."""
        rig = self._rig
        rig.owners.claim(MIRROR, {self.roles[name] for name in positions})
        for name, target in positions.items():
            pinned = self._kinematic or name in BASE_POSE
            now = (
                self._ramps[name][0] if name in self._ramps else target if pinned else rig.plant.joints([name]).q.item()
            )
            gap = math.remainder(target - now, math.tau) if name == "base.yaw" else target - now
            count = ticks if pinned else max(ticks, math.ceil(abs(gap) / (_FASTEST * DT)))
            self._ramps[name] = [now, gap / count, count]

    def before_step(self) -> None:
        rig, now = self._rig, {}
        if rig.jumps != self._jumps:  # after a reset, the next sample is approached as the first was
            self._jumps, self._ramps = rig.jumps, {}
        for name, ramp in self._ramps.items():
            ramp[2] = max(-1, ramp[2] - 1)
            step = ramp[1] if ramp[2] >= 0 else 0.0
            ramp[0] += step
            now[name] = (ramp[0], step / DT)
        for role, arm in rig.description.arms.items():
            robot, hand = rig.robots[role], rig.tools.get(role)
            for index, joint in enumerate(arm.joints[:7]):
                if joint.name in now and isinstance(robot, Arm):
                    robot.track(index, *now[joint.name])
            if isinstance(hand, Hand) and (given := [now[finger.name] for finger in arm.fingers if finger.name in now]):
                hand.track(2 * given[0][0])
                now |= {finger.name: given[0] for finger in arm.fingers}  # they are geared together
        if rig.lift and rig.description.base and (height := now.get(rig.description.base.lift.name)):
            rig.lift.position, rig.lift.velocity = height
        # Each is written a step short, because the step that follows adds that.
        pins = {name: (q - dq * DT, dq) for name, (q, dq) in now.items() if self._kinematic or name in BASE_POSE}
        if pins:
            rig.plant.pin(pins)

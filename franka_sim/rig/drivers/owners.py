"""Who moves each robot: an FCI motion, ROS, teleoperation, homing or the mirror. Only one does at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from franka_sim.firmware.arm.arm import Arm
from franka_sim.firmware.mobile.base import Base
from franka_sim.firmware.robot import Robot
from franka_sim.firmware.tools.hand import CLOSED
from franka_sim.firmware.tools.tool import Tool
from franka_sim.ipc.channel import Refused
from franka_sim.rig.drivers.pilots import ArmPilot, BasePilot, Pilot

TELEOP, MIRROR = "teleop", "the mirror"
LASTING = (TELEOP, MIRROR)
"""These keep a robot, with its gripper or lift, until they stop. The others let go once it rests."""
STALE = 500
"""Ticks after which an unrenewed twist or teleoperation target turns into a stop."""
_LINGER = 200  # ticks at rest, so that a stream of targets is one motion


@dataclass
class _Claim:
    pilot: Pilot
    age: int = 0
    """Ticks since its last target."""
    rested: int = 0
    leaving: bool = False


class Owners:
    def __init__(self, robots: Mapping[str, Robot], tools: Mapping[str, Tool]) -> None:
        self._robots, self._tools = robots, tools
        self._claims: dict[str, _Claim] = {}
        self._lease = 0

    @property
    def busy(self) -> bool:
        """In lockstep, teleoperation gets the time that it leases, and the others run until they rest."""
        return self._lease > 0 or any(
            claim.leaving or claim.pilot.robot.owner not in LASTING for claim in self._claims.values()
        )

    def claim(self, owner: str, roles: Iterable[str]) -> None:
        """All of them, or none."""
        robots = [self._robots[role] for role in roles]
        for robot in robots:
            if robot.owner != owner and (robot.owner or robot.motion):
                holder = robot.owner or "an FCI motion"
                raise Refused(409, "Owned", f"{robot.role} is owned by {holder}, so {owner} cannot move it")
        for robot in robots:
            if claim := self._claims.get(robot.role):
                claim.leaving = False
            elif isinstance(robot, Arm) and owner != MIRROR:
                robot.settings.soften(owner == TELEOP)
                self._claims[robot.role] = _Claim(ArmPilot(robot))
            elif isinstance(robot, Base) and owner != MIRROR:
                self._claims[robot.role] = _Claim(BasePilot(robot))
            robot.take(owner)

    def release(self, owner: str) -> None:
        """Each robot is free once it has stopped."""
        for claim in self._claims.values():
            if claim.pilot.robot.owner == owner:
                claim.leaving = True
                claim.pilot.aim(None)

    def aim(self, role: str, target: Sequence[float] | None) -> None:
        claim = self._claims[role]
        claim.pilot.aim(target)
        claim.age = claim.rested = 0

    def grip(self, role: str, value: float) -> None:
        """Unless the tool is at it already: a repeated command would let go for a moment."""
        tool, value = self._tools.get(role), value * (value > CLOSED)
        if tool and abs(value - tool.telemetry()[2]) > CLOSED / 2:
            tool.go_to(value)

    def lease(self, ticks: int) -> None:
        self._lease = ticks

    def interrupt(self) -> None:
        for claim in self._claims.values():
            claim.pilot.aim(None)
            claim.pilot.moving = False

    def clear(self) -> None:
        """Drops every claim, as a reset does. At the end of the process, ruckig would complain of live planners."""
        self._claims.clear()
        self._lease = 0

    def before_step(self) -> None:
        if not self._claims:
            self._lease = 0
            return
        self._lease = max(0, self._lease - 1)
        for role, claim in list(self._claims.items()):
            pilot, robot = claim.pilot, claim.pilot.robot
            claim.age += 1
            if claim.age == STALE and (robot.owner == TELEOP or isinstance(pilot, BasePilot)):
                pilot.aim(None)
            pilot.before_step()
            claim.rested = 0 if pilot.moving else claim.rested + 1
            if claim.rested >= _LINGER and (claim.leaving or robot.owner not in LASTING):
                robot.give_back()
                del self._claims[role]

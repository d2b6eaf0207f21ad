"""Who moves each robot: an FCI motion, ROS, teleoperation, homing or the mirror. Only one does at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from franka_sim._util.compiled.program import Step, when
from franka_sim._util.compiled.structs import Switch, field
from franka_sim.api.errors import Refused
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.mobile.base import Base
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.tool import Tool
from franka_sim.server.rig.drivers.ramps import JerkLimitedPositions, Ramp
from franka_sim.server.rig.drivers.set_points import SetPointDriver
from franka_sim.server.rig.drivers.twists import ScaledTwist

TELEOP, MIRROR, HOMING = "teleop", "the mirror", "homing"
LASTING = (TELEOP, MIRROR)
"""The owners that keep a robot, with its gripper or lift, until they stop. The others lose it once it rests."""
STALE = 500
"""Ticks after which an unrenewed twist or teleoperation target turns into a stop."""
_LINGER = 200  # ticks at rest, so that a stream of targets is one motion


@dataclass
class _Claim:
    driver: SetPointDriver
    ramp: Ramp
    age: int = 0
    """Ticks since its last target."""
    rested: int = 0
    """Ticks since it last moved."""
    leaving: bool = False
    """Whether its owner has released it."""


class Owners:
    """Gives robots to owners other than FCI, drives them to those owners' set-points, and frees them again.

    An owner is the name that messages and the state show. Each robot that it claims gets a set-point driver, except
    under the mirror, which writes to the joints' servos itself.
    """

    def __init__(self, robots: Mapping[str, Robot], tools: Mapping[str, Tool]) -> None:
        self._robots, self._tools = robots, tools
        self._claims: dict[str, _Claim] = {}
        self._lease, self._awake = 0, Switch()

    @property
    def busy(self) -> bool:
        """Whether lockstep should tick: teleoperation gets the time that it leases, and the others run until rest."""
        return self._lease > 0 or any(
            claim.leaving or claim.driver.owner not in LASTING for claim in self._claims.values()
        )

    def claim(self, owner: str, roles: Iterable[str]) -> None:
        """Gives these robots to the owner. If another owner or an FCI motion has one, raises Refused and gives none."""
        robots, self._awake.on = [self._robots[role] for role in roles], True
        for robot in robots:
            if robot.owner != owner and (robot.owner or robot.motion):
                holder = robot.owner or "an FCI motion"
                raise Refused(409, "Owned", f"{robot.role} is owned by {holder}, so {owner} cannot move it")
        for robot in robots:
            if claim := self._claims.get(robot.role):
                claim.leaving = False
            elif owner != MIRROR:
                if isinstance(robot, Arm):
                    robot.settings.soften(owner == TELEOP)
                ramp = _ramp_for(robot)
                self._claims[robot.role] = _Claim(SetPointDriver(robot, owner, ramp), ramp)
            robot.take(owner)

    def release(self, owner: str) -> None:
        """Stops that owner's robots. Each is free once it rests."""
        for claim in self._claims.values():
            if claim.driver.owner == owner:
                claim.leaving = True
                claim.ramp.aim(None)

    def aim(self, role: str, target: Sequence[float] | None) -> None:
        """Gives a claimed robot its set-point: an arm's joint positions, a base's vx, vy and wz, or None to stop."""
        claim = self._claims[role]
        claim.ramp.aim(target)
        claim.age = claim.rested = 0

    def grip(self, role: str, value: float) -> None:
        """Gives that arm's tool its set-point, if it has a tool."""
        if tool := self._tools.get(role):
            tool.aim(value)

    def lease(self, ticks: int) -> None:
        """Lets lockstep run that many ticks for teleoperation."""
        self._lease, self._awake.on = ticks, True

    def interrupt(self) -> None:
        """Drops every set-point, and keeps the claims."""
        for claim in self._claims.values():
            claim.driver.interrupt()

    def clear(self) -> None:
        """Drops every claim, as a reset does. At the end of the process, ruckig would complain of live planners."""
        self._claims.clear()
        self._lease = 0

    def before_step(self) -> Step:
        return when(field(self._awake, "on"), self._drive)

    def _drive(self) -> None:
        if not self._claims:
            self._lease, self._awake.on = 0, False
            return
        self._lease = max(0, self._lease - 1)
        for role, claim in list(self._claims.items()):
            driver, ramp = claim.driver, claim.ramp
            claim.age += 1
            if claim.age == STALE and (driver.owner == TELEOP or ramp.runs_away):
                ramp.aim(None)
            driver.command()
            claim.rested = 0 if ramp.moving else claim.rested + 1
            if claim.rested >= _LINGER and (claim.leaving or driver.owner not in LASTING):
                driver.robot.give_back()
                del self._claims[role]


def _ramp_for(robot: Robot) -> Ramp:
    if isinstance(robot, Arm):
        return JerkLimitedPositions(robot)
    assert isinstance(robot, Base)
    return ScaledTwist(robot)

"""Who moves each robot: an FCI motion, ROS, teleoperation, homing or the mirror. Only one does at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from construct import Container

from franka_sim.control.arm import Arm
from franka_sim.control.hand import MOST_SPEED, Hand
from franka_sim.control.robot import Robot
from franka_sim.control.tool import Tool
from franka_sim.rig.pilots import ArmPilot, BasePilot, Pilot
from franka_sim.wire.channel import Refused
from franka_sim.wire.gripper import GripperCommand
from franka_sim.wire.vacuum import VacuumCommand

TELEOP, MIRROR = "teleop", "the mirror"
LASTING = (TELEOP, MIRROR)
"""These keep a robot, with its gripper or lift, until they stop. The others let go once it rests."""
STALE = 500
"""Ticks after which an unrenewed twist or teleoperation target turns into a stop."""
_LINGER = 200  # ticks at rest, so that a stream of targets is one motion
_GRIP = 40.0  # N
_CLOSED = 0.002  # m


def grip(tool: Tool, value: float) -> None:
    """A hand's width or a vacuum's mbar. Only a grasp keeps pressing, so a width of zero is one."""
    if isinstance(tool, Hand):
        fields = Container(width=value, speed=MOST_SPEED, force=_GRIP, epsilon=Container(inner=1.0, outer=1.0))
        tool.request(GripperCommand.Move if value > _CLOSED else GripperCommand.Grasp, fields, lambda _: None)
    else:
        fields = Container(vacuum=value / 10, timeout=2**62)
        tool.request(VacuumCommand.Vacuum if value else VacuumCommand.Stop, fields, lambda _: None)


@dataclass
class _Claim:
    pilot: Pilot
    restore: Callable[[], None] | None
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
            elif owner != MIRROR:
                soft = robot.settings.soften() if isinstance(robot, Arm) and owner == TELEOP else None
                self._claims[robot.role] = _Claim(ArmPilot(robot) if isinstance(robot, Arm) else BasePilot(robot), soft)
            robot.owner = owner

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
        tool, value = self._tools.get(role), value * (value > _CLOSED)
        if tool and abs(value - tool.telemetry()[2]) > _CLOSED / 2:
            grip(tool, value)

    def lease(self, ticks: int) -> None:
        self._lease = ticks

    def interrupt(self) -> None:
        for claim in self._claims.values():
            claim.pilot.aim(None)
            claim.pilot.moving = False

    def close(self) -> None:
        """At the end of the process, where ruckig would complain of planners that are still alive."""
        self._claims.clear()

    def resume(self) -> None:
        """After a reset or a snapshot, which has undone the soft settings."""
        for claim in self._claims.values():
            if claim.restore and isinstance(robot := claim.pilot.robot, Arm):
                robot.settings.soften()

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
                if claim.restore:
                    claim.restore()

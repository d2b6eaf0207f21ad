"""Who moves each robot: an FCI motion, ROS, teleoperation, homing or the mirror. Only one does at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Struct, Switch, field, struct
from franka_sim._util.compiled.timer import Timer, counting_down
from franka_sim._util.jit import kernel
from franka_sim.api.control import Gains
from franka_sim.api.errors import Refused
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.cycle import RUNNING, Cycle
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.firmware.tool import Tool
from franka_sim.server.rig.drivers.ramps import SPEEDS, SetPoint, Tuning, stop
from franka_sim.server.rig.drivers.set_points import Kind, SetPointDriver

TELEOP = "teleop"
MIRROR = "the mirror"
HOMING = "homing"
LASTING = (TELEOP, MIRROR)
"""The owners that keep a robot, with its gripper or lift, until they stop. The others lose it once it rests."""
STALE = 500
"""Ticks after which an unrenewed twist or teleoperation target turns into a stop."""
_LINGER = 200  # ticks for which an owner keeps a robot at rest, so that a stream of targets is one motion
_AT_REST = 1e-4  # rad/s and m/s
# A stream of targets needs a short braking distance, and no jolt at each new target.
_TUNING = Tuning(SPEEDS, acceleration=5.0, smoothing=0.015, clearance=0.03, base_acceleration=0.5)


@struct
class _Claim(Struct):
    """An owner's hold on one robot."""

    holds: bool
    lasts: bool
    """Whether it holds at rest too."""
    expires: bool
    """Whether its target can go stale."""
    age: int
    """Ticks since its last target."""
    rested: int
    """Ticks since the robot last moved."""


@kernel
def _age(claim: _Claim, point: SetPoint, cycle: Cycle, state: RobotState, lease: Timer) -> bool:
    """Counts a tick, and stops a stale target. Returns whether the claim is over."""
    claim.age += 1
    if claim.age == STALE and claim.expires:
        stop(point)
    speed = 0.0
    for i in range(7):
        speed += abs(state.dq_d[i]) + abs(state.O_dP_EE_c[i % 6])
    moves = cycle.has_motion and (speed > _AT_REST or cycle.phase != RUNNING)
    claim.rested = 0 if moves else claim.rested + 1
    if not claim.lasts and claim.rested < _LINGER:
        lease.left = max(lease.left, 1)
    return not claim.lasts and claim.rested >= _LINGER


class Owners:
    """Gives robots to owners other than FCI, passes those owners' set-points on, and frees the robots again.

    An owner is the name that messages and the state show. The mirror only takes its robots, since it starts no motion.
    """

    def __init__(self, drivers: Mapping[str, SetPointDriver], tools: Mapping[str, Tool]) -> None:
        self._drivers = drivers
        self._tools = tools
        self._claims = {role: _Claim() for role in drivers}
        self._lease = Timer()
        """The ticks that lockstep still owes the owners."""
        self.working = field(self._lease, "left")
        self.mirrored = Switch()
        """On while the mirror has a robot."""

    @property
    def busy(self) -> bool:
        """Whether lockstep should tick: teleoperation gets the time that it leases, and the others run until rest."""
        return self._lease.left > 0 or any(claim.holds and not claim.lasts for claim in self._claims.values())

    def claim(self, owner: str, roles: Iterable[str], gains: Gains | None = None) -> None:
        """Gives these robots to the owner. If another owner or an FCI motion has one, raises Refused and gives none.

        With `gains`, DROID's controller follows the arms' targets.
        """
        robots = [self._drivers[role].robot for role in roles]
        for robot in robots:
            if robot.owner != owner and (robot.owner or robot.motion):
                holder = robot.owner or "an FCI motion"
                raise Refused(409, "Owned", f"{robot.role} is owned by {holder}, so {owner} cannot move it")
        self.mirrored.on |= owner == MIRROR
        for robot in robots:
            robot.take(owner)
            claim = self._claims[robot.role]
            claim.lasts = owner in LASTING
            if not claim.holds and owner != MIRROR:
                if isinstance(robot, Arm):
                    robot.settings.soften(owner == TELEOP)
                kind = Kind.TWIST if not isinstance(robot, Arm) else Kind.IMPEDANCE if gains else Kind.POSITION
                self._drivers[robot.role].begin(kind, replace(_TUNING, gains=gains or _TUNING.gains))
                claim.holds = True
                claim.expires = owner == TELEOP or not isinstance(robot, Arm)
                claim.age = claim.rested = 0

    def release(self, owner: str) -> None:
        """Stops that owner's robots. Each is free once it rests."""
        for role, driver in self._drivers.items():
            if driver.robot.owner == owner:
                self._claims[role].lasts = False
                driver.stop()

    def aim(self, role: str, target: Sequence[float] | None) -> None:
        """Gives a claimed robot its set-point: an arm's joint positions, a base's vx, vy and wz, or None to stop."""
        if target is None:
            self._drivers[role].stop()
        else:
            self._drivers[role].aim(target)
        self._claims[role].age = self._claims[role].rested = 0

    def grip(self, role: str, value: float) -> None:
        """Gives that arm's tool its set-point, if it has a tool."""
        if tool := self._tools.get(role):
            tool.aim(value)

    def lease(self, ticks: int) -> None:
        """Lets lockstep run that many ticks for teleoperation."""
        self._lease.left = ticks

    def clear(self) -> None:
        """Drops every claim, as a reset does."""
        for claim in self._claims.values():
            claim.holds = False
        self._lease.left = 0
        self.mirrored.on = False

    def before_step(self) -> Step:
        steps = [counting_down(self._lease)]
        for role, driver in self._drivers.items():
            parts = (self._claims[role], driver.point, driver.robot.timing.cycle, driver.robot.state, self._lease)
            steps.append(when(field(self._claims[role], "holds"), call(_age, *parts, then=partial(self._free, role))))
        return steps

    def _free(self, role: str) -> None:
        self._claims[role].holds = False
        self._drivers[role].drop()
        self._drivers[role].robot.give_back()
        if not any(claim.holds for claim in self._claims.values()):
            self._lease.left = 0

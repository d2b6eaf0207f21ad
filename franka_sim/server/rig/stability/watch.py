"""Incidents: it runs the watchers of a mobile rig, and explains what they find in the log and the journal.

The robots learn nothing of it, because the real ones raise no error either.
"""

import logging
import math
from collections.abc import Mapping
from functools import partial

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Field, Switch
from franka_sim._util.compiled.timer import Timer
from franka_sim._util.jit import kernel
from franka_sim._util.memory import Remembered
from franka_sim.api.answers import Breach
from franka_sim.robot.description.robots import Description
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.mobile.spine import Lift
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.rig.drivers.pushes import Pushes
from franka_sim.server.rig.stability.footing import LIFTED, TIPPED, Footing
from franka_sim.server.rig.stability.knocks import Knock, Knocks
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.model.support import Support, support_of
from franka_sim.world.physics.plant import Plant

log = logging.getLogger(__name__)

_HUSH = 100  # ticks in which nothing counts, after things have been put in place
# From these on, something is named as a cause.
_DRIVING = 0.002  # m/s or rad/s
_LEVERING = 50.0  # N on a robot
_ABRUPT = 0.7  # m/s^2
_SLOPING = 0.05  # rad
_NEAR_THE_EDGE = 0.06  # m between the centre of mass and the polygon's edge
_GROUNDED = "the rig has grounded, at an edge or a hump or because it leans; keep to ground that all wheels can follow"
_STEADIER = "lower the lift and fold the arms in"


@kernel
def _count(hush: Timer, mirrored: Switch) -> None:
    hush.left = _HUSH if mirrored.on else max(0, hush.left - 1)


class Watch:
    """Watches a mobile rig after each step. Nothing counts while a mirror moves it, whose physics is another rig's."""

    REMEMBERED = ("_hush", "_footing", "_lift_cause")

    def __init__(
        self,
        description: Description,
        plant: Plant,
        robots: Mapping[str, Robot],
        lift: Lift,
        pushes: Pushes,
        journal: Journal,
    ) -> None:
        assert description.base
        self._description = description
        self._plant = plant
        self._robots = robots
        self._base = robots[description.base.role]
        self._lift = lift
        self._pushes = pushes
        self._journal = journal
        self._hush = Timer()
        suction = {role: plant.suction(role).pull for role, tool in description.tools.items() if tool.cup}
        self._knocks = {role: Knocks(plant, role, list(description.arms), suction.get(role)) for role in robots}
        self._footing = Footing(plant, description.base, 1 + len(robots))
        since_reset, *in_motions = self._footing.periods
        for robot, in_motion in zip(robots.values(), in_motions, strict=True):
            robot.margins.include(in_motion, since_reset if robot is self._base else None)
        self._lift_cause = ""
        """The likely cause of the last lifted wheel, which is that of a tip that follows."""
        self.parts: tuple[Remembered, ...] = (self, *self._knocks.values())
        """All that a reset or a snapshot must put back."""

    def hush(self) -> None:
        """Lets nothing count in the next 100 ticks, in which what has been put in place settles."""
        self._hush.left = _HUSH + 1

    def after_step(self, mirrored: Switch, time: Field) -> Step:
        feeling = [
            knocks.after_step(self._robots[role].timing.cycle, self._hush, partial(self._tell_of_knock, role))
            for role, knocks in self._knocks.items()
        ]
        standing = self._footing.after_step(self._hush, time, self._tell_of_footing)
        return [call(_count, self._hush, mirrored), standing, feeling]

    def _tell_of_footing(self) -> None:
        assert self._description.base and self._plant.chassis
        state = self._footing.state
        support = support_of(self._plant, self._description.base)
        x, y = (round(each, 2) + 0.0 for each in self._plant.chassis.pose()[:2, 3].tolist())
        off = " and the ".join(self._footing.lifted)
        facts = [f"off the ground at [{x:.2f} {y:.2f}] m: the {off}", f"the centre of mass is {support}"]
        tilt = f"the chassis has tilted by {math.degrees(state.tilt):.1f} degrees since it stood on all wheels"
        if not (state.has_tipped and max(state.unloaded) > LIFTED and self._lift_cause):
            self._lift_cause = self._footing_cause(support)
        if state.has_tipped:
            name, breach = "tipped", _breach("the chassis's tilt", "rad", state.tilt, TIPPED)
        else:
            name, breach = "wheel_lifted", _breach("the time without a load", "s", LIFTED / 1000, LIFTED / 1000)
        self._tell(self._base.role, name, [facts[0], tilt, facts[1]], self._lift_cause, breach)

    def _footing_cause(self, support: Support) -> str:
        if pushes := self._pushing():
            return f"{pushes}; push less, or {_STEADIER}"
        role, knocks = max(self._knocks.items(), key=lambda each: each[1].force)
        if knocks.force > _LEVERING and role == self._base.role and knocks.is_from_below:
            return _GROUNDED
        if knocks.force > _LEVERING:
            return f"a contact of {knocks.force:.0f} N on {role} levers the rig up; leave room, or press less"
        acceleration = self._footing.acceleration
        is_gentle = math.hypot(*self._base.state.O_ddP_EE_c[:2]) < _ABRUPT and not self._base.braking
        if self._is_at_a_step() and is_gentle and (driving := self._driving()):
            return f"a wheel has met a step, while {driving}; cross it more slowly, go round it, or {_STEADIER}"
        if acceleration > _ABRUPT:
            return f"the base has braked or sped up at {acceleration:.1f} m/s^2; do that more gently, or {_STEADIER}"
        if support.room > _NEAR_THE_EDGE:
            return (
                "the ground is more uneven than the rocker can follow; go round the step or the gap, or cross it square"
            )
        if (slope := math.acos(min(1.0, self._footing.state.stood_up[2]))) > _SLOPING:
            return f"the ground slopes by {math.degrees(slope):.1f} degrees; {_STEADIER}, or face uphill"
        return f"the arms and their loads reach too far; carry less, or {_STEADIER}"

    def _tell_of_knock(self, role: str, knock: Knock) -> None:
        x, y, z = (round(each, 3) + 0.0 for each in knock.point)
        what = f"{knock.link} has met {knock.body} at [{x:.3f} {y:.3f} {z:.3f}] m"
        force = f"the force has reached {knock.force:.0f} N; a contact is hard from {knock.limit:.0f} N"
        if role in self._description.arms:
            unseen = "the arm is parked, and a robot checks its collision thresholds only in a motion"
        else:
            unseen = "the base has no collision detection"
        breach = _breach(f"the force of {knock.body} on {knock.link}", "N", knock.force, knock.limit)
        self._tell(role, "hard_contact", [what, force, unseen], self._knock_cause(role, knock), breach)

    def _knock_cause(self, role: str, knock: Knock) -> str:
        is_arm = role in self._description.arms
        other = self._robots.get(knock.owner)
        if other and other is not self._base and other.motion:
            return f"{knock.owner} has moved into it; plan that arm's path around this one"
        if pushes := self._pushing():
            return f"{pushes}; push less, or leave room"
        if self._lift.busy:
            return "the lift is moving; check the room above and below the arms and the head before a move"
        if knock.owner == FLOOR or (not is_arm and self._knocks[role].is_from_below):
            return _GROUNDED
        if other is None and (driving := self._driving()):
            fix = "fold the arms in before driving, or leave room for their reach" if is_arm else "keep clear of it"
            return f"{driving}; {fix}. The lidars see only their own plane"
        return f"{knock.body} has moved against it, or the rig was just stopping; leave more room"

    def _is_at_a_step(self) -> bool:
        """Whether the wheels bear on different things, or something has checked the base."""
        assert self._plant.chassis
        tyres = self._plant.chassis.tyres
        return len({*tyres["ground"][tyres["load"] > 0].tolist()}) > 1 or self._footing.acceleration > _ABRUPT / 2

    def _driving(self) -> str:
        """The base's commanded motion in words, or nothing if it stands."""
        vx, vy, *_, wz = self._base.state.O_dP_EE_c.tolist()
        if max(abs(vx), abs(vy), abs(wz)) < _DRIVING:
            return ""
        return f"the base is told to drive at {math.hypot(vx, vy):.2f} m/s and {abs(wz):.2f} rad/s"

    def _pushing(self) -> str:
        return " and ".join(f"{push}, on {role}" for role in self._robots for push in self._pushes.acting_on(role))

    def _tell(self, role: str, name: str, facts: list[str], cause: str, breach: Breach) -> None:
        explanation = "\n    ".join([name, *facts, f"likely cause: {cause}"])
        event = self._journal.add("incident", role, explanation, [name], breach)
        log.warning("%s: incident: %s\n    robot time: %.3f s", role, explanation, event["time"])


def _breach(quantity: str, unit: str, value: float, limit: float) -> Breach:
    return Breach(
        quantity=quantity,
        unit=unit,
        value=value,
        limit=limit,
        joint=None,
        field=None,
        elements=[],
        differentiated=False,
    )

"""Incidents: it runs the watchers of a mobile rig, and explains what they find in the log and the journal.

The robots learn nothing of it, because the real ones raise no error either.
"""

import logging
import math
from collections.abc import Mapping
from functools import partial

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Switch
from franka_sim._util.compiled.timer import Timer
from franka_sim._util.jit import kernel
from franka_sim.api.answers import Breach
from franka_sim.robot.description.robots import Description
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.mobile.spine import Lift
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.rig.drivers.pushes import Pushes
from franka_sim.server.rig.stability.knocks import Knock, Knocks
from franka_sim.world.physics.plant import Plant

log = logging.getLogger(__name__)

_HUSH = 100  # ticks in which nothing counts, after things have been put in place
_DRIVING = 0.002  # m/s or rad/s


@kernel
def _count(hush: Timer, mirrored: Switch) -> None:
    hush.left = _HUSH if mirrored.on else max(0, hush.left - 1)


class Watch:
    """Watches a mobile rig after each step. Nothing counts while a mirror moves it, whose physics is another rig's."""

    REMEMBERED = ("_hush",)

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
        self.parts = (self, *self._knocks.values())
        """All that a reset or a snapshot must put back."""

    def hush(self) -> None:
        """Lets nothing count in the next 100 ticks, in which what has been put in place settles."""
        self._hush.left = _HUSH + 1

    def after_step(self, mirrored: Switch) -> Step:
        feeling = [
            knocks.after_step(self._robots[role].timing.cycle, self._hush, partial(self._tell_of_knock, role))
            for role, knocks in self._knocks.items()
        ]
        return [call(_count, self._hush, mirrored), feeling]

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
        if other is None and (driving := self._driving()):
            fix = "fold the arms in before driving, or leave room for their reach" if is_arm else "keep clear of it"
            return f"{driving}; {fix}. The lidars see only their own plane"
        return f"{knock.body} has moved against it, or the rig was just stopping; leave more room"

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

"""The routes with which a policy steps robot time, and with which a run is limited in it."""

import math
from dataclasses import dataclass

from franka_sim._util.schema import Invalid, one_of
from franka_sim.api import answers, requests
from franka_sim.api.errors import Refused
from franka_sim.robot.firmware.mobile.spine import NO_POWER
from franka_sim.robot.firmware.motion import Phase
from franka_sim.server.ipc.dispatcher import Handler, Respond
from franka_sim.server.ipc.messages.control import later_route_handler, route_handler
from franka_sim.server.realtime.time.lockstep import AWAITED, Lockstep, Pace
from franka_sim.server.rig.drivers.owners import LASTING
from franka_sim.server.rig.rig import SimulatedRig


@dataclass
class PolicyHandlers:
    """Serves the routes that advance robot time, and that limit it."""

    _rig: SimulatedRig
    _pace: Pace
    _lockstep: Lockstep
    _commands: int = 0
    """How many commands grippers and the lift have had since the last advance or reset."""

    def __post_init__(self) -> None:
        self._rig.journal.listeners.append(self._hear)

    def handlers(self) -> list[Handler]:
        return [later_route_handler(requests.ADVANCE, self._advance), route_handler(requests.TIME_LIMIT, self._limit)]

    def _hear(self, event: answers.Event) -> None:
        is_command = event["kind"] == "command" and event["role"] not in self._rig.robots
        self._commands = 0 if event["kind"] == "reset" else self._commands + is_command

    def _limit(self, request: requests.TimeLimit) -> answers.Done:
        self._pace.last_tick = self._rig.elapsed + (request.ticks or math.inf)
        return answers.Done(time=self._rig.time / 1000)

    def _advance(self, request: requests.Advance, _: str, respond: Respond[answers.Done]) -> None:
        rig = self._rig
        self._check(request)
        self._pace.paused = True
        for role, value in request.grippers.items():
            rig.owners.grip(role, value)
        if rig.lift and request.lift is not None:
            rig.lift.head_for(request.lift)
        lacking: list[str] = []

        def may_begin() -> bool:
            motions = {role: rig.robots[role].motion for role in request.roles}
            lacking[:] = [
                f"a motion of {role}" for role, each in motions.items() if not each or each.phase is Phase.QUEUED
            ]
            if self._commands < request.commands:
                lacking.append(f"{request.commands - self._commands} of the commands")
            return not lacking

        def done(ran: bool) -> None:
            self._commands = 0
            if ran:
                respond(answers.Done(time=self._rig.time / 1000))
            elif rig.elapsed >= self._pace.last_tick:
                respond(Refused(409, "TimeIsUp", "the time limit is reached"))
            elif lacking:
                respond(Refused(409, "NotBegun", f"no tick ran: {' and '.join(lacking)} did not come in {AWAITED:g} s"))
            else:
                respond(Refused(409, "Interrupted", "a pause, a resume or a reset came before the last tick"))

        self._lockstep.step(request.ticks, done, may_begin)

    def _check(self, request: requests.Advance) -> None:
        rig = self._rig
        for role in request.roles:
            one_of("roles", role, rig.robots)
        ranges: dict[str, tuple[str, float, float, float]] = {}
        for role, value in request.grippers.items():
            one_of("grippers", role, rig.tools)
            tool = rig.description.tools[role]
            ranges[f"grippers.{role}"] = (role, value, min(tool.open, tool.closed), max(tool.open, tool.closed))
        if request.lift is not None:
            if not (base := rig.description.base):
                raise Invalid("lift", "this rig has none")
            ranges["lift"] = (base.role, request.lift, base.lift.limits["lower"], base.lift.limits["upper"])
        for key, (role, value, low, high) in ranges.items():
            if not low <= value <= high:
                raise Invalid(key, f"it must be from {low:g} to {high:g}; got {value:g}")
            if (owner := rig.robots[role].owner) in LASTING:
                raise Refused(409, "Owned", f"{key}: {role} is owned by {owner}")
        if rig.lift and request.lift is not None and not rig.lift.drive.is_powered:
            raise Refused(409, "NoPower", f"lift: {NO_POWER}")

"""The routes of teleoperation, and its loop: observe the rig, ask the worker, and pass its targets on."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from franka_sim.api import requests
from franka_sim.api.answers import TeleopStatus
from franka_sim.api.control import Gains
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.async_caller import Caller
from franka_sim.server.ipc.messages import drive
from franka_sim.server.ipc.messages.teleop import BeginTeleop, StepTeleop, VrController
from franka_sim.server.services.sim_routes import LocalRoute, json_route

_LOST = 0.25  # s without a word from the headset, after which its controllers count as lost


def _stopped() -> TeleopStatus:
    return TeleopStatus(running=False, source=None, followers={}, state="stopped", hz=0.0, error=None)


@dataclass
class TeleopRoutes:
    """Runs one session of teleoperation at a time, and keeps its status."""

    _server: Caller
    _worker: Caller
    _offers: Mapping[str, bool]
    """Whether the server has the pages that the sources `vr` and `gizmo` need."""
    status: TeleopStatus = field(default_factory=_stopped)
    leader: requests.Leader | None = None
    _loop: asyncio.Task[None] | None = None
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _controllers: dict[str, VrController] = field(default_factory=dict)
    _heard_at: float = 0.0

    def routes(self) -> list[LocalRoute]:
        return [
            json_route(requests.TELEOP_START, self._start),
            json_route(requests.TELEOP_STOP, self._stop),
            json_route(requests.TELEOP_STATUS, self._report),
        ]

    def hear(self, controllers: dict[str, VrController]) -> None:
        self._controllers = controllers
        self._heard_at = time.monotonic()

    async def _report(self, *_: object) -> TeleopStatus:
        await self._follow_rig()
        return self.status

    async def _follow_rig(self) -> None:
        """Waits for the loop's end if a reset has ended teleoperation, which the loop learns only in its next cycle."""
        loop = self._loop
        if loop and not loop.done() and not await self._server.call(drive.IsTeleopRunning()):
            await asyncio.shield(loop)

    async def _start(self, request: requests.TeleopStart, _: str) -> TeleopStatus:
        async with self._turn:
            source = request.leader.source
            await self._follow_rig()
            if self.status["running"]:
                raise Refused(409, "Running", "teleoperation is running; POST /teleop/sim/stop first")
            if not self._offers.get(source, True):
                flag = "--vr" if source == "vr" else "--web"
                raise Refused(409, "NotServed", f"leader.source: {source} needs a server with {flag}", "leader.source")
            roles = await self._worker.call(BeginTeleop(request, await self._server.call(drive.Observe())))
            gains = None if request.control == "joint_position" else request.gains or Gains()
            await self._server.call(drive.StartTeleop(roles, request.leader.arm_name, source == "gizmo", gains))
            self.leader = request.leader
            self.status = status = _stopped()
            status |= {"running": True, "source": source, "state": "starting"}
            status["followers"] = dict.fromkeys(roles, "Idle")
            self._loop = asyncio.create_task(self._run(request.hz))
        return await self._report()

    async def _stop(self, *_: object) -> TeleopStatus:
        async with self._turn:
            self.status["running"] = False
            if self._loop:
                await self._loop
        return await self._report()

    async def _run(self, hz: float) -> None:
        status = self.status
        due = since = time.monotonic()
        cycles = 0
        try:
            while status["running"]:
                seen = await self._server.call(drive.Observe())
                controllers = self._controllers if time.monotonic() < self._heard_at + _LOST else {}
                cycle = await self._worker.call(StepTeleop(seen, controllers))
                status["state"] = cycle.state
                await self._server.call(drive.AimTeleop(cycle.targets, lease=round(1000 / hz)))
                status["followers"] = {role: seen.robots[role].mode for role in status["followers"]}
                now = time.monotonic()
                cycles += 1
                if now > since + 0.5:
                    status["hz"] = round(cycles / (now - since), 1)
                    since = now
                    cycles = 0
                due = max(due + 1 / hz, now)
                await asyncio.sleep(due - now)
        except Refused as refused:
            status["error"] = str(refused)
        finally:
            status |= {"running": False, "state": "stopped", "hz": 0.0}
            await self._server.call(drive.StopTeleop())

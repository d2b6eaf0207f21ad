"""The routes of teleoperation, and its loop: observe the rig, ask the worker, and pass its targets on."""

import asyncio
import time
from collections.abc import Mapping

from franka_sim.api import requests
from franka_sim.api.answers import TeleopStatus
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.async_caller import Caller
from franka_sim.server.ipc.messages import drive
from franka_sim.server.ipc.messages.teleop import BeginTeleop, StepTeleop, VrController
from franka_sim.server.services.sim_routes import LocalRoute, json_route

_LOST = 0.25  # s without a word from the headset


class TeleopRoutes:
    """Runs one session of teleoperation at a time, and keeps its status."""

    def __init__(self, server: Caller, worker: Caller, offers: Mapping[str, bool]) -> None:
        """`offers` says whether the server has the pages that the sources `vr` and `gizmo` need."""
        self._server, self._worker, self._offers = server, worker, offers
        self.status = TeleopStatus(running=False, source=None, followers={}, state="stopped", hz=0.0, error=None)
        self.leader: requests.Leader | None = None
        self._loop: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._controllers: tuple[dict[str, VrController], float] = ({}, 0.0)

    def routes(self) -> list[LocalRoute]:
        return [
            json_route(requests.TELEOP_START, self._start),
            json_route(requests.TELEOP_STOP, self._stop),
            json_route(requests.TELEOP_STATUS, self._report),
        ]

    def hear(self, controllers: dict[str, VrController]) -> None:
        self._controllers = (controllers, time.monotonic())

    async def _report(self, *_: object) -> TeleopStatus:
        await self._follow_rig()
        return self.status

    async def _follow_rig(self) -> None:
        """A reset ends teleoperation at once, and the loop learns of that only in its next cycle."""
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
            await self._server.call(drive.StartTeleop(roles, request.leader.arm_name, gizmo=source == "gizmo"))
            self.leader = request.leader
            self.status = TeleopStatus(
                running=True,
                source=source,
                followers=dict.fromkeys(roles, "Idle"),
                state="starting",
                hz=0.0,
                error=None,
            )
            self._loop = asyncio.create_task(self._run(request.hz))
        return await self._report()

    async def _stop(self, *_: object) -> TeleopStatus:
        async with self._turn:
            self.status["running"] = False
            if self._loop:
                await self._loop
        return await self._report()

    async def _run(self, hz: float) -> None:
        status, due = self.status, time.monotonic()
        since, cycles = due, 0
        try:
            while status["running"]:
                seen, (controllers, heard) = await self._server.call(drive.Observe()), self._controllers
                cycle = await self._worker.call(
                    StepTeleop(seen, controllers if time.monotonic() < heard + _LOST else {})
                )
                status["state"] = cycle.state
                await self._server.call(drive.AimTeleop(cycle.targets, lease=round(1000 / hz)))
                status["followers"] = {role: seen.robots[role].mode for role in status["followers"]}
                now, cycles = time.monotonic(), cycles + 1
                if now > since + 0.5:
                    status["hz"], since, cycles = round(cycles / (now - since), 1), now, 0
                due = max(due + 1 / hz, now)
                await asyncio.sleep(due - now)
        except Refused as refused:
            status["error"] = str(refused)
        finally:
            status["running"], status["state"], status["hz"] = False, "stopped", 0.0
            await self._server.call(drive.StopTeleop())

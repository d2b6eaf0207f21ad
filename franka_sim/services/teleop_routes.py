"""Runs teleoperation's loop: look at the rig, ask the worker, and hand its targets to the real-time process."""

import asyncio
import time
from typing import Any

from aiohttp import web

from franka_sim.api.answers import TeleopStatus
from franka_sim.ipc.channel import Refused
from franka_sim.services.http import Call
from franka_sim.services.sim_routes import Handler
from franka_sim.services.worker import Worker

_LOST = 0.25  # s without a word from the headset


class TeleopRoutes:
    def __init__(self, pilot: Call, rig: Any, offers: dict[str, bool]) -> None:
        """`offers` says whether the server has the pages that the sources `vr` and `gizmo` need."""
        self._pilot, self._offers = pilot, offers
        self.worker = Worker("franka_sim.teleop.session:Teleop", rig)
        self.status = TeleopStatus(running=False, source=None, followers={}, state="stopped", hz=0.0, error=None)
        self.leader: Any = None
        self._loop: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._controllers: tuple[Any, float] = (None, 0.0)

    def handlers(self) -> dict[str, Handler]:
        return {"teleop_start": self._start, "teleop_stop": self._stop, "teleop_status": self._report}

    def hear(self, controllers: Any) -> None:
        self._controllers = (controllers, time.monotonic())

    async def _ask(self, route: str, **body: Any) -> Any:
        answer = await self._pilot(route, body)
        if answer.status != 200:
            raise Refused(answer.status, answer.body["code"], answer.body["message"])
        return answer.body

    async def _report(self, *_: Any) -> web.Response:
        await self._follow_rig()
        return web.json_response(self.status)

    async def _follow_rig(self) -> None:
        """A reset ends teleoperation at once, and the loop learns of that only in its next cycle."""
        loop = self._loop
        if loop and not loop.done() and not await self._ask("teleop_runs"):
            await asyncio.shield(loop)

    async def _start(self, _: web.Request, fields: dict[str, Any]) -> web.Response:
        async with self._turn:
            source = fields["leader"]["source"]
            await self._follow_rig()
            if self.status["running"]:
                raise Refused(409, "Running", "teleoperation is running; POST /teleop/sim/stop first")
            if not self._offers.get(source, True):
                flag = "--vr" if source == "vr" else "--web"
                raise Refused(409, "NotServed", f"leader.source: {source} needs a server with {flag}", "leader.source")
            roles = await self.worker.call("begin", fields, await self._ask("look"))
            await self._ask("start_teleop", roles=roles, leader=fields["leader"]["arm_name"], gizmo=source == "gizmo")
            self.leader = fields["leader"]
            self.status = TeleopStatus(
                running=True,
                source=source,
                followers=dict.fromkeys(roles, "Idle"),
                state="starting",
                hz=0.0,
                error=None,
            )
            self._loop = asyncio.create_task(self._run(fields["hz"]))
        return await self._report()

    async def _stop(self, *_: Any) -> web.Response:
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
                look, (controllers, heard) = await self._ask("look"), self._controllers
                targets, status["state"] = await self.worker.call(
                    "step", look, controllers if time.monotonic() < heard + _LOST else None
                )
                await self._ask("aim", owner="teleop", lease=round(1000 / hz), **targets)
                status["followers"] = {role: look["robots"][role]["mode"] for role in status["followers"]}
                now, cycles = time.monotonic(), cycles + 1
                if now > since + 0.5:
                    status["hz"], since, cycles = round(cycles / (now - since), 1), now, 0
                due = max(due + 1 / hz, now)
                await asyncio.sleep(due - now)
        except Refused as refused:
            status["error"] = str(refused)
        finally:
            status["running"], status["state"], status["hz"] = False, "stopped", 0.0
            await self._ask("stop_teleop")

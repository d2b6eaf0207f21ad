"""The service process. It relays HTTP calls to the real-time process, and ends when that one does."""

import asyncio
import contextlib
import functools
import itertools
import json
import socket
import sys
from pathlib import Path
from typing import Any

from aiohttp import web

from franka_sim._util.errors import SetupError
from franka_sim.ipc.channel import HEARTBEAT, PILOT, SIM, SPINE, VIEW, VR, Answer, encode
from franka_sim.services.dataset_routes import DatasetRoutes
from franka_sim.services.desk.access import Logins
from franka_sim.services.desk.current_api import current_routes
from franka_sim.services.desk.pilot import pilot_routes
from franka_sim.services.desk.profiles import Profiles
from franka_sim.services.desk.state import DeskState
from franka_sim.services.desk.web_api import web_routes
from franka_sim.services.device_routes import battery_routes, spine_routes
from franka_sim.services.http import Call
from franka_sim.services.sensor_routes import SensorRoutes
from franka_sim.services.sim_routes import sim_routes
from franka_sim.services.site import Site
from franka_sim.services.teleop_routes import TeleopRoutes
from franka_sim.services.vr_routes import VrRoutes

_LONGEST_ANSWER = 1 << 26


def _own_routes(relay: Any, setup: Any, cleanup: contextlib.ExitStack) -> dict[str, list[web.RouteDef]]:
    """Those of the control API and of the VR page, which share their workers."""
    view, rig = functools.partial(relay, VIEW), setup["rig"]
    sensors, datasets = SensorRoutes(view, rig), DatasetRoutes(view, rig, setup["datasets"])
    teleop = TeleopRoutes(functools.partial(relay, PILOT), rig, setup["offers"])
    for worker in (sensors.worker, datasets.worker, teleop.worker):
        cleanup.callback(worker.close)
    handlers = sensors.handlers() | datasets.handlers() | teleop.handlers()
    vr = VrRoutes(teleop, sensors, datasets, "wrist" if rig["rig"] == "single" else "head", setup["token"])
    return {SIM: sim_routes(functools.partial(relay, SIM), setup["token"], handlers), VR: vr.routes()}


def _routes(device: str, call: Call, setup: Any, pandas: list[str]) -> list[web.RouteDef]:
    if device == SPINE:
        return spine_routes(call)
    desk = DeskState(device, device in pandas, Logins(*setup["login"]), call)
    routes = [*web_routes(desk), *pilot_routes(desk)]
    if not desk.is_panda:
        routes += [*current_routes(desk), *Profiles(desk).routes()]
    return routes + battery_routes(call) if device == "base" else routes


async def _run(channel: int, cleanup: contextlib.ExitStack) -> None:
    reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=channel), limit=_LONGEST_ANSWER)
    waiting: dict[int, asyncio.Future[Answer]] = {}
    ids = itertools.count()

    async def call(device: str, route: str, body: Any) -> Answer:
        call_id = next(ids)
        waiting[call_id] = asyncio.get_running_loop().create_future()
        writer.write(encode(id=call_id, device=device, route=route, body=body))
        return await waiting[call_id]

    async def receive() -> Any:
        return json.loads(await reader.readuntil())

    def beat() -> None:
        writer.write(encode())
        asyncio.get_running_loop().call_later(HEARTBEAT, beat)

    setup = await receive()
    tls = cert = None
    try:
        if hosts := [site["host"] for site in setup["sites"] if SIM not in site["devices"]]:
            from franka_sim.services.tls import server_context  # slow to load, and the control API needs none

            tls, cert = server_context(hosts, *(setup[name] and Path(setup[name]) for name in ("cert", "key_file")))
    except SetupError as error:
        writer.write(encode(error=str(error)))
        return await writer.drain()
    writer.write(encode(rows={"certificate": str(cert)} if cert else {}))
    pandas = (await receive())["pandas"]
    own = _own_routes(call, setup, cleanup)
    sites = []
    for site in setup["sites"]:
        routes = [
            route
            for device in site["devices"]
            for route in own.get(device) or _routes(device, functools.partial(call, device), setup, pandas)
        ]
        sites.append(Site(routes, socket.socket(fileno=site["listener"]), None if SIM in site["devices"] else tls))
        await sites[-1].start()
    beat()
    while True:
        message = await receive()
        answer = waiting.pop(message["id"])
        if not answer.done():
            answer.set_result(Answer(message["status"], message["body"]))


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError), contextlib.ExitStack() as workers:
        asyncio.run(_run(int(sys.argv[1]), workers))

"""The HTTP service's process. It serves every HTTP port, and ends when the real-time process does."""

import asyncio
import contextlib
import gc
import os
import socket

os.environ["SSL_CERT_FILE"] = os.devnull  # or aiohttp takes 60 ms to load the system's, for a client we never use

from aiohttp import web

from franka_sim._util.channel import HEARTBEAT, Heartbeat, expect
from franka_sim._util.child import parent
from franka_sim._util.errors import SetupError
from franka_sim.server.ipc.async_caller import AsyncCaller, Caller
from franka_sim.server.ipc.dispatcher import Message
from franka_sim.server.ipc.messages.datasets import OpenDatasets
from franka_sim.server.ipc.messages.sensors import OpenSensors
from franka_sim.server.ipc.messages.startup import Failed, HttpSetup, Ready, Started
from franka_sim.server.ipc.messages.teleop import OpenTeleop
from franka_sim.server.services.dataset_routes import DatasetRoutes
from franka_sim.server.services.desk.access import Logins
from franka_sim.server.services.desk.current_api import current_routes, spine_power_routes
from franka_sim.server.services.desk.page_routes import page_routes
from franka_sim.server.services.desk.pilot import pilot_routes
from franka_sim.server.services.desk.profiles import Profiles
from franka_sim.server.services.desk.state import DeskState
from franka_sim.server.services.desk.system_api import system_routes
from franka_sim.server.services.desk.web_api import web_routes
from franka_sim.server.services.device_routes import battery_routes, spine_routes
from franka_sim.server.services.sensor_routes import SensorRoutes
from franka_sim.server.services.sim_routes import sim_routes
from franka_sim.server.services.site import Site, connections_each
from franka_sim.server.services.teleop_routes import TeleopRoutes
from franka_sim.server.services.vr_routes import VrRoutes
from franka_sim.server.services.worker import Worker


def _api_and_vr_routes(
    server: Caller, setup: HttpSetup, started: Started, cleanup: contextlib.ExitStack
) -> tuple[list[web.RouteDef], list[web.RouteDef]]:
    """The routes of the control API, and those of the VR page. The two share their workers."""

    def worker(opening: Message[None], patience: float = 30) -> Worker:
        return cleanup.enter_context(contextlib.closing(Worker(setup.worker_module, opening, patience)))

    sensors = SensorRoutes(server, worker(OpenSensors(setup.rig)), worker(OpenSensors(setup.rig), patience=1800))
    datasets = DatasetRoutes(server, worker(OpenDatasets(setup.rig, setup.datasets), patience=600))
    offers = {"vr": any(site.vr for site in setup.sites), "gizmo": bool(setup.viewer)}
    teleop = TeleopRoutes(server, worker(OpenTeleop(setup.rig)), offers)
    return (
        sim_routes(server, setup.token, [*sensors.routes(), *datasets.routes(), *teleop.routes()]),
        VrRoutes(teleop, sensors, datasets, started.vr_camera, setup.token, setup.viewer).routes(),
    )


def _desk_routes(server: Caller, role: str, setup: HttpSetup, started: Started) -> list[web.RouteDef]:
    user, password = setup.desk_login
    desk = DeskState(role, role in started.pandas, Logins(user, password), server)
    routes = [*web_routes(desk), *pilot_routes(desk)]
    console = None if setup.token else setup.viewer  # its link would give the token to anyone who reaches Desk
    routes += page_routes(desk, role == started.base, setup.desks, console)
    if not desk.is_panda:
        routes += [*current_routes(desk), *system_routes(desk), *Profiles(desk).routes()]
    return routes + battery_routes(server, role) + spine_power_routes(desk) if role == started.base else routes


async def _run(end: socket.socket, cleanup: contextlib.ExitStack) -> None:
    server = await AsyncCaller.on(end)

    def beat() -> None:
        server.send(Heartbeat())
        asyncio.get_running_loop().call_later(HEARTBEAT, beat)

    setup = expect(HttpSetup, await server.receive())
    tls = cert = None
    try:
        if hosts := [site.host for site in setup.sites if not site.control_api]:
            from franka_sim.server.services.tls import server_context  # slow to load, and the control API needs none

            tls, cert = server_context(hosts, setup.cert, setup.cert_key)
    except SetupError as error:
        return server.send(Failed(str(error)))
    server.send(Ready({"certificate": str(cert)} if cert else {}))
    started = expect(Started, await server.receive())
    api, vr = _api_and_vr_routes(server, setup, started, cleanup)
    sites = []
    share = connections_each(len(setup.sites))
    for site in setup.sites:
        routes = api if site.control_api else vr if site.vr else spine_routes(server) if site.spine else []
        routes = routes + [route for role in site.desks for route in _desk_routes(server, role, setup, started)]
        listener = socket.socket(fileno=site.listener)
        is_device = not (site.control_api or site.vr)
        sites.append(Site(routes, listener, None if site.control_api else tls, is_device, share))
        await sites[-1].start()
    beat()
    await server.hand_out_replies()


if __name__ == "__main__":
    with parent() as channel, contextlib.ExitStack() as workers:
        asyncio.run(_run(channel.socket, workers))
    gc.freeze()  # the server waits for this exit, most of which would go into collecting garbage

"""The real loop, with a service in a process of its own."""

import os
import threading
from pathlib import Path

import pytest
from support.process import wait_until

from franka_sim.api.requests import ROUTES
from franka_sim.server.ipc.messages.startup import WindowSetup
from franka_sim.server.realtime.handlers.episodes import EpisodeHandlers
from franka_sim.server.realtime.handlers.policy import PolicyHandlers
from franka_sim.server.realtime.handlers.sim import SimHandlers
from franka_sim.server.realtime.server import Server
from franka_sim.server.realtime.service_link import ServiceLink
from franka_sim.server.realtime.time.lockstep import Lockstep, Pace
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.server.services.dataset_routes import DatasetRoutes
from franka_sim.server.services.sensor_routes import SensorRoutes
from franka_sim.server.services.teleop_routes import TeleopRoutes
from franka_sim.world.scene.config import RigConfig


@pytest.mark.slow
def test_a_handler_that_throws_answers_with_an_error_and_the_tick_goes_on(monkeypatch, caplog):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    monkeypatch.setattr("gc.freeze", lambda: None)
    rig, link = SimulatedRig(RigConfig()), ServiceLink("the service", "throwing_service", WindowSetup({}))
    link.wait_until_ready()
    server = Server(rig, {}, [], {"window": link}, None, Pace(1.0, lockstep=True), None, [])
    began, loop = rig.time, threading.Thread(target=server.run)
    loop.start()
    try:
        wait_until(lambda: not link.alive)
    finally:
        server.stop()
        loop.join()
        link.close()
    assert "the handler of TakeRows failed" in caplog.text
    assert f"refused with 500, then stepped to {(began + 5) / 1000}" in caplog.text


def test_every_route_has_one_handler():
    rig, pace = SimulatedRig(RigConfig()), Pace(1.0, lockstep=True)
    relayed = SimHandlers(rig, pace, Lockstep(None, rig, pace), None, None, None, None, []).handlers()
    relayed += PolicyHandlers(rig, pace, None).handlers() + EpisodeHandlers(rig).handlers()
    groups = (SensorRoutes(None, None, None), DatasetRoutes(None, None), TeleopRoutes(None, None, {}))
    local = [route.name for group in groups for route in group.routes()]
    assert sorted([*local, *(handler.key for handler in relayed if isinstance(handler.key, str))]) == sorted(ROUTES)

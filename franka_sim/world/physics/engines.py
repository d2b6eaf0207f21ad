"""Chooses the engine. Genesis and torch are imported only when they are asked for."""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Iterator

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.robot.description.robots import Description
from franka_sim.world.physics.drives import Drives
from franka_sim.world.physics.mujoco.plant import MujocoPlant
from franka_sim.world.physics.plant import Plant
from franka_sim.world.physics.props import Props

log = logging.getLogger(__name__)

_REPORT_EVERY = 10.0  # s


def build_plant(engine: str, description: Description, drives: Drives, floor: float, props: Props) -> Plant:
    backend = os.environ.get("FRANKA_SIM_BACKEND", "").strip().lower() or "cpu"
    if engine == "mujoco":
        if backend != "cpu":
            log.warning("ignoring FRANKA_SIM_BACKEND: it is for --physics genesis")
        return MujocoPlant(description, drives, floor, props)
    if backend not in ("cpu", "gpu"):
        raise SetupError(f"FRANKA_SIM_BACKEND is {backend!r}; set it to cpu or gpu")
    require("genesis", "--physics genesis")
    log.info(
        "starting Genesis on the %s; it compiles for minutes the first time, and keeps the result", backend.upper()
    )
    with _progress() as stages:
        from franka_sim.world.physics.genesis.plant import GenesisPlant

        return GenesisPlant(description, drives, floor, props, backend == "gpu", stages.append)


@contextlib.contextmanager
def _progress() -> Iterator[list[str]]:
    """Yields a list of stages. While the block runs, it logs the time taken and the last stage every 10 s."""
    began = time.monotonic()
    stages = ["loading"]
    done = threading.Event()

    def report() -> None:
        while not done.wait(_REPORT_EVERY):
            log.info("Genesis, after %.0f s: %s", time.monotonic() - began, stages[-1])

    threading.Thread(target=report, daemon=True).start()
    try:
        yield stages
    finally:
        done.set()
    log.info("Genesis is ready after %.0f s", time.monotonic() - began)

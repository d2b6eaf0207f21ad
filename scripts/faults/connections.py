"""Floods one arm with connections, then kills its clients in mid-motion, while the other arm keeps moving."""

import argparse
import contextlib
import os
import random
import resource
import socket
import sys
import time

from harness import Mover, check, check_undisturbed, eventually, footprint, serving, verdict
from pylibfranka import RealtimeConfig, Robot

from franka_sim.health_check import check_server
from franka_sim.testing import FrankaSimProcess


def flood(server: FrankaSimProcess, count: int, dice: random.Random) -> None:
    """All are held open at once. A third say nothing, and the rest send noise or half a request."""
    targets = {"FCI": (server.hosts["left"], 1337), "hand": (server.hosts["left"], 1338)}
    targets["control API"] = (server.host.rpartition(".")[0] + ".1", 8337)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    for name, address in targets.items():
        before, began = footprint(server)[1], time.monotonic()
        with contextlib.ExitStack() as held:
            for _ in range(count):
                with contextlib.suppress(ConnectionError):
                    connection = held.enter_context(socket.create_connection(address, timeout=30))
                    connection.send(dice.choice([b"", dice.randbytes(40), b"GET /sim/st"]))
            took, more = time.monotonic() - began, footprint(server)[1] - before
            served = check_server(server.hosts["left"], timeout=10) and server.api.state()
            check(
                served, f"{name}: {count} connections in {took:.1f} s hold {more} files, and a client is still served"
            )
        check(eventually(lambda: footprint(server)[1] <= before), f"{name}: all files are closed")  # noqa: B023


def kill_clients(server: FrankaSimProcess, count: int, dice: random.Random) -> None:
    before, came_to_rest = footprint(server)[1], 0
    for _ in range(count):
        with Mover(server, "left", 2) as victim:
            victim.moving.wait(30)
            time.sleep(dice.uniform(0, 0.6))
            victim.process.kill()

        def rests() -> bool:
            arm = server.api.state()["robots"]["left"]
            return arm["mode"] in ("Idle", "Reflex") and not arm["connected"] and max(map(abs, arm["dq"])) < 0.002

        came_to_rest += not victim.motions and eventually(rests)
        Robot(server.hosts["left"], RealtimeConfig.kIgnore).automatic_error_recovery()
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))  # libfranka has taken real-time priority
        server.api.home("left")
        eventually(lambda: not server.api.state()["robots"]["left"]["owner"])
    check(came_to_rest == count, f"after {came_to_rest} of {count} kills the arm came to rest, and was free")
    check(eventually(lambda: footprint(server)[1] <= before), "all files are closed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=1000, help="to each port")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    dice = random.Random(args.seed)
    with serving("--duo", "--hands") as server:
        with Mover(server, "right", 8) as bystander:
            bystander.moving.wait(30)
            flood(server, args.connections, dice)
            kill_clients(server, args.kills, dice)
        check_undisturbed("the other arm", bystander.motions)
        packets = server.api.health()["packets"]["right"]
        check(not packets["lost"], f"its packets: {packets}")


if __name__ == "__main__":
    main()
    sys.exit(verdict())

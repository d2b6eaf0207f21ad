"""For a capture: our bare client breaks the elbow's rules and a filtered limit. Takes address and protocol."""

import sys

import numpy as np
from support.wire_client import WireClient

from franka_sim.robot.fci.enums import Command, Generator, RobotMode
from franka_sim.robot.firmware.arm.filters import FILTERS


def trip(client, generator, fields):
    """Sends `fields(cycle, first state)` until the reflex, and recovers."""
    start = state = client.start(generator)
    for cycle in range(2000):
        client.write(state, **fields(cycle, start))
        if (state := client.read())["robot_mode"] != RobotMode.Move:
            break
    assert state["robot_mode"] == RobotMode.Reflex
    client.response()
    assert client.call(Command.AutomaticErrorRecovery) == b"\0"
    while client.read()["robot_mode"] != RobotMode.Idle:
        pass


def elbow(change):
    return lambda cycle, start: {"valid_elbow": True, "elbow_c": start["elbow_d"] + change(cycle)}


with WireClient(sys.argv[1], int(sys.argv[2])) as client:
    client.response()
    trip(client, Generator.CartesianVelocity, elbow(lambda _: [0.3, 0]))
    trip(client, Generator.CartesianVelocity, elbow(lambda cycle: [0, 2 * (cycle > 20)]))
    trip(client, Generator.CartesianVelocity, elbow(lambda cycle: [1e-4 * (cycle > 20), 0]))
    if Command.SetFilters in client.protocol.requests:
        assert client.call(Command.SetFilters, **{f"{name}_filter_frequency": 30 for name in FILTERS}) == b"\0"
    trip(client, Generator.JointVelocity, lambda cycle, _: {"dq_c": 0.2 * (cycle > 20) * np.eye(7)[2]})

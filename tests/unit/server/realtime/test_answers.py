"""When the clock lets a tick be computed ahead of its time, and how the steady run reads its sockets."""

import math
import socket
import time

import pytest
from support.made_up_time import MadeUpHost
from support.rigs import client

from franka_sim._util.compiled.program import Program
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.firmware.cadence import Cadence
from franka_sim.server.realtime.fci.answers import reading
from franka_sim.server.realtime.time.clock import SLACK, Clock
from franka_sim.server.realtime.time.host import Host
from franka_sim.server.realtime.time.lag import Lag
from franka_sim.server.realtime.time.wait import SteadyRun
from franka_sim.world.scene.config import DUO


@pytest.fixture
def arm():
    arm = client(DUO, "left")
    arm.start(Generator.JointVelocity)
    return arm


def test_a_tick_is_computed_ahead_once_the_answer_is_in(arm):
    arm.write()
    host = MadeUpHost(arm.rig)
    assert (host.wait(), host.time) == pytest.approx((0.0005, 0.001))


def test_a_first_command_has_its_whole_cycle(arm):
    assert MadeUpHost(arm.rig).wait() == pytest.approx(0.001)


def test_a_client_that_is_a_state_behind_has_the_whole_cycle_to_catch_up(arm):
    for _ in range(4):  # after three such answers, the clock waits for no newer one
        arm.rig.tick()
        arm.write(message_id=arm.rig.time - 1)
    assert MadeUpHost(arm.rig).wait() == pytest.approx(0.001)


def test_a_flood_of_datagrams_does_not_hold_up_the_tick(arm):
    arm.write()
    host = MadeUpHost(arm.rig)
    host.poll = lambda timeout: True
    assert host.wait() == pytest.approx(0.0005)


def test_a_rig_that_begins_to_doze_in_mid_cycle_loses_no_tick(arm):
    host = MadeUpHost(arm.rig)
    Program(host.clock.napping())()
    host.time = 0.1005
    assert host.clock.take_due() == 100


def on_the_wall_clock(descriptors, tick):
    host = Host(lambda timeout: None)
    clock, run = Clock(host, [], 1.0, SLACK, Cadence(), Lag()), SteadyRun([], host.read_clock)
    run.compose(clock.rule(run.wait), reading(run.wait, descriptors, []), [clock.holding, tick], clock.napping())
    return run.wait, run


def test_the_states_of_a_tick_that_was_computed_ahead_are_held_until_its_time():
    sent, began = [], time.monotonic()
    wait, run = on_the_wall_clock([], lambda: sent.append(time.monotonic()))
    run(math.inf, 50)
    assert wait.is_over and len(sent) == 50
    assert all(when >= began + tick / 1000 - 1e-6 for tick, when in enumerate(sent, 1))


def test_a_request_ends_the_run_before_the_next_tick():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        wait, run = on_the_wall_clock([ours.fileno()], lambda: theirs.send(b"?"))
        run(math.inf, 50)
        assert (wait.is_over, wait.ticks_left, ours.recv(16)) == (False, 49, b"?")

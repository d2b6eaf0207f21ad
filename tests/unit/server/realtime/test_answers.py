"""When the compiled wait lets a tick be computed ahead of its time. It runs on the real clock, with no sockets."""

import time
from types import SimpleNamespace

import pytest
from support.rigs import client

from franka_sim._util.compiled.program import Program
from franka_sim._util.jit import bind
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.firmware.cadence import Cadence
from franka_sim.server.realtime.time.answers import Answers, gather_until
from franka_sim.server.realtime.time.clock import SLACK, Clock
from franka_sim.server.realtime.time.lag import Lag
from franka_sim.world.scene.config import DUO


@pytest.fixture
def arm():
    arm = client(DUO, "left")
    arm.start(Generator.JointVelocity)
    return arm


def ends_early(arm, seconds):
    answers = Answers([robot.timing.cycle for robot in arm.rig.robots.values()])
    gather, deadline = bind(gather_until, answers.wait, answers.room), time.monotonic() + seconds
    gather(deadline, deadline)
    assert answers.wait.is_steady
    return time.monotonic() < deadline


def test_a_tick_is_computed_ahead_once_the_answer_is_in(arm):
    arm.write()
    assert ends_early(arm, 60)


def test_a_first_command_has_its_whole_cycle(arm):
    assert not ends_early(arm, 0.02)


def test_a_client_that_is_a_state_behind_has_the_whole_cycle_to_catch_up(arm):
    arm.rig.tick()
    arm.write(message_id=arm.rig.time - 1)
    assert not ends_early(arm, 0.02)


def test_the_states_of_a_tick_that_was_computed_ahead_are_held_until_its_time():
    cadence, answers, began = Cadence(), Answers([]), time.monotonic()
    clock = Clock(SimpleNamespace(now=lambda: began), [], 1.0, SLACK, cadence, Lag())
    cycle = Program(clock.napping(), clock.gathering(answers.wait, answers.room), clock.holding())
    for tick in range(1, 51):
        cycle()
        assert answers.wait.is_steady and time.monotonic() >= began + tick / 1000 - 1e-6


def test_a_rig_that_begins_to_doze_in_mid_cycle_loses_no_tick():
    cadence, began = Cadence(), time.monotonic()
    clock = Clock(host := SimpleNamespace(now=lambda: began), [], 1.0, SLACK, cadence, Lag())
    Program(clock.napping())()
    host.now = lambda: began + 0.1005
    assert clock.take_due() == 100

"""Clients whose commands follow the wall clock, against a clock that waits and catches up, on made-up time."""

import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.local_client import LocalClient
from support.made_up_time import MadeUpHost
from support.rigs import FIELD, client, errors, idle, shifted, smooth, unit

from franka_sim.robot.fci.enums import Controller, Generator
from franka_sim.robot.firmware.cadence import count_pulse
from franka_sim.server.realtime.time.clock import SLACK
from franka_sim.world.scene.config import MOBILE_DUO, SINGLE

JOINT_POSITION, JOINT_VELOCITY, POSE, TWIST, TORQUE = list(Generator)[1:]
swing = lambda t: math.sin(8 * t) ** 3  # noqa: E731
KINDS = {  # the generator, a trajectory well within the limits, and a step beyond them
    "base": (TWIST, lambda start, t: unit(0, 6) * 0.06 * swing(t), unit(0, 6) * 0.3),
    "joint velocity": (JOINT_VELOCITY, lambda start, t: unit(0) * 0.8 * swing(t), unit(0) * 0.3),
    "twist": (TWIST, lambda start, t: unit(1, 6) * 0.1 * swing(t), unit(1, 6) * 0.3),
    "torque": (TORQUE, lambda start, t: unit(1) * 2 * swing(6 * t), unit(1) * 30),
    "joint position": (JOINT_POSITION, lambda start, t: start["q_d"] + unit(0) * 0.2 * smooth(t, 0.8), unit(0) * 0.06),
    "pose": (POSE, lambda start, t: shifted(start["O_T_EE_d"], [0, 0.05 * smooth(t, 0.8), 0]), unit(13, 16) * 0.06),
}


class World(MadeUpHost):
    """The server's loop, and a client that answers each state with `law(wall time, cycle)`."""

    def __init__(self, kind, law, slack=SLACK):
        self.generator = KINDS[kind][0]
        self.robot = client(*((MOBILE_DUO, "base") if kind == "base" else (SINGLE,)))
        self.rig = self.robot.rig
        self._start, self._law = self.robot.state.array.copy()[0], law
        self.robot.start(self.generator, Controller.ExternalController if kind == "torque" else 0)
        self.motion, self.cycle = self.robot.robot.motion, self.robot.robot.timing.cycle
        self._due, self._cycle = math.inf, 0
        super().__init__(self.rig, slack=slack)

    def poll(self, timeout):
        self.time = max(self.time, min(self.time + timeout, self._due))
        if has_event := self._due <= self.time:
            self.robot.write(**{FIELD[self.generator]: self._law(self._start, self._due, self._cycle)})
            self._due = math.inf
        return has_event

    def run(self, cycles, late=None, stalled=None):
        """`late` and `stalled` give the client's and the server's delays in seconds, by cycle."""
        while self._cycle < cycles and self.robot.moving:
            self.time += 0.0001 + (stalled or {}).get(self._cycle, 0)
            self._due = self.time + 0.0001 + (late or {}).get(self._cycle, 0)
            self.wait()
            self.rig.tick()
            self._cycle += 1
        return self


def on_the_wall_clock(kind):
    return lambda start, t, cycle: KINDS[kind][1](start, t)


stalls = st.dictionaries(st.integers(2, 500), st.sampled_from([0.001, 0.004, 0.015, 0.07]), max_size=3)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=6)
@given(stalls, stalls)
@example({}, {15: 0.001})
@example({23: 0.001, 51: 0.001}, {})
def test_waiting_and_catching_up_raise_no_reflex(kind, late, stalled):
    world = World(kind, on_the_wall_clock(kind)).run(700, late, {190: 0.03} | stalled)
    assert world.robot.moving, world.robot.robot.explanation


@pytest.mark.parametrize("kind", KINDS)
def test_the_server_s_own_stall_is_excused_under_the_hardware_s_deadline_too(kind):
    world = World(kind, on_the_wall_clock(kind), slack=0).run(400, stalled={105: 0.03})
    assert world.robot.moving and world.motion.skips
    assert f"{world.motion.skips} jumps in its commands were put down to our clock" in world.robot.robot.timing.summary(
        world.motion, ""
    )


@pytest.mark.parametrize("kind", ["base", "joint velocity"])
def test_a_ramping_thread_may_wake_some_cycles_after_the_sending_one(kind):
    def law(start, t, cycle):
        return KINDS[kind][1](start, 0.105 if 0.105 < t < 0.139 else math.floor(t * 1000) / 1000)

    world = World(kind, law).run(400, stalled={105: 0.03})
    assert world.robot.moving and world.motion.skips


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("step_at", [50, 100, 103, 200], ids=["before", "in", "catching up", "after"])
def test_a_real_step_trips_whenever_it_comes(kind, step_at):
    def law(start, t, cycle):
        return KINDS[kind][1](start, t) + KINDS[kind][2] * (cycle >= step_at)

    world = World(kind, law).run(300, late={100: 0.015})
    assert errors(world.robot) and world.cycle.counts.cycles == step_at + 1


@pytest.mark.parametrize("kind", ["base", "joint velocity", "twist", "torque", "joint position"])
@pytest.mark.parametrize("pace", [0, 0.1], ids=["at rest", "on a gentle ramp"])
@pytest.mark.parametrize("who", ["late", "stalled"])
def test_a_step_within_what_the_limit_allows_in_a_stall_trips_because_no_ramp_explains_it(kind, pace, who):
    size = {"base": 0.2, "joint position": 0.05}.get(kind, 0.5)

    def law(start, t, cycle):
        return KINDS[kind][1](start, pace * t) + size * KINDS[kind][2] * (cycle >= 100)

    world = World(kind, law).run(250, **{who: {100: 0.12}})
    assert errors(world.robot) and world.cycle.counts.cycles <= 101 + (96 if kind == "base" else 48)
    assert kind == "joint position" or "ramp before and after that explains" in world.robot.robot.explanation


@pytest.mark.parametrize(("kind", "rate"), [("base", 0.55), ("joint velocity", 5)])
@pytest.mark.parametrize(("begins", "ends"), [(0.105, 0.3), (0.02, 0.15)], ids=["begins", "ends"])
def test_a_ramp_may_begin_or_end_within_a_stall(kind, rate, begins, ends):
    def law(start, t, cycle):
        return np.sign(KINDS[kind][2]) * rate * np.clip(t - begins, 0, ends - begins)

    world = World(kind, law).run(400, late={100: 0.06})
    assert world.robot.moving and world.motion.skips, world.robot.robot.explanation


@pytest.mark.parametrize("kind", ["joint position", "pose"])
@pytest.mark.parametrize("stop_at", [300, 301, 305])
def test_a_path_on_robot_time_that_stops_dead_at_a_stall_trips(kind, stop_at):
    world = World(kind, lambda start, t, cycle: KINDS[kind][1](start, min(cycle, stop_at - 1) / 1000))
    assert errors(world.run(400, late={300: 0.015}).robot)


@pytest.mark.parametrize(("kind", "power"), [("joint velocity", 1), ("joint position", 2)])
def test_a_plan_beyond_the_limit_trips_though_the_clock_stalls_again_and_again(kind, power):
    def law(start, t, cycle):
        planned = unit(0) * 15 * (max(0, cycle - 100) / 1000) ** power / power  # 15 rad/s^2
        return planned + start["q_d"] * (power == 2)

    world = World(kind, law).run(160, late=dict.fromkeys(range(99, 160, 8), 0.004))
    assert errors(world.robot) and world.cycle.counts.cycles < 110


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("steps", [False, True])
def test_a_late_first_command_excuses_a_skipped_ramp_and_no_step(kind, steps):
    world = World(kind, None)
    robot, (generator, path, step), first = world.robot, KINDS[kind], world.rig.time
    start = robot.state.array.copy()[0]
    idle(world.rig, 120)
    robot.step(message_id=first, **{FIELD[generator]: path(start, 0)})
    for _ in range(120):
        t = 0 if steps else (world.rig.time - first) / 1000
        robot.step(**{FIELD[generator]: path(start, t) + steps * 0.4 * step})
    assert robot.moving != steps, robot.robot.explanation


def test_a_first_command_has_skipped_nothing():
    world = World("torque", lambda start, t, cycle: unit(1) * 5)
    count_pulse(world.rig.cadence.pulse, 15.0, 1.0, 0.0)
    assert errors(world.run(5).robot)


def test_the_base_s_skip_does_not_jolt_the_arms_into_a_reflex():
    world = World("base", lambda start, t, cycle: unit(0, 6) * 0.4 * t)
    arms = [LocalClient(world.rig, role) for role in ("left", "right")]
    for arm in arms:
        arm.start(JOINT_VELOCITY)
    world.run(600, late={100: 0.2})
    assert world.motion.skips and all(each.moving for each in (world.robot, *arms))


def test_an_arm_makes_up_a_skipped_stretch_of_its_path_gently():
    world, speeds = World("joint position", on_the_wall_clock("joint position")), []
    for cycle in range(1000):
        speeds.append(world.run(cycle, late={350: 0.1}).robot.state["dq"][0])
    assert world.robot.moving and np.abs(speeds).max() < 1.2
    assert world.robot.state["q"][0] == pytest.approx(0.2, abs=1e-3)

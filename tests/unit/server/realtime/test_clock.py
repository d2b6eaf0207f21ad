"""The clock's rules, on made-up time."""

import heapq
from types import SimpleNamespace

import numpy as np
import pytest
from support.local_client import LocalClient
from support.made_up_time import MadeUpHost
from support.rigs import client, errors

from franka_sim.robot.fci.enums import Command, Controller, Error, Generator
from franka_sim.server.realtime.time.clock import SLACK
from franka_sim.server.realtime.time.pause import Figures, Thread
from franka_sim.world.scene.config import DUO


class World(MadeUpHost):
    """Runs the server's loop against a client that takes `delay(cycle)` seconds to answer the newest state."""

    def __init__(self, delay, rate=1.0, slack=SLACK, witness=None, **config):
        self._delay, self._events, self._busy, self._cycle, self._read = delay, [], False, 0, 0
        self.arm = client(DUO, "left", **config)
        self.rig, self.sent = self.arm.rig, []
        self.arm.start(Generator.JointVelocity)
        self.cycle = self.arm.robot.timing.cycle
        self.arm.write()
        witnesses = witness and {self.arm.robot: SimpleNamespace(look=lambda: witness(self.time))}
        super().__init__(self.rig, rate, slack, witnesses)

    def poll(self, timeout):
        self.time = max(self.time, min(self.time + timeout, self._events[0][0] if self._events else np.inf))
        has_event = bool(self._events) and self._events[0][0] <= self.time
        while self._events and self._events[0][0] <= self.time:
            when, answers = heapq.heappop(self._events)
            self.arm.write(message_id=answers)
            self._busy = False
            self._read_state(when)
        return has_event

    def _read_state(self, when):
        if not self._busy and self._read < self.rig.time:
            self._busy, self._read, self._cycle = True, self.rig.time, self._cycle + 1
            heapq.heappush(self._events, (when + self._delay(self._cycle), self._read))

    def run(self, ticks, stall=0.0):
        for _ in range(ticks):
            self.rig.tick()
            self.time, stall = self.time + 0.0001 + stall, 0.0
            self.sent.append(self.time)
            self._read_state(self.time)
            self.wait()
        return self


@pytest.mark.parametrize("rate", [0.25, 1, 2])
def test_the_rate_is_kept(rate):
    world = World(lambda cycle: 0.0002, rate).run(500)
    assert np.diff(world.sent) == pytest.approx(0.001 / rate)
    assert (world.cycle.counts.late, world.cycle.counts.lost) == (0, 0)


def test_a_hiccup_costs_no_packet_and_no_time_but_is_reported():
    world = World(lambda cycle: 0.1 if cycle == 50 else 0.0002).run(500)
    assert (world.cycle.counts.late, world.cycle.counts.lost) == (1, 0)
    assert world.time == pytest.approx(0.5)


def test_a_short_hiccup_is_made_up_without_a_burst_of_states():
    world = World(lambda cycle: 0.005 if cycle == 50 else 0.0002).run(200)
    assert np.diff(world.sent).min() == pytest.approx(0.00095)
    assert world.time == pytest.approx(0.2)


def test_a_wait_counts_among_the_margins_as_the_cycles_that_a_robot_would_have_lost():
    world = World(lambda cycle: 0.0105 if cycle == 50 else 0.0002).run(100)
    (margin,) = (each for each in world.arm.robot.margins.since_reset() if each["rule"] == "lost_packets")
    assert (margin["value"], margin["share"], world.cycle.counts.lost) == (10, 10 / 19, 0)


def test_slack_refills_between_hiccups():
    assert World(lambda cycle: 0.2 if cycle % 2100 == 50 else 0.0002).run(4500).cycle.counts.lost == 0
    assert World(lambda cycle: 0.2 if cycle % 100 == 50 else 0.0002).run(500).cycle.counts.lost > 0


def test_a_client_that_is_always_too_slow_ends_as_on_hardware():
    world = World(lambda cycle: 0.0015).run(300)
    assert world.cycle.counts.lost == 0
    assert errors(world.run(200).arm) == {Error.communication_constraints_violation}


@pytest.mark.parametrize(("delay", "loses"), [(0.004, False), (0.04, False), (0.1, True)])
def test_on_a_crowded_host_short_waits_slow_time_and_cost_no_slack(delay, loses):
    world = World(lambda cycle: delay)
    world.is_crowded = True
    assert (world.run(300).cycle.counts.lost > 0) == loses
    assert loses or (world.cycle.counts.late, world.time) == (300, pytest.approx(300 * delay, rel=0.03))


def test_without_aborts_it_goes_on_at_full_rate():
    world = World(lambda cycle: 0.0015, enforce_comm_constraints=False).run(4000)
    assert (world.arm.moving, world.arm.state["control_command_success_rate"]) == (True, 0)
    assert world.time == pytest.approx(4, abs=0.001)


@pytest.mark.parametrize(("rate", "lost"), [(1, 6), (0.1, 1)])
def test_the_hardware_s_deadline_gives_no_slack(rate, lost):
    world = World(lambda cycle: 0.0055 if cycle == 50 else 0.0002, rate, slack=0).run(100)
    assert world.cycle.counts.lost == pytest.approx(lost, abs=1 if rate == 1 else 0)
    assert world.time == pytest.approx(0.1 / rate)


@pytest.mark.parametrize("slack", [0, SLACK])
def test_the_server_s_own_stall_is_never_charged_and_is_caught_up(slack):
    world = World(lambda cycle: 0.0006, slack=slack).run(10).run(2000, stall=0.5)
    assert (world.cycle.counts.late, world.cycle.counts.lost) == (0, 0)
    assert np.diff(world.sent).min() == pytest.approx(0.0007)
    assert world.time == pytest.approx(2.01)


def test_a_thread_may_stop_one_robot_at_speed_while_its_other_robot_waits():
    world = World(lambda cycle: 1e9 if cycle == 301 else 0.0002)
    other = LocalClient(world.rig, "right")
    other.ask_to_move(Generator.JointVelocity, Controller.JointImpedance)
    other.robot.settle()
    for tick in range(300):
        other.write(dq_c=[0.003 * tick, 0, 0, 0, 0, 0, 0])
        world.run(1)
    stopped, began = other.send(Command.StopMove), world.time
    while not stopped:
        world.run(1)
    assert world.cycle.counts.lost > 50
    assert world.arm.moving
    assert world.time - began < 0.001 * world.cycle.counts.lost + 0.055


def test_a_thread_that_starts_one_robot_does_not_leave_the_other_without_commands_for_the_whole_delay():
    world = World(lambda cycle: 1e9 if cycle == 11 else 0.0002).run(10)
    other = LocalClient(world.rig, "right")
    other.ask_to_move(Generator.JointVelocity, Controller.JointImpedance)
    while not other.moving:
        world.run(1)
    assert world.arm.moving and world.cycle.counts.lost < 5


def test_catching_up_does_not_shorten_the_delay_before_a_motion_shows():
    world = World(lambda cycle: 0.0001).run(10, stall=0.5)
    other = LocalClient(world.rig, "right")
    responses = other.ask_to_move(Generator.JointVelocity, Controller.JointImpedance)
    granted = world.run(1).sent[-1]
    assert responses
    while not other.moving:
        world.run(1)
    assert world.sent[-1] - granted == pytest.approx(0.02, abs=0.001)


def test_time_that_is_given_up_is_counted_and_logged_sparingly(caplog):
    world = World(lambda cycle: 0.0002).run(10, stall=1.5)
    assert (world.lag.status(), caplog.text) == ({"behind_s": pytest.approx(1.5, abs=0.02), "given_up_s": 0}, "")
    for _ in range(100):
        world.run(1, stall=1.0)
    assert world.lag.status() == {"behind_s": 2, "given_up_s": pytest.approx(99.4, abs=0.2)}
    assert 1 <= caplog.text.count("has given up") <= 10


def test_being_blocked_on_another_robot_uses_no_slack():
    world = World(lambda cycle: 0.06 if cycle % 30 == 0 else 0.0002)
    other = LocalClient(world.rig, "right")
    for _ in range(300):
        other.send(Command.StopMove)
        world.run(1)
        assert world.cycle.counts.charged_in_a_row == 0
    assert world.cycle.counts.lost > 30


def asleep(is_timed=False):
    return Thread(1.0, 1.0, True, is_timed)


def figures(*threads, stolen=0.0):
    return Figures(dict(enumerate(threads)), stolen)


OWN = {  # what the scheduler shows at each time
    "a timed sleep": lambda now: figures(asleep(is_timed=True), asleep()),
    "work": lambda now: figures(Thread(now // 0.004 * 0.004, 0.0, False, False), asleep()),
    "a sibling's work": lambda now: figures(asleep(), Thread(now, 0.0, False, False)),
}
IN_DOUBT = {
    "no figures": lambda now: None,
    "queued, throttled or stopped": lambda now: figures(Thread(1.0, 1.0, False, False)),
    "a sibling waits for a core": lambda now: figures(asleep(is_timed=True), Thread(1.0, 1.0, False, False)),
    "queued between the looks": lambda now: figures(Thread(1.0, now, True, False)),
    "stolen time": lambda now: figures(asleep(is_timed=True), stolen=now // 0.01 * 0.01),
    "a sliver of a core": lambda now: figures(Thread(now / 50, 0.0, False, False)),
}


def pausing(seconds, witness, crowded=False, **options):
    world = World(lambda cycle: seconds if cycle == 50 else 0.0002, witness=witness, **options)
    world.is_crowded = crowded
    return world


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize("pause", [0.03, 0.12])
@pytest.mark.parametrize("cause", OWN)
def test_a_client_s_own_long_pause_is_a_reflex_that_says_so(cause, pause, crowded):
    world = pausing(pause, OWN[cause], crowded).run(100)
    assert errors(world.arm) == {Error.communication_constraints_violation} and world.cycle.counts.lost == 20
    assert f"figures show that the client {'worked' if 'work' in cause else 'slept'}" in world.arm.robot.explanation


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize("cause", IN_DOUBT)
def test_in_doubt_the_host_is_blamed(cause, crowded):
    world = pausing(0.12, IN_DOUBT[cause], crowded).run(100)
    assert world.arm.moving and world.cycle.counts.lost == 0
    counted = any(each["rule"] == "lost_packets" for each in world.arm.robot.margins.since_reset())
    assert counted == (cause == "no figures")


@pytest.mark.parametrize("crowded", [False, True])
def test_a_wait_for_another_process_is_the_client_s_own_unless_that_one_may_lack_a_core(crowded):
    assert pausing(0.12, lambda now: figures(asleep()), crowded).run(100).arm.moving == crowded


@pytest.mark.parametrize(("pause", "lost"), [(0.004, 0), (0.0115, 8), (0.0175, 14)])
def test_a_shorter_own_pause_counts_as_lost_packets(pause, lost):
    world = pausing(pause, OWN["a timed sleep"]).run(60)
    assert world.arm.moving and world.cycle.counts.lost == pytest.approx(lost, abs=1 if lost else 0)
    assert world.arm.state["control_command_success_rate"] == pytest.approx(1 - world.cycle.counts.lost / 100)
    assert world.run(110).arm.state["control_command_success_rate"] == 1


def test_a_crowded_host_does_not_excuse_a_client_that_is_slow_by_itself():
    world = World(lambda cycle: 0.012, witness=OWN["work"])
    world.is_crowded = True
    assert errors(world.run(200).arm) == {Error.communication_constraints_violation}


def test_a_pause_is_measured_in_the_cycles_of_a_slowed_clock():
    assert pausing(0.12, OWN["work"], rate=0.1).run(100).arm.moving


def test_without_aborts_the_robot_runs_on_through_an_own_pause():
    world = pausing(0.12, OWN["work"], enforce_comm_constraints=False).run(300)
    assert world.arm.moving and world.cycle.counts.lost > 110 and world.cycle.counts.lost_in_a_row == 0


def test_a_client_that_only_waits_for_the_next_state_loses_one_packet():
    class Waiting(World):
        def _read_state(self, when):
            if self._cycle == 50 and not self._busy and self._read < self.rig.time:
                self._read, self._cycle = self.rig.time, 51  # it reads again without answering
            super()._read_state(when)

    world = Waiting(lambda cycle: 0.0002, witness=lambda now: figures(asleep())).run(100)
    assert world.arm.moving and world.cycle.counts.lost == 1


def test_a_thread_that_is_blocked_on_another_robot_does_not_pause_by_itself():
    world = pausing(0.06, lambda now: figures(asleep())).run(49)
    other = LocalClient(world.rig, "right")
    for _ in range(30):
        other.send(Command.StopMove)
        world.run(1)
    assert world.arm.moving and not world.arm.robot.timing.own_pause(100)


def test_a_thread_that_has_used_up_its_other_robot_s_states_in_starting_it_gets_one_more():
    world = World(lambda cycle: 1e9 if cycle == 11 else 0.0002, witness=lambda now: figures(asleep())).run(10)
    other = LocalClient(world.rig, "right")
    other.ask_to_move(Generator.JointVelocity, Controller.JointImpedance)
    while not other.moving or other.robot.needs_tick:
        world.run(1)
    began = world.time
    world.run(2)
    assert world.cycle.counts.charged_in_a_row == 0 and world.time - began < 0.11

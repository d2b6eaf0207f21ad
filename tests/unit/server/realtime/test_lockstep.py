"""When time passes in lockstep, and when a waiting client gets a state, on made-up wall time."""

import contextlib
import ctypes
import math
import socket

import pytest
from support.local_client import LocalClient
from support.rigs import client, errors

from franka_sim._util.compiled.program import Program
from franka_sim.robot.fci.enums import Command, Controller, Error, Generator, MoveStatus
from franka_sim.robot.fci.gripper import GripperCommand
from franka_sim.robot.fci.packing import Packer
from franka_sim.robot.fci.records import record_dtype
from franka_sim.robot.fci.robot import robot_state
from franka_sim.robot.fci.versions import LATEST
from franka_sim.server.realtime.fci.state_stream import StateStream
from franka_sim.server.realtime.time.lockstep import STANDOFF, Lockstep, Pace
from franka_sim.server.realtime.time.meter import Meter
from franka_sim.server.realtime.time.wait import PYTHON, SteadyRun
from franka_sim.world.scene.config import DUO


class World:
    def __init__(self):
        self.left = client(DUO, "left", tool="hand")
        self.rig, self.time, self.pace = self.left.rig, 0.0, Pace(1.0, lockstep=True)
        self.right = LocalClient(self.rig, "right")
        self.lockstep = Lockstep(self, self.rig, self.pace)

    def now(self):
        return self.time

    def poll_in_order(self, timeout):
        self.time += timeout

    def tend(self, now, ticking):
        return math.inf

    def run(self, seconds=0.01):
        """Returns the number of ticks."""
        end, first = self.time + seconds, self.rig.time
        while self.time < end:
            if self.lockstep.due():
                self.rig.tick()
                self.lockstep.ticked()
        return self.rig.time - first

    def run_steadily(self):
        """As the server goes on after a tick. Returns the number of ticks."""
        run, first = SteadyRun(list(self.rig.robots.values()), lambda to: ()), self.rig.time
        wait = run.wait

        def read():
            wait.reads += 1
            wait.action = PYTHON if wait.any_silent else wait.action

        run.compose(self.lockstep.rule(wait), read, self.rig.steps)
        run(1.0, self.lockstep.steady_ticks())
        self.lockstep.ticked(self.rig.time - first)
        return self.rig.time - first

    def open(self, *arms):
        for arm in arms:
            arm.ask_to_move(Generator.JointVelocity, Controller.JointImpedance)
        assert self.run() == 0

    def cycle(self, *arms, **fields):
        for arm in arms:
            arm.write(**fields)
        return self.run()


def test_calls_take_no_time_and_a_command_takes_one_tick():
    world = World()
    before = world.left.state["O_T_EE"].copy()
    responses = world.left.send(Command.SetNEToEE, NE_T_EE=[1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0.1, 1])
    assert (world.run(60), responses) == (0, [0])
    assert math.dist(world.left.state["O_T_EE"][12:15], before[12:15]) == pytest.approx(0.1)
    world.open(world.left)
    assert world.left.moving
    assert [world.cycle(world.left) for _ in range(3)] == [1, 1, 1]
    assert world.cycle(world.left, motion_generation_finished=True) == 0
    assert world.left.move_responses == [MoveStatus.MotionStarted, MoveStatus.Success]


def test_a_tick_waits_for_every_client_however_long():
    world = World()
    world.open(world.left, world.right)
    assert [world.cycle(world.left), world.cycle(world.right)] == [0, 1]
    world.left.write()
    assert world.run(100) == 0
    assert world.lockstep.waiting_for == ["right"]
    assert world.cycle(world.right) == 1
    assert world.right.robot.timing.counts.lost == 0


def test_a_common_start_holds_the_first_move_back():
    world = World()
    world.lockstep.start_together(["left", "right"])
    world.open(world.left)
    assert (world.run(100), world.left.move_responses, world.lockstep.waiting_for) == (0, [], ["right"])
    world.open(world.right)
    assert world.left.moving and world.right.moving


def test_a_hand_makes_time_pass_until_it_is_done():
    world, answers = World(), []
    world.rig.tools["left"].request(GripperCommand.Homing, None, answers.append)
    assert world.run() == pytest.approx(580 + 3200, abs=100)
    assert (answers, world.run(10)) == ([0], 0)


def test_a_steady_run_passes_as_many_ticks_for_a_hand_as_single_ticks_do():
    worlds = World(), World()
    for world in worlds:
        world.rig.tools["left"].request(GripperCommand.Homing, None, lambda _: None)
    assert worlds[0].run_steadily() == worlds[1].run() > 3000
    assert worlds[0].run() == 0


def test_a_steady_run_ends_with_its_step_and_at_the_time_limit_and_passes_no_time_in_a_pause():
    world, done = World(), []
    world.pace.paused = True
    world.rig.tools["left"].request(GripperCommand.Homing, None, lambda _: None)
    assert world.run_steadily() == 0
    world.lockstep.step(40, done.append)
    assert (world.run_steadily(), done) == (40, [True])
    world.pace.paused, world.pace.last_tick = False, world.rig.elapsed + 7
    assert world.run_steadily() == 7


def test_a_steady_run_does_not_tick_without_a_client_s_answer():
    world = World()
    world.open(world.left)
    world.cycle(world.left)
    world.lockstep.step(40, lambda _: None)
    assert world.run_steadily() == 0
    world.left.write()
    assert world.run_steadily() == 1


def test_a_blocking_hand_call_inside_a_control_loop_ends_as_on_the_robot():
    world = World()
    world.open(world.left)
    world.cycle(world.left)
    world.rig.tools["left"].request(GripperCommand.Homing, None, lambda _: None)
    assert world.run(STANDOFF - 0.2) == 0
    assert world.run(0.5) > 3000
    assert errors(world.left) == {Error.communication_constraints_violation}


def test_one_thread_can_stop_and_restart_a_moving_robot_while_it_holds_another():
    world = World()
    world.open(world.left, world.right)
    for tick in range(200):
        world.right.write(dq_c=[0.001 * tick] + [0] * 6)
        world.cycle(world.left)
    stopped = world.right.send(Command.StopMove)
    assert (world.run(0.2), stopped) == (0, [0])
    world.open(world.right)
    assert world.run(STANDOFF + 0.2) > 10
    assert world.right.moving and world.left.moving
    assert world.run(0.1) == 0


def test_paused_only_steps_count():
    world, done = World(), []
    world.pace.paused = True
    world.open(world.left)
    assert world.cycle(world.left) == 0
    world.lockstep.step(2, done.append)
    assert (world.run(), done) == (1, [])
    assert (world.cycle(world.left), done) == (1, [True])
    assert world.cycle(world.left) == 0


class Reader:
    """A socket's queue, read as libfranka does."""

    def __init__(self, visible=True):
        self.arm, self.queue, self.time, self.last = client(), [], 0.0, 0
        self._servers_end, self._own_end = socket.socketpair(type=socket.SOCK_DGRAM)
        self.udp, self._visible = self._servers_end, visible
        self.stream = StateStream(self.arm.robot, Packer(self.arm.state.array, record_dtype(robot_state(LATEST))), self)
        self.stream.give_command(0, lockstep=True)

    def __del__(self):
        self._servers_end.close()
        self._own_end.close()

    def ticked(self, time_stands):
        self.stream.record.now = self.time
        Program(self.stream.sending(time_stands))()
        with contextlib.suppress(BlockingIOError):
            self.send(self._own_end.recv(4096, socket.MSG_DONTWAIT))

    def send(self, datagram):
        self.queue.append(int.from_bytes(datagram[:8], "little"))

    def has_unread(self):
        return bool(self.queue) if self._visible else None

    def wait(self, seconds):
        end = self.time + seconds
        while self.time < end:
            self.time = min(end, max(self.time + 1e-5, self.stream.tend(self.time, False)))

    def read(self):
        while max(self.queue, default=0) <= self.last:
            self.queue.clear()
            self.wait(1e-4)
        self.last, self.queue[:] = max(self.queue), []
        return self.last


def test_each_read_gets_one_state_however_long_the_client_waits_between_them():
    reader, ids = Reader(), []
    for pause in (0, 0.0003, 0.01, 30):
        reader.wait(pause)
        assert len(reader.queue) <= 1
        ids.append(reader.read())
    assert ids == [100, 101, 102, 103]


@pytest.mark.parametrize("visible", [True, False])
def test_ids_rise_across_a_reset(visible):
    reader = Reader(visible)
    for _ in range(500):
        reader.arm.rig.tick()
    before = reader.read()
    reader.arm.rig.reset()
    assert reader.read() == before + 1


def test_a_read_without_an_answer_costs_a_cycle():
    reader = Reader()
    reader.arm.start(Generator.JointVelocity)
    reader.arm.step()
    reader.read()
    reader.wait(10)
    assert not reader.arm.robot.timing.cycle.state_lost  # it is only slow
    for _ in range(8):
        reader.queue.clear()
        reader.wait(0.02)
    assert reader.arm.robot.timing.cycle.state_lost


def test_the_state_that_shows_a_reflex_follows_the_motion_s_last():
    reader = Reader()
    reader.arm.start(Generator.JointVelocity)
    for tick in range(200):
        reader.arm.step(dq_c=[0.003 * tick] + [0] * 6)
        reader.ticked(True)
    reader.arm.write(dq_c=[0.6] + [0] * 6, motion_generation_finished=True)
    reader.arm.robot.settle()
    last = reader.queue[-1]
    while reader.arm.robot.braking:
        reader.arm.rig.tick()
        reader.ticked(True)
    assert reader.queue[-2:] == [last, last + 1] and reader.arm.rig.time > last + 50


def test_while_time_stands_a_motion_shows_20_ms_of_wall_time_after_its_grant():
    reader = Reader()
    reader.read()
    reader.stream.delay_start(granted := reader.time)
    reader.read()
    assert reader.time - granted == pytest.approx(0.021, abs=0.001)


@pytest.mark.parametrize("time_stands", [True, False])
def test_a_held_response_waits_until_the_client_reads_or_has_long_failed_to(time_stands):
    def run(reads):
        reader, called = Reader(), []
        reader.wait(0.01)
        reader.stream.after_read(lambda: called.append(reader.time), reader.time)
        while not called:
            if reader.time > reads:
                reader.queue.clear()
            if time_stands:
                reader.wait(0.001)
            else:
                reader.time += 0.001
                reader.ticked(False)
        return called[0]

    assert 0.1 < run(reads=0.1) < 0.12 and 0.5 < run(reads=math.inf) < 0.53


def test_the_meter_shows_the_last_second():
    times = (tick / 2000 + after for tick in range(6000) for after in (0, 3e-5, 2e-4, 2.7e-4))
    meter = Meter(0.0, lambda to: lambda: setattr(ctypes.c_double.from_address(to.address), "value", next(times)))
    tick = Program(meter.timed(), meter.timed(), meter.counting)
    for _ in range(6000):
        tick()
    assert meter.rate(3.0) == pytest.approx(2, rel=0.01)
    assert meter.tick_times() == {"mean": 100, "p99": 100, "max": 100}
    assert meter.rate(5.0) == 0

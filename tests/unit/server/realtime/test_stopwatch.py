"""The deadline margin, on made-up times and scheduler's figures."""

import logging
import os

import pytest
from support.rigs import client

from franka_sim._util.compiled.program import Program
from franka_sim.api.margins import UNSEEN, deadline_in_words, slowest
from franka_sim.server.realtime.fci.datagrams import Stream
from franka_sim.server.realtime.fci.stopwatch import Stopwatch

ENDED = {"kind": "motion_ended", "role": "arm"}


class Timed:
    """A stopwatch on a client whose threads are files. Times are in microseconds."""

    def __init__(self, folder, threads=1, time_stands=True):
        self.robot = client().robot
        self._tasks = [folder / str(number) for number in range(threads)]
        self._figures = [[0, 0, 0] for _ in self._tasks]
        for number, task in enumerate(self._tasks):
            task.mkdir()
            self.run(number, 1)
        self.stopwatch = Stopwatch(self.robot, self)
        self._send = Program(self.stopwatch.around((), Stream(), time_stands))
        self.start()

    def tasks(self, _):
        return [*map(str, self._tasks)]

    def start(self):
        cycle = self.robot.timing.cycle
        cycle.is_cyclic = cycle.in_cycle = True
        self.stopwatch.tend(1.0, True)
        self._send()

    def end(self):
        self.robot.timing.cycle.is_cyclic = False
        self.stopwatch.hear(ENDED)
        return self.stopwatch.deadline()

    def run(self, thread, ran, queued=0):
        figures = self._figures[thread]
        figures[:] = figures[0] + 1000 * ran, figures[1] + 1000 * queued, figures[2] + 1
        descriptor = os.open(self._tasks[thread] / "schedstat", os.O_WRONLY | os.O_CREAT)
        os.write(descriptor, b"%d %d %d\n" % tuple(figures))
        os.close(descriptor)

    def answer(self, wall, ran, queued=0, sending=0):
        watch = self.stopwatch._watch
        watch.after = watch.before + 1000 * sending
        watch.arrived = watch.before + 1000 * wall
        self.run(0, ran, queued)
        self._send()
        self.robot.timing.counts.cycles += 1


@pytest.mark.parametrize(
    ("time_stands", "cycle", "own"),
    [
        (True, {"wall": 600, "ran": 600}, 600),
        (True, {"wall": 4100, "ran": 100, "queued": 4000}, 100),  # it waits for a core
        (True, {"wall": 3500, "ran": 20, "queued": 3000}, 500),  # and sleeps
        (True, {"wall": 200, "ran": 200, "queued": 3000}, 200),  # a wait from before the state shows only now
        (True, {"wall": 3100, "ran": 100, "sending": 3000}, 100),  # the server loses its core as it sends
        (False, {"wall": 600, "ran": 600, "sending": 620}, 600),  # to the client
        (False, {"wall": 3050, "ran": 700, "queued": 3000}, 50),  # it works on after its answer
    ],
)
def test_only_the_clients_own_time_counts(tmp_path, time_stands, cycle, own):
    timed = Timed(tmp_path, time_stands=time_stands)
    for _ in range(60):
        timed.answer(**cycle)
    deadline = timed.end()
    assert deadline["value"] == pytest.approx(own, rel=0.011)
    assert deadline["share"] == pytest.approx(own / 300, rel=0.015)
    assert (deadline["answers"], deadline["late"], deadline["not_measured"]) == (60, 0, None)


def test_a_wait_for_a_queued_thread_is_the_hosts_even_after_that_thread_was_idle(tmp_path):
    before = len(os.listdir("/dev/fd"))
    timed = Timed(tmp_path, threads=30)
    for cycle in range(400):
        if is_held := cycle >= 150 and cycle % 10 == 0:
            timed.run(cycle // 15, 10, queued=3000)
        timed.answer(3050 if is_held else 50, 50)
        assert len(os.listdir("/dev/fd")) <= before + 4
    assert (timed.end()["value"], timed.end()["late"]) == (pytest.approx(50, rel=0.011), 0)
    assert len(os.listdir("/dev/fd")) <= before


@pytest.mark.parametrize(("every", "slow", "value"), [(30, 2000, 2000), (5, 500, 500), (30, 300, 50), (300, 2000, 50)])
def test_regular_slow_cycles_count_and_hiccups_do_not(tmp_path, every, slow, value):
    timed = Timed(tmp_path)
    for cycle in range(600):
        timed.answer(50 if cycle % every else slow, 50)
    deadline = timed.end()
    assert (deadline["value"], deadline["median"]) == pytest.approx((value, 50), rel=0.011)
    assert deadline["late"] == (600 // every if slow > 1000 else 0)
    assert ("too slow for a robot, mostly through sleep" in deadline_in_words(deadline)) == (value > 300)


def test_the_slowest_motion_stays_until_it_is_cleared(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    timed = Timed(tmp_path)
    assert "50 answers" in timed.stopwatch.deadline()["not_measured"]
    for own, cycles in ((600, 60), (100, 60), (900, 10)):
        for _ in range(cycles):
            timed.answer(own, own)
        assert timed.stopwatch.deadline()["share"] == timed.end()["share"] == pytest.approx(2, rel=0.011)
        timed.start()
    assert caplog.text.count("arm: deadline reached") == 2 and caplog.text.count("mostly through work") == 1
    timed.end()
    timed.stopwatch.clear()
    assert timed.stopwatch.deadline()["not_measured"] == "no client has run a 1 kHz motion"


@pytest.mark.parametrize(("late", "value"), [(6, pytest.approx(1500, rel=0.011)), (4, None)])
def test_a_short_motion_counts_if_most_answers_were_late(tmp_path, late, value):
    timed = Timed(tmp_path)
    for own in [50] * 2 + [1500] * late:
        timed.answer(own, own)
    assert timed.end()["value"] == value


def test_a_client_on_another_machine_is_said_to_be_unmeasured(tmp_path):
    timed = Timed(tmp_path, threads=0)
    timed.robot.timing.counts.cycles = 1000
    deadline = timed.end()
    assert (deadline["share"], deadline["answers"], deadline["not_measured"]) == (None, 0, UNSEEN)
    assert slowest({"seed 1": {"arm": deadline}}) == [f"seed 1, arm: deadline not measured: {UNSEEN}"]

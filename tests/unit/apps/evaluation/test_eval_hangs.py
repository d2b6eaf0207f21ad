"""When a program counts as hung, and what is kept of a killed one's output."""

import os
import sys

import pytest
from support.process import wait_until

from franka_sim._util.errors import SetupError
from franka_sim.apps.evaluation.episode import Job, Trial
from franka_sim.apps.evaluation.hangs import LEAST_WORK, Activity, Standstill, activity
from franka_sim.apps.evaluation.program import MOST_OUTPUT, Program
from franka_sim.apps.evaluation.runner import Runner


def until_hung(limit, cpu_share, busy, stopped=False, every=0.25):
    standstill, now = Standstill(limit), 0.0
    while not (verdict := standstill.look(now, Activity(cpu_share * now, busy, stopped))):
        now += every
    return now, verdict


def test_sleep_counts_up_to_the_timeout():
    assert until_hung(5, 0, False) == (5, "the program hung: it waited for 5 s, and no robot time passed")


@pytest.mark.parametrize(("cpu_share", "wall"), [(8, 120), (1, 120), (0.125, 960), (0, 2400)])
def test_work_counts_by_cpu_time_and_not_by_the_wait_for_a_cpu(cpu_share, wall):
    now, verdict = until_hung(120, cpu_share, True)
    assert now == pytest.approx(wall, abs=0.3) and "busy or stopped for 120 s" in verdict


def test_a_short_timeout_leaves_a_slow_cpu_its_time():
    assert until_hung(1, 1, True)[0] == until_hung(1, 0, False, stopped=True)[0] == LEAST_WORK


def test_a_suspended_host_is_no_hang():
    assert until_hung(5, 0, False, every=3600)[0] == 5 * 3600


def test_a_thread_of_a_child_is_seen_working():
    spin = "import threading, time; threading.Thread(target=lambda: any(iter(int, 1))).start(); time.sleep(99)"
    working, asleep = Program(["sh", "-c", f'"$0" -c "{spin}"; :', sys.executable], {}), Program(["sleep", "99"], {})
    try:
        wait_until(lambda: (seen := activity([working.process.pid])).busy and seen.cpu > 0.2)
        wait_until(lambda: not activity([asleep.process.pid]).busy)
    finally:
        working.kill()
        asleep.kill()


def test_a_kill_loses_no_buffered_line_of_a_c_program(tmp_path):
    program = Program(["awk", 'BEGIN { print "one"; printf "" > ARGV[1]; while (1); }', tmp_path / "ready"], os.environ)
    wait_until((tmp_path / "ready").exists)
    assert program.kill() == "one\n"


def test_the_last_megabyte_is_kept_from_a_whole_line():
    program = Program(["sh", "-c", "yes 123456 2>/dev/null | head -n 200000; echo end"], os.environ)
    program.process.wait()
    note, *lines, last = program.kill().splitlines()
    assert "left out" in note and set(lines) == {"123456"} and last == "end"
    assert 7 * len(lines) == pytest.approx(MOST_OUTPUT, abs=14)


def test_a_closed_runner_starts_no_rig_for_its_next_seed():
    runner = Runner(Job(["true"], ["--no-such-flag"], 1, "."))
    runner.close()
    with pytest.raises(SetupError, match="the evaluation has ended"):
        runner.run(Trial(1))

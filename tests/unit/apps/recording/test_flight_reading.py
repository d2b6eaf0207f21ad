"""Plots, replays and mirrors read a recording piece by piece, and lose nothing by it."""

import tracemalloc

import numpy as np
import pytest

from franka_sim._util.errors import SetupError
from franka_sim.apps.recording.flight.writing.writer import FlightWriter
from franka_sim.apps.recording.plot import BINS, outlines
from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.recording.run import Wanted
from franka_sim.apps.recording.timeline import Timeline
from franka_sim.apps.viewer.replay import ReplaySource
from franka_sim.apps.viewer.view import Request
from franka_sim.robot.fci.enums import RobotMode
from franka_sim.server.ipc.ring import slot_dtype

SHAPE = {"roles": ["arm"], "positions": 1, "looks": 0}
SPIKE, DIP, REFLEX, GAP = 1234, 2345, 3050, range(3400, 3800)


def write(path, ticks):
    """Joint 1 and the one position count the ticks. A torque has two outliers, and some samples were dropped."""
    writer = FlightWriter(path)
    writer.begin({"shape": SHAPE, "rig": {}, "joints": {}, "task": None, "limits": {"arm": {}}}, 10**18)
    for first in (first for first in range(0, ticks, 200) if first not in GAP):
        samples, at = np.zeros(200, slot_dtype(**SHAPE)), np.arange(first, first + 200)
        samples["elapsed"], samples["ticked"], samples["positions"][:, 0] = at, 1, at
        state = samples["arm"]["state"]
        state["q"][:, 0], state["tau_J"][:, 3] = at, 80.0 * (at == SPIKE) - 70.0 * (at == DIP)
        state["message_id"] = at + 100
        state["robot_mode"] = np.where(at == SPIKE, RobotMode.Move, RobotMode.Idle)
        state["control_command_success_rate"] = 0.5 * (at == SPIKE)
        writer.add(samples, [(REFLEX, {"kind": "reflex", "role": "arm", "id": 1, "time": 3.15})] * (REFLEX in at))
    writer.close()
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("flight") / "run.mcap", 9000)


def test_a_plot_keeps_what_lasts_one_tick(path):
    trace = outlines(open_run(path))["arm"]
    assert len(trace) <= 2 * BINS and trace["elapsed"][[0, -1]].tolist() == [0, 8999]
    torque = trace["tau_J"][:, 3]
    assert (torque.max(), torque.min(), np.count_nonzero(torque)) == (80, -70, 2)
    assert trace["elapsed"][[torque.argmax(), torque.argmin()]] == pytest.approx([SPIKE, DIP], abs=5)
    assert np.nanmin(trace["control_command_success_rate"]) == 0.5 and RobotMode.Move in trace["robot_mode"]


def test_a_short_span_is_plotted_tick_by_tick(path):
    flight = open_run(path, Wanted(1100, 2050))
    assert outlines(flight)["arm"]["q"][::2, 0].tolist() == list(range(1100, 2051)) and not flight.reflexes
    with pytest.raises(SetupError, match="holds no ticks in that span"):
        open_run(path, Wanted(GAP.start, GAP.stop - 1))


def test_a_replay_seeks_anywhere_and_across_dropped_samples(path):
    source = ReplaySource(open_run(path))
    source.act(Request("pause"))
    kept = [tick for tick in range(9000) if tick not in GAP]
    for at in (8999, 0, 3799, 3805, 200, 3049, 3050):
        source.act(Request("seek", value=at))
        before = [tick for tick in kept if tick <= at]
        assert source.moment().positions[0] == before[-1] // 10 * 10
        assert source.history("arm", 3000, 25)["q"][:, 0].tolist() == before[-3000:][::-25][::-1]
        assert (source.reflex("arm") is not None) == (at >= REFLEX)
    assert source.reflex("arm").before["q"][:, 0].tolist() == list(range(REFLEX - 200, REFLEX + 1))


def test_robot_time_starts_again_after_each_jump():
    timeline = Timeline(1, 900, 101, [(0, 100), (300, 100), (500, 2000)])
    assert [timeline.stamp(at) for at in (300, 301, 600)] == [
        "0.400 s",
        "0.101 s (after reset 1)",
        "2.100 s (after reset 2)",
    ]
    assert [timeline.robot_time(at) for at in timeline.multiples(200)] == [200, 400, 200, 2200, 2400]


def test_a_file_that_changes_under_its_reader_is_refused(path, tmp_path):
    data, changing = bytearray(path.read_bytes()), tmp_path / "changing.mcap"
    changing.write_bytes(data)
    flight = open_run(changing)
    data[len(data) // 2 : len(data) // 2 + 20_000] = bytes(range(200)) * 100
    changing.write_bytes(data)
    with pytest.raises(SetupError, match="has changed since it was opened"):
        outlines(flight)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_length(path, tmp_path):
    def peak(path):
        tracemalloc.start()
        try:
            outlines(open_run(path))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(write(tmp_path / "long.mcap", 27_000)) < 1.2 * peak(path)

"""A log's time column, in each unit."""

from decimal import Decimal

import numpy as np
import pytest

from franka_sim._util.schema import Invalid
from franka_sim.apps.recording.logs.rows import HEADING, exact_time, in_milliseconds

PER_MS = {"s": Decimal("0.001"), "ms": 1, "µs": 1000, "ns": 10**6}


def read(cells, heading="time"):
    return in_milliseconds(heading, [exact_time(heading, str(cell)) for cell in cells])


@pytest.mark.parametrize("unit", PER_MS)
@pytest.mark.parametrize("first", [0, 1_790_000_000_123])
@pytest.mark.parametrize("step", [1, 20, 50])
def test_the_step_tells_the_unit(unit, first, step):
    wanted = [first + step * row for row in range(100)]
    times = read(ms * PER_MS[unit] for ms in wanted)
    assert (times.unit, times.ms.tolist()) == (unit, wanted)


def test_rows_with_the_same_time_do_not_change_the_unit():
    assert read([0, 0, 0, 1000, 1000, 1000]).ms.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("heading", ["time (us)", "t[µs]", "Time [\u03bcs]", "timestamp_us", "TIME US"])
def test_a_unit_in_the_heading_wins(heading):
    assert read(range(0, 2001, 100), heading).ms[-1] == 2


@pytest.mark.parametrize("heading", ["ts", "times", "time_step", "tau"])
def test_other_columns_are_no_times(heading):
    assert not HEADING.fullmatch(heading)


def test_a_hosts_stamps_keep_one_row_in_each_cycle():
    jitter = np.random.default_rng(0).integers(-300_000, 300_000, 1000)
    stamps = 1_790_000_000_000_500_000 + 10**6 * np.arange(1000) + jitter
    assert (np.diff(read(stamps).ms) == 1).all()


@pytest.mark.parametrize(("cells", "heading"), [(["1e999999999999999999999"], "time"), ([1, 10**18], "time (s)")])
def test_a_time_that_no_clock_shows_is_refused(cells, heading):
    with pytest.raises(Invalid, match="too large"):
        read(cells, heading)

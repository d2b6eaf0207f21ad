"""Where a dataset's episode ends: at its limit, and at a reset or a restored snapshot."""

import pytest
from support.rigs import client

from franka_sim.server.rig import episode_sampler
from franka_sim.server.rig.episode_sampler import EpisodeSampler


def run(rig, sampler, ticks):
    for _ in range(ticks):
        rig.tick()
        sampler.publish()


def times(sampler):
    return [row.instant.time for row in sampler.rows]


@pytest.fixture(params=["reset", "snapshot"])
def rig_and_jump(request):
    rig = client().rig
    return rig, rig.reset if request.param == "reset" else rig.snapshot()


@pytest.mark.parametrize("ticks_after", [0, 200])
def test_a_jump_ends_it_with_no_row_from_afterwards(rig_and_jump, caplog, ticks_after):
    rig, jump = rig_and_jump
    sampler = EpisodeSampler(rig, 10)
    run(rig, sampler, 250)
    jump()
    run(rig, sampler, ticks_after)
    sampler.end()
    assert (times(sampler), sampler.ended_by) == ([0.1, 0.2, 0.3, 0.3], "reset")
    assert caplog.text.count("has ended the episode after 3 frames") == 1


def test_a_jump_right_after_the_start_begins_it_anew(rig_and_jump):
    rig, jump = rig_and_jump
    for _ in range(500):
        rig.tick()
    sampler = EpisodeSampler(rig, 10)
    run(rig, sampler, episode_sampler.FEWEST_TICKS - 1)
    sampler.about = None
    jump()
    sampler.notice_jump()
    run(rig, sampler, 200)
    assert times(sampler) == [0.1, 0.2, 0.3] and not sampler.ended and sampler.about


def test_the_limit_ends_it_and_the_log_says_so(monkeypatch, caplog):
    monkeypatch.setattr(episode_sampler, "MOST_SECONDS", 1)
    rig = client().rig
    sampler = EpisodeSampler(rig, 10)
    run(rig, sampler, 1200)
    rig.reset()
    sampler.end()
    assert (len(sampler.rows), sampler.ended_by) == (11, "limit") and caplog.text.count("reached its limit of 1 s") == 1

"""No number of other events hides a reflex from a reader."""

from types import SimpleNamespace

from hypothesis import example, given, settings
from hypothesis import strategies as st

from franka_sim.apps.testing.aftermath import events_since
from franka_sim.robot.firmware.journal import KEPT, Journal

RUNS = st.lists(st.tuples(st.sampled_from(["reflex", "command", "rejected"]), st.integers(1, 1300)), max_size=6)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(RUNS, st.integers(0, 1500))
@example([("reflex", 1), ("command", 1100)], 0)
@example([("reflex", 1300), ("rejected", 1300), ("reflex", 1300)], 7)
def test_a_reader_gets_every_reflex_once_and_in_order(runs, seen):
    journal, added = Journal(lambda: 0.0), []
    journal.listeners.append(added.append)
    for kind, count in runs:
        for _ in range(count):
            journal.add(kind, "arm", "")
    asked, answer = added[seen:], journal.since(seen)
    assert len(answer["events"]) == min(KEPT, len(asked)) == len(asked) - answer["missed"]
    assert answer["events"][-KEPT // 2 :] == asked[-KEPT // 2 :]
    read = events_since(SimpleNamespace(events=journal.since), seen)
    assert [each for each in read if each["kind"] == "reflex"] == [each for each in asked if each["kind"] == "reflex"]

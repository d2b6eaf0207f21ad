"""What is kept of a failed run: the spool and its recording, the plot, the page, and videos that are added later."""

import html
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support.rigs import client

from franka_sim.apps.evaluation import results as results_module
from franka_sim.apps.evaluation.episode import Episode, Run
from franka_sim.apps.evaluation.evidence import take as take_module
from franka_sim.apps.evaluation.evidence.charts import Chart, as_svg
from franka_sim.apps.evaluation.evidence.page import page
from franka_sim.apps.evaluation.evidence.plot import plot, thinned
from franka_sim.apps.evaluation.evidence.tape import Tape
from franka_sim.apps.evaluation.results import Results
from franka_sim.apps.evaluation.stored import Stored
from franka_sim.apps.recording.readers import open_run
from franka_sim.robot.fci.enums import Generator
from franka_sim.server.ipc import spool
from franka_sim.server.realtime.feed import Feed

HOSTILE = "</pre><script>alert('x')</script>"
SETUP = {"scene": "single", "command": ["./my prog", HOSTILE], "server_args": ["--scene", "single", "--lockstep"]}
SETUP |= {"timeout": 1.0, "files": {}, "max_share": None, "robot_time": None, "server_files": {}}
SETUP |= {"vary": {"payload": [0.0, 2.0], "jitter": [5.0, 5.0]}}


@pytest.fixture
def spooled():
    """A client whose rig is spooled, the tape, and a function that runs a reset and so many cycles of a motion."""
    arm, tape = client(), Tape()
    feed = Feed(arm.rig, None, spool.Spool(tape.paths))

    def run(cycles, last=0.0):
        arm.rig.reset(0)
        tape.rewind()
        feed.publish(ticked=False)
        arm.start(Generator.JointVelocity)
        for speed in [0.0] * cycles + [last] * 5:
            arm.write(dq_c=[speed, 0, 0, 0, 0, 0, 0])
            arm.rig.tick()
            feed.publish()

    yield tape, run
    tape.close()


def reopened(take, folder):
    (folder / "run.mcap").write_bytes(take.recording(has_died=False))
    return open_run(folder / "run.mcap", warn=False)


def test_a_recording_holds_its_own_run_and_no_other(spooled, tmp_path):
    tape, run = spooled
    names = list(tape.paths)
    run(30, last=2.0)
    run(1200, last=1.0)
    assert not any(name.exists() for name in names)
    take = tape.take(lambda text: text.replace("joint 1", "***"))
    recorded = reopened(take, tmp_path)
    ((at, reflex),) = recorded.reflexes
    assert not recorded.losses and recorded.timeline.stamp(at) == f"{reflex['time']:.3f} s"
    assert "***" in reflex["message"] and "joint 1" not in reflex["message"]
    speeds = np.concatenate([piece.commands["arm"].values["dq_c"][:, 0] for piece in recorded.pieces()])
    assert len(speeds) >= 1200 and set(speeds) <= {0.0, 1.0}
    texts = " ".join(ElementTree.fromstring(plot(take)).itertext())
    assert reflex["breach"]["quantity"] in texts and "arm: joint velocities" in texts


def test_a_full_spool_cuts_one_recording_short_and_not_the_next(monkeypatch, request, tmp_path):
    for module in (spool, take_module):
        monkeypatch.setattr(module, "MOST_BYTES", 300_000)
    tape, run = request.getfixturevalue("spooled")
    run(300)
    take = tape.take(str)
    assert take.samples.nbytes < 310_000 and "cut short" in " ".join(reopened(take, tmp_path).losses)
    run(20)
    assert not tape.take(str).is_cut


@pytest.mark.parametrize("values", [[], [0.0], [5.0, 5.0], [np.nan, 1.0], [np.inf, -1e308], [1e-30, 2e-30]])
def test_a_chart_takes_any_values(values):
    chart = Chart(HOSTILE, HOSTILE, values, values)
    chart.line(thinned(np.zeros(len(values)), np.array(values)), "red")
    drawn = as_svg([chart])
    assert HOSTILE in ElementTree.fromstring(drawn).itertext() and not re.search(r"\b(nan|inf)\b", drawn)


def episode(seed, outcome="error", **more):
    kept = {} if outcome == "success" else {"recording": f"failures/seed-{seed}.mcap"}
    reason = "" if outcome == "success" else HOSTILE
    values = {"payload": seed / 2, "jitter": 5.0}
    return Episode(seed, outcome, reason, 1, 0.0, 0.0, [], None, **{"values": values, "kept": kept, **more})


def test_the_page_keeps_text_as_text_and_its_commands_survive_a_shell():
    runs = {0: episode(0, "success"), 3: episode(3, output_end=HOSTILE)}
    text = page(Stored(SETUP, runs, folder="/my work"), ["1 of 2 succeeded", HOSTILE], Path("/it's out"))
    assert HOSTILE not in text and text.count("<article") == text.count("<figure") == 1
    replay, again = (shlex.split(html.unescape(each)) for each in re.findall(r'"command"[^>]*>(.*?)</pre>', text))
    assert replay == ["franka-sim", "replay", "/it's out/failures/seed-3.mcap"]
    assert again[:3] == ["cd", "/my work", "&&"] and again[-2:] == SETUP["command"] and "/it's out/again" in again


@pytest.mark.parametrize(
    ("before", "now", "kept", "seeds", "filmed"),
    [
        (None, "side", True, [0, 1], True),
        ("top", "side", True, [0, 1], True),
        ("side", "side", True, [0, 1], False),  # a CI job that always films must run its program
        (None, "side", False, [0, 1], False),
        (None, "side", True, [0, 1, 2], False),
    ],
)
def test_only_newly_asked_videos_of_kept_recordings_spare_the_runs(
    monkeypatch, tmp_path, before, now, kept, seeds, filmed
):
    monkeypatch.setattr(results_module, "film_kept", lambda _, runs, camera: ((run, camera.encode()) for run in runs))
    first = Results(tmp_path, SETUP, [0, 1], "set aside", camera=before)
    first.add(Run(episode(0, "success"), ""))
    first.add(Run(episode(1), "", {"failures/seed-1.mcap": b"ticks"}) if kept else Run(episode(1, kept={}), ""))
    first.save()
    del first
    second = Results(tmp_path, SETUP, seeds, "set aside", camera=now)
    assert [run.seed for run, _ in second.film()] == [1] * filmed
    assert second.missing == ([] if filmed else seeds)
    assert any(line.startswith("no seed was run again") for line in second.verdict()) == filmed
    if filmed:
        assert (tmp_path / "videos/seed-1.mp4").read_text() == "side" and "<video" in second.page.read_text()


def test_added_videos_do_not_let_an_earlier_pass_stand_for_a_run(tmp_path):
    first = Results(tmp_path, SETUP, [0], "set aside")
    first.add(Run(episode(0, "success"), ""))
    first.save()
    del first
    assert Results(tmp_path, SETUP, [0], "set aside", camera="side").missing == [0]

"""A failed run of franka-sim eval as its user looks at it: the kept files, the page in a browser, and later videos."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import av
import pytest
from browser import CHROMIUM, browser_page
from support.process import needs_gl, script

from franka_sim.apps.recording.readers import open_run

pytestmark = pytest.mark.slow

PROGRAM = Path(__file__).with_name("programs") / "trips_under_load.py"
OUT = "it's out"


def run(folder, command, **options):
    path = f"{Path(script('franka-sim')).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"MY_TOKEN": "hunter22", "PATH": path, "PYTHONPATH": str(folder / "lacking")}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, **options)


def evaluate(folder, *flags):
    """Seed 0 draws 0.03 kg, and seed 3 draws 2.9 kg."""
    rig = ["--scene", "single", "--seeds", "0,3", "--vary", "payload=0:3", "--jobs", "1", "--out", OUT]
    done = run(folder, ["franka-sim", "eval", *rig, *flags, "--", sys.executable, "my program.py", "{arm}"])
    assert done.returncode == 1 and "1 of 2 succeeded" in done.stdout, done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with an evaluation in it, from a Python that lacks matplotlib."""
    pytest.importorskip("pylibfranka")
    folder = tmp_path_factory.mktemp("my project")
    shutil.copy(PROGRAM, folder / "my program.py")
    (folder / "lacking").mkdir()
    (folder / "lacking" / "matplotlib.py").write_text("raise ImportError")
    assert "seed 0, arm: deadline reached" in evaluate(folder)
    return folder


def test_only_the_failure_keeps_files_and_they_hold_no_secret(project):
    out = project / OUT
    assert sorted(os.listdir(out / "failures")) == ["seed-3.mcap", "seed-3.server.log", "seed-3.svg"]
    assert not [path for path in out.rglob("*.*") if b"hunter22" in path.read_bytes()]
    log = (out / "failures/seed-3.server.log").read_text()
    assert "reflex: cartesian_reflex" in log and "reset: seed 3" in log and "reset: seed 0" not in log
    recorded = open_run(out / "failures/seed-3.mcap")
    assert [event["errors"] for _, event in recorded.reflexes] == [["cartesian_reflex"]] and not recorded.losses


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_shows_the_failure_and_its_commands_work_after_a_move(project, tmp_path):
    moved = shutil.copytree(project / OUT, tmp_path / "an artefact's copy")
    with browser_page(390, 800) as page:
        page.goto((moved / "index.html").as_uri())
        assert "'my program.py'" in page.inner_text("h1") and "1 of 2 succeeded" in page.inner_text(".verdict")
        assert page.locator("figure .point").count() == 2
        page.locator(".point[href='#seed-3'] path").click()
        card = page.locator("article:target")
        assert "likely cause" in card.inner_text() and "RuntimeError: <img src=x" in card.inner_text()
        card.locator("img").scroll_into_view_if_needed()
        page.wait_for_function("document.images.length === 1 && document.images[0].naturalWidth > 0")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        replay, again = card.locator(".command").all_inner_texts()
    explained = run(tmp_path, replay.replace("replay", "explain", 1), shell=True)
    assert "an artefact" in replay and "cartesian_reflex" in explained.stdout, explained.stderr
    assert run(tmp_path, again, shell=True).returncode == 1
    first, second = (json.loads((project / OUT / name / "results.json").read_text()) for name in ("", "again"))
    for key in ("seed", "values", "reflexes", "margins"):
        assert [each[key] for each in second["episodes"]] == [first["episodes"][1][key]]


@needs_gl
def test_videos_are_added_without_another_run(project):
    ran = (project / "ran").read_text()
    assert "seed-3: filmed from its recording" in evaluate(project, "--videos")
    assert (project / "ran").read_text() == ran and os.listdir(project / OUT / "videos") == ["seed-3.mp4"]
    with av.open(project / OUT / "videos/seed-3.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert len(frames) >= 25 and frames[0].std() > 10

"""An evaluation's folder: its verdicts, earlier results, and the files that are not its own."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from franka_sim._util.errors import SetupError
from franka_sim.apps.evaluation.episode import Episode, Run, Trial, Unfinished
from franka_sim.apps.evaluation.results import Results

OUT = Path("out")
SETUP = {"scene": "single", "command": ["true"], "server_args": ["--api-token", "hunter2"], "timeout": 1.0, "files": {}}
LATER_KEYS = {"max_share": None, "robot_time": None, "server_files": {}, "vary": {}}
REFLEX = "arm: joint_reflex\nwhy"
OUTPUTS = ["results.json", "junit.xml", "index.html", "logs/seed-0.log", "videos/seed-0.mp4"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(earlier="set aside", seeds=(0,), allow=False, **setup):
    return Results(OUT, SETUP | LATER_KEYS | setup, seeds, earlier, allow)


def run(seed=0, output="first", reflexes=(), allow=False):
    film = f"videos/seed-{seed}.mp4"
    episode = Episode(seed, "success", "", 0, 0.0, 0.0, list(reflexes), None, kept={"video": film})
    return Run(episode.judged(allow), output, {film: b"film"})


def saved(results, *runs):
    for each in runs:
        results.add(each)
    results.save()
    return json.loads((OUT / "results.json").read_text())


def put(name, text="mine"):
    (OUT / name).parent.mkdir(parents=True, exist_ok=True)
    (OUT / name).write_text(text)


def contents(folder=OUT):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*.*")}


@pytest.mark.parametrize(("allow", "outcome", "tag"), [(False, "failure", "failure"), (True, "success", "system-out")])
def test_a_reflex_fails_a_run_unless_allowed_and_is_reported_either_way(allow, outcome, tag):
    assert saved(opened(), run(reflexes=[REFLEX], allow=allow))["episodes"][0]["outcome"] == outcome
    assert REFLEX in ElementTree.parse(OUT / "junit.xml").find(f".//testcase/{tag}").text
    assert REFLEX in (OUT / "index.html").read_text()
    assert saved(opened("resume", allow=not allow))["summary"]["successes"] == (not allow)


@pytest.mark.parametrize(("allow", "outcome", "tag"), [(False, "failure", "failure"), (True, "success", "system-out")])
def test_an_incident_counts_as_a_reflex_does(allow, outcome, tag):
    incident = "base: tipped\nwhy"
    episode = Episode(0, "success", "", 0, 0.0, 0.0, [], None, incidents=[f"{incident} hunter2"]).judged(allow)
    (stored,) = saved(opened(), Run(episode, ""))["episodes"]
    assert (stored["outcome"], stored["incidents"]) == (outcome, [f"{incident} ***"])
    assert stored["reason"] == ("" if allow else "an incident of base: tipped")
    assert incident in ElementTree.parse(OUT / "junit.xml").find(f".//testcase/{tag}").text
    assert incident in (page := (OUT / "index.html").read_text()) and "1 of 1 had an incident" in page
    assert saved(opened("resume", allow=not allow))["summary"]["successes"] == (not allow)


def test_each_report_of_a_part_says_so():
    results = opened(seeds=range(3))
    assert saved(results, run(), Unfinished(Trial(1), "so far"))["summary"]["complete"] is False
    assert results.in_words()[0].startswith("incomplete: only 1 of 3 seeds ran; 1 of 1 succeeded")
    suite = ElementTree.parse(OUT / "junit.xml").find("testsuite")
    assert (suite.get("errors"), suite.find("*/error").get("message")) == ("1", "only 1 of 3 seeds ran")
    assert "only 1 of 3" in (OUT / "index.html").read_text() and "so far" in (OUT / "logs/seed-1.log").read_text()
    del results
    assert saved(opened("resume", range(3)), run(1, "whole"), run(2))["summary"]["complete"] is True
    assert (OUT / "logs/seed-1.log").read_text() == "whole" and "only" not in (OUT / "junit.xml").read_text()


def test_earlier_results_move_aside_whole_and_can_be_resumed_there():
    saved(opened(seeds=[0, 1]), run(0), run(1))
    before = contents()
    put("logs/notes.txt")
    for _ in range(2):
        assert [each["seed"] for each in saved(opened(timeout=2.0), run(output="later"))["episodes"]] == [0]
    before["junit.xml.old"] = before.pop("junit.xml")
    assert contents(OUT / "earlier/1") == before and (OUT / "earlier/2/logs/seed-0.log").read_text() == "later"
    assert sorted(path.name for path in OUT.glob("logs/*")) == ["notes.txt", "seed-0.log"]
    assert not Results(OUT / "earlier/1", SETUP | LATER_KEYS, [0, 1], "resume").missing


def test_a_restart_deletes_only_its_own_files():
    saved(opened(seeds=[0, 1]), run(0), run(1))
    put("logs/seed-1.log", "edited")
    assert saved(opened("discard"))["episodes"] == []
    assert sorted(contents()) == ["index.html", "junit.xml", "logs/seed-1.log", "results.json"]


@pytest.mark.parametrize("earlier", ["set aside", "resume", "discard"])
@pytest.mark.parametrize("name", OUTPUTS)
def test_a_file_that_it_did_not_write_is_refused_before_any_run(name, earlier):
    put(name)
    with pytest.raises(SetupError, match=f"{name}.*remove it"):
        opened(earlier)
    assert contents() == {name: b"mine"}


@pytest.mark.parametrize("name", OUTPUTS)
def test_one_that_appears_during_the_runs_is_kept_and_so_is_the_rest(name):
    results = opened()
    saved(results)
    put(name)
    with pytest.raises(SetupError, match=name):
        saved(results, run())
    assert sorted(contents()) == sorted(OUTPUTS) and contents()[name] == b"mine"


def test_an_input_is_not_replaced():
    saved(opened(), run())
    with pytest.raises(SetupError, match=r"would overwrite out/logs/seed-0\.log"):
        opened(files={"out/logs/seed-0.log": ""})


def write_version_1():
    task = {"description": "", "success": True}
    episode = {"outcome": "success", "reason": "", "exit_code": 0, "wall_s": 1.0, "robot_s": 1.0, "task": task}
    episodes = [episode | {"seed": 0, "reflexes": []}, episode | {"seed": 1, "reflexes": [REFLEX]}]
    put("results.json", json.dumps({"version": 1, "setup": SETUP, "summary": {"done": 2}, "episodes": episodes}))
    put("junit.xml", '<testsuites><testsuite tests="2" name="single"><testcase classname="single" name="seed 0" />')
    put("logs/seed-0.log", "sent hunter2")


def test_version_1_resumes_under_todays_verdicts_and_says_so():
    write_version_1()
    results = opened("resume", range(3), server_args=["--api-token", "another"], server_files={"a": "b"})
    content = saved(results, run(2))
    assert [each["outcome"] for each in content["episodes"]] == ["success", "failure", "success"]
    assert content["version"] == 3 and results.in_words()[-1].startswith("2 of 3 ran on an earlier release")
    assert contents()["logs/seed-0.log"] == b"sent ***"


def test_version_1_moves_aside_without_its_secrets():
    write_version_1()
    saved(opened(server_args=[]), run())
    assert sorted(contents(OUT / "earlier/1")) == ["junit.xml.old", "logs/seed-0.log", "results.json"]
    assert not any(b"hunter2" in held for held in contents().values())


def test_a_page_beside_version_1_is_not_taken_for_its_own():
    write_version_1()
    put("index.html")
    with pytest.raises(SetupError, match=r"index\.html exists"):
        opened("resume")


def test_version_2_resumes_with_its_videos():
    content = saved(opened(), run())
    first = content["episodes"][0]
    later = ("values", "probe", "breach", "deadline", "kept")
    old = {key: content[key] for key in ("summary", "written", "migrated")} | {"version": 2}
    old["setup"] = {key: value for key, value in content["setup"].items() if key != "vary"}
    old["episodes"] = [{key: value for key, value in first.items() if key not in later}]
    put("results.json", json.dumps(old))
    after = saved(opened("resume", range(2)), run(1))
    assert (after["version"], after["date"], after["episodes"][0], after["summary"]["done"]) == (3, None, first, 2)

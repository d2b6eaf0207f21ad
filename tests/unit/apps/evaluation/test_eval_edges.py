"""The search for edges, in memory: a rule of the seed and the values stands in for the program and its rig."""

import json
import random
import shlex
import threading
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from franka_sim._util.errors import SetupError
from franka_sim.api.variations import draw, parse_ranges
from franka_sim.apps.evaluation import stored
from franka_sim.apps.evaluation.edges import why
from franka_sim.apps.evaluation.episode import Episode, Run, Trial
from franka_sim.apps.evaluation.rerun import rerun_command
from franka_sim.apps.evaluation.results import Results
from franka_sim.apps.evaluation.workers import run_all
from franka_sim.cli.evaluate import add_arguments
from franka_sim.cli.main import main

OUT = Path("out")
SETUP = {"scene": "single", "command": ["true"], "server_args": ["--scene", "single", "--lockstep"], "timeout": 1.0}
SETUP |= {"files": {}, "max_share": None, "robot_time": None, "server_files": {}}
FORCE = {"quantity": "the external force along z of the base frame", "joint": None}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Worker:
    """A runner whose run trips unless `passes(seed, **values)`."""

    def __init__(self, passes, vary, ran):
        self.passes, self.vary, self.ran = passes, vary, ran

    def run(self, trial):
        self.ran.append(trial)
        values = draw(trial.ranges(self.vary), trial.seed)
        good = self.passes(trial.seed, **{name.rpartition(".")[2]: value for name, value in values.items()})
        episode = Episode(trial.seed, "success", "", 0, 0.0, 0.0, [] if good else ["arm: cartesian_reflex\nwhy"], None)
        episode = replace(episode, values=values, probe=trial.probe and trial.probe[0], breach=None if good else FORCE)
        return Run(episode.judged(False), "output")

    def start(self):
        pass

    interrupt = close = start


class Evaluation:
    def __init__(self, vary, passes, seeds=range(3), earlier="discard", jobs=1, edges=True, stop_after=None):
        vary = {name: list(span) for name, span in parse_ranges(vary.split()).items()}
        results = Results(OUT, SETUP | {"vary": vary}, seeds, earlier, edges=edges)
        self.ran = []
        reported = []

        def report(run):
            reported.append(run)
            if len(reported) == stop_after:
                raise KeyboardInterrupt

        try:
            run_all([Worker(passes, vary, self.ran) for _ in range(jobs)], results.rounds(), results.add, report)
        except KeyboardInterrupt:
            assert stop_after
        results.save()
        self.saved = json.loads(results.json.read_text())
        self.edges = self.saved["edges"]
        self.lines = results.verdict()
        self.finished = results.finished
        self.passed = {rate: results.passed(rate) for rate in (0, 0.4, 0.6, 1)}
        results._folder._lock.release()


def light(seed, payload=0, **_):
    return payload < 1.4 + 0.2 * (seed != 2)


@pytest.mark.parametrize(
    ("passes", "verdict", "ends", "line"),
    [
        (lambda kg: True, "passes", [3, None], "passes over the whole range, 0 to 3 kg of undeclared payload"),
        (lambda kg: False, "fails", [None, 0], "fails over the whole range, 0 to 3 kg of undeclared payload: cart"),
        (lambda kg: kg < 1.4, "above", [1.35, 1.43], "trips above 1.35 kg of undeclared payload: cartesian_reflex, al"),
        (lambda kg: kg > 1.4, "below", [1.43, 1.35], "trips below 1.43 kg"),
        (lambda kg: kg == 0, "above", [0, 0.07], "trips above 0 kg"),
        (lambda kg: 1 < kg < 2, "both", [1.05, 0.98], "passes only at 1.05 to 1.95 kg of undeclared payload: below, c"),
        (lambda kg: not 1 < kg < 1.3, "not monotonic", [0.98, 1.05], "not monotonic: fails at 1.05 to 1.27 kg of"),
        (lambda kg: kg < 1 or 2 < kg < 2.5, "not monotonic", [0.98, 1.05], "fails at 1.05 to 1.95 and 2.55 to 3 kg"),
    ],
)
def test_each_shape_of_outcome_is_said_plainly(passes, verdict, ends, line):
    done = Evaluation("payload=0:3", lambda _, payload: passes(payload))
    edge = done.edges["payload"]
    assert (edge["verdict"], [edge["passes"], edge["fails"]]) == (verdict, ends) and line in done.lines[1]
    assert done.passed[0] and done.passed[1] == (verdict == "passes")
    case = ElementTree.parse(OUT / "junit.xml").find(".//testcase[@name='range of payload']")
    assert [each.get("message") for each in case] == [edge["summary"]] * (verdict != "passes")


@pytest.mark.parametrize("trial", range(20))
def test_the_edge_is_that_of_the_worst_seed_whatever_the_range_and_the_rigs(trial):
    dice = random.Random(trial)
    low = dice.choice([0, dice.uniform(0, 5)])
    width = 10 ** dice.uniform(-4, 1)
    limits = [low + width * dice.uniform(0.05, 0.95) for _ in range(dice.randint(1, 12))]
    side = dice.choice([1, -1])
    arguments = (f"payload={low}:{low + width}", lambda seed, payload: side * payload < side * limits[seed])
    done = Evaluation(*arguments, range(len(limits)))
    edge = done.edges["payload"]
    assert edge["verdict"] == ("above" if side == 1 else "below")
    assert side * edge["passes"] < min(side * each for each in limits) <= side * edge["fails"]
    assert abs(edge["passes"] - edge["fails"]) < 0.05 * width
    assert {run.seed for run in done.ran if run.probe == ("payload", edge["passes"])} == set(range(len(limits)))
    assert len(done.ran) == len(set(done.ran))
    assert Evaluation(*arguments, range(len(limits)), jobs=5).edges == done.edges


@pytest.mark.parametrize("span", ["0:40", "19:20", "15:22", "1:23"])
def test_a_count_is_tried_in_whole_numbers(span):
    done = Evaluation(f"left.packet_burst={span}", lambda _, packet_burst: packet_burst < 20)
    assert done.lines[1].startswith("left: trips above 19 commands lost in a row")
    assert not any(value % 1 for value, _ in done.edges["left.packet_burst"]["tried"])


def test_other_names_rest_while_one_is_searched_unless_they_have_one_value():
    done = Evaluation("payload=0:3 jitter=0:100 hand_delay=0.5", light)
    assert {name: edge["verdict"] for name, edge in done.edges.items()} == {"payload": "above", "jitter": "passes"}
    assert all(probe["values"].keys() == {probe["probe"], "hand_delay"} for probe in done.saved["probes"])


def test_values_that_fail_only_together_are_told():
    def passes(_, payload=0, hand_delay=0):
        return payload + hand_delay <= 1

    done = Evaluation("payload=0:1 hand_delay=0:1", passes, range(6))
    failed = [str(each["seed"]) for each in done.saved["episodes"] if sum(each["values"].values()) > 1]
    assert [edge["verdict"] for edge in done.edges.values()] == ["passes"] * 2 and not done.passed[1]
    assert done.lines[-1] == f"values that pass one at a time fail together, in seeds {', '.join(failed)}"


def test_a_fault_that_only_a_seeds_own_draw_has_met_is_not_stepped_over():
    drawn = draw({"payload": (0, 3)}, 1)["payload"]
    edge = Evaluation("payload=0:3", lambda _, payload: abs(payload - drawn) > 1e-4).edges["payload"]
    assert (edge["verdict"], edge["fails"]) == ("not monotonic", drawn)


def test_a_failing_part_of_a_range_counts_though_no_draw_has_met_it():
    done = Evaluation("payload=0:3", light, [0])
    assert done.saved["summary"]["success_rate"] == 1 and done.passed == {0: True, 0.4: True, 0.6: False, 1: False}


@pytest.mark.parametrize("stop_after", [2, 3, 10, 25])
def test_an_interrupted_search_says_so_and_repeats_no_run(stop_after):
    whole = Evaluation("payload=0:3", light)
    first = Evaluation("payload=0:3", light, stop_after=stop_after)
    assert not first.finished and first.lines[0].startswith("incomplete")
    assert (first.edges["payload"]["verdict"], first.edges["payload"]["passes"]) == ("incomplete", None)
    rest = Evaluation("payload=0:3", light, earlier="resume")
    assert first.ran + rest.ran == whole.ran and rest.edges == whole.edges


def test_an_interrupt_while_a_run_is_being_kept_loses_none():
    kept = []
    second = threading.Event()

    def keep(run):
        if not second.is_set():
            second.set()
            raise KeyboardInterrupt
        kept.append(run.episode.seed)

    with pytest.raises(KeyboardInterrupt):
        run_all([Worker(light, {}, [])], [[Trial(0), Trial(1)]], keep, print)
    assert kept == [0]


def test_more_seeds_move_the_edge():
    assert Evaluation("payload=0:3", light, range(2)).edges["payload"]["passes"] > 1.5
    assert Evaluation("payload=0:3", light, earlier="resume").edges["payload"]["passes"] == 1.35


@pytest.mark.parametrize("edges", [False, True])
@pytest.mark.parametrize("earlier", ["resume", "set aside"])
def test_a_run_on_fewer_seeds_drops_no_other_seed_and_no_edge(earlier, edges):
    before = Evaluation("payload=0:3", light).saved
    files = {path.name for path in OUT.glob("logs/*")}
    done = Evaluation("payload=0:3", light, [0], earlier, edges=edges)
    assert all(done.saved[key] == before[key] for key in ("episodes", "summary"))
    assert [done.edges["payload"][key] for key in ("passes", "fails", "seeds")] == [1.35, 1.43, [0, 1, 2]]
    assert (Trial(0) in done.ran) == (earlier == "set aside") and (done.passed[1], edges) != (True, True)
    assert len(ElementTree.parse(OUT / "junit.xml").findall(".//testcase")) == 4
    assert "Seed 2" in (OUT / "index.html").read_text() and "includes 2 of an earlier" in done.lines[-1]
    assert all((OUT / name).is_file() for name in done.saved["written"])
    assert {path.name for path in OUT.glob("logs/*" if earlier == "resume" else "earlier/1/logs/*")} == files
    assert edges or (done.passed[1] and done.saved["summary"]["successes"] < 3)


@pytest.mark.parametrize("vary", ["payload=0:2", "payload=0:3 jitter=5", ""])
def test_no_result_outlasts_a_change_of_the_variations(vary):
    Evaluation("payload=0:3", light)
    with pytest.raises(SetupError, match=r"differs in: vary \((payload|jitter)\)"):
        Evaluation(vary, light, earlier="resume", edges=False)
    after = Evaluation(vary, light, [0], "set aside", edges=False).saved
    assert (len(after["episodes"]), after["probes"], after["edges"]) == (1, [], {})


def test_the_command_that_repeats_a_run_gives_its_values_and_flags():
    Evaluation("payload=0:3 jitter=0:9 hand_delay=0.1", light, [1])
    held, _ = stored.read(OUT)
    held.setup |= {"server_args": ["--scene", "single", "--record", "a b"], "robot_time": 1500, "max_share": 0.8}
    add_arguments(parser := ArgumentParser())
    for run in (held.episodes[1], *held.probes.values()):
        args = parser.parse_args(shlex.split(shlex.join(rerun_command(held, run, Path("again"))))[2:])
        assert args.seeds == [1] and draw(parse_ranges(args.vary), 1) == run.values
    assert (args.real_time, args.server_args, args.command) == (True, ["--record", "a b"], ["true"])
    assert (args.timeout, args.robot_time, args.max_share, args.out) == (1000, 1500, 0.8, Path("again"))


def test_a_reflex_is_named_with_its_place_before_the_exit_that_it_causes():
    run = Episode(0, "error", "the program exited with 1", 1, 0.0, 0.0, ["left: joint_reflex\nwhy"], None)
    run = replace(run, breach={"quantity": "the external torque on joint 4", "joint": 4})
    assert (why(run, False), why(run, True)) == ("left: joint_reflex, joint 4", "the program exited with 1")


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--vary weight=0:1", "payload, joint_friction"),
        ("--vary payload=0:99", "--vary payload: it must be from 0 to 20 kg"),
        ("--vary payload=1 --edges", "--edges needs a range"),
    ],
)
def test_a_bad_variation_is_refused_before_anything_is_written(capsys, flags, error):
    assert main(["eval", "--scene", "single", "--seeds", "0", *flags.split(), "--", "true"]) == 2
    assert error in capsys.readouterr().err and not list(Path().iterdir())

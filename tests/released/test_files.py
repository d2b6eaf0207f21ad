"""Files that the release wrote or read open whole, and new ones keep what their readers look for."""

import csv
import json
import re
import shlex
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import av
import pyarrow.parquet as pq
import pytest
from mcap.reader import make_reader

import franka_sim
from franka_sim.testing import free_tcp_port
from released.comparing import assert_kept, outline
from released.running import ask, needs_gl, run, serving, started, wait_until


def scene_as_read(file):
    """As the file has it, in its other keyframe, and with a seed's layout, which a dataset's replay relies on."""
    rig, found = franka_sim.Rig(file), {}
    for case, scene in (
        ("home", lambda: rig.reset(randomize=False, keyframe="home")),
        ("start", lambda: rig.reset(randomize=False)),
        ("seed 3", lambda: rig.reset(3, keyframe="home")),
    ):
        found[case] = scene() | {"joints": {name: each["position"] for name, each in rig.state()["joints"].items()}}
        found[case]["bases"] = {role: each["base"]["position"] for role, each in rig.state()["robots"].items()}
    placements = rig.task_status()["objects"].items()
    return found | {"task": {name: {key: each[key] for key in ("zone", "handed_over")} for name, each in placements}}


def recording_layout(path):
    with open(path, "rb") as file:
        reader = make_reader(file)
        summary, about = reader.get_summary(), {each.name: each.metadata for each in reader.iter_metadata()}
        schemas = {each.topic: summary.schemas[each.schema_id] for each in summary.channels.values()}
        return {
            "profile": reader.get_header().profile,
            "about": dict.fromkeys(json.loads(about["franka-rig-sim"]["about"]), True),
            "types": {topic: schema.name for topic, schema in schemas.items()},
            "fields": {topic: schema.data.decode().splitlines() for topic, schema in schemas.items()},
        }


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def read_json(path):
    return json.loads(Path(path).read_text())


def test_scenes_are_read_as_they_were(release, files):
    for file, pinned in release.pinned("scenes").items():
        assert_kept(pinned, scene_as_read(file))


@pytest.mark.slow
def test_a_table_of_controls_is_played(files):
    run("franka-sim plant", "--control", "controls.csv", "--csv", "out.csv")
    rows = list(csv.DictReader((files / "out.csv").read_text().splitlines()))
    assert (len(rows), float(rows[-1]["fr3_joint1.position"])) == (1001, pytest.approx(-0.02, abs=0.002))


def test_a_dynamics_file_acts(files):
    if not (files / "dynamics.toml").exists():
        pytest.skip("this release had no dynamics files")
    offsets = tomllib.loads((files / "dynamics.toml").read_text())["torque_offset"]
    readings = franka_sim.Rig("cell.toml").read("a")["tau_ext_hat_filtered"]
    assert readings == pytest.approx(offsets, abs=0.1)


@pytest.mark.slow
def test_a_scenes_noise_and_latency_act(files):
    rig = franka_sim.Rig("scene.toml")
    rig.tick({"left_fr3v2_joint1.velocity": 0.2}, 300)
    shown, truth = rig.read("left"), rig.state()["robots"]["left"]
    assert truth["q"][0] - shown["q"][0] == pytest.approx(0.2 * 0.05, abs=0.002)
    assert abs(shown["dq"] - truth["dq"]).max() > 0.02


@pytest.mark.slow
def test_a_recording_is_plotted_to_its_end(release, files):
    facts = release.pinned("files")["run.mcap"]
    run("franka-sim plot", "run.mcap")
    assert (files / "run.png").read_bytes().startswith(b"\x89PNG")
    run("franka-sim plot", "run.mcap", "--from", "0", "--to", "1min", "--out", "all.svg")
    assert facts["reflex"] in (files / "all.svg").read_text()
    run("franka-sim plot", "run.mcap", "--from", f"{facts['ms'] - 10}ms", "-o", "end.pdf")


@pytest.mark.slow
def test_recordings_are_explained_whole(release, files):
    reflexes = {name: release.pinned("files")[name]["reflex"] for name in ("run.mcap", "drive.mcap")}
    for name, reflex in (reflexes | {"snapshot.mcap": "joint_reflex"}).items():
        told = run("franka-sim explain", name).stdout
        assert reflex in told and told.endswith("reflexes in this recording: 1; dropped samples and events: 0\n")


@pytest.mark.slow
def test_a_recording_is_replayed_to_its_end(release, files):
    port, last = free_tcp_port(), release.pinned("files")["run.mcap"]["ms"] - 10
    with started("franka-sim replay", "run.mcap", "--from", f"{last}ms", "--web-port", port):
        assert ask("GET", f"http://127.0.0.1:{port}")[0] == 200


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["kinematic", "physics"])
def test_a_recording_is_mirrored_to_its_end_through_a_joint_table(release, files, mode):
    q = release.pinned("files")["run.mcap"]["q"]
    with serving("--duo", "--mirror", "run.mcap", "--mirror-map", "joints.toml", "--mirror-mode", mode) as twin:
        mapped = pytest.approx([-0.5 * q[0] + 0.1, q[1]], abs=0.003)
        wait_until(lambda: twin.api.state()["robots"]["right"]["q"][:2] == mapped)
        health = wait_until(lambda: (health := twin.api.health())["mirror"] and health)
    assert health["mirror"]["mode"] == mode


@pytest.mark.slow
def test_a_drive_is_plotted_replayed_and_mirrored_with_the_base_where_it_was(release, files):
    facts, port = release.pinned("files")["drive.mcap"], free_tcp_port()
    run("franka-sim plot", "drive.mcap", "-o", "drive.svg")
    assert facts["reflex"] in (files / "drive.svg").read_text()
    with started("franka-sim replay", "drive.mcap", "--web-port", port):
        assert ask("GET", f"http://127.0.0.1:{port}")[0] == 200
    with serving("--mobile-duo", "--mirror", "drive.mcap") as twin:

        def pose():
            robots = twin.api.state()["robots"]
            return [*robots["base"]["base"]["position"], *robots["left"]["base"]["position"]]

        wait_until(lambda: pose() == pytest.approx(facts["end"]["position"] + facts["left"]["position"], abs=0.003))


@pytest.mark.slow
def test_a_new_recording_has_the_old_topics_and_fields(files):
    with serving("--scene", "pick-place", "--lockstep", "--record", "new.mcap") as server:
        server.api.step(10)
    old = json.dumps(recording_layout("run.mcap"))
    # CHANGELOG.md has these two changes, without which ROS cannot have the types.
    old = re.sub(r"\[\d+\] (positions|looks)", r"[] \1", old.replace("franka_sim/msg/", "franka_sim_msgs/msg/"))
    assert_kept(json.loads(old), recording_layout("new.mcap"))


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param("lab/cubes", marks=needs_gl), "mobile"])
def test_a_dataset_takes_another_episode_and_is_replayed(release, files, name):
    facts, root = release.pinned("files")[name], files / "datasets" / name
    before, info, notes = contents(root), read_json(root / "meta/info.json"), read_json(root / "meta/franka_sim.json")
    with serving(*facts["flags"], "--dataset-dir", "datasets") as server:
        api = server.api
        assert api.record_start(name, "Wait again.", **facts["start"])["episode_index"] == info["total_episodes"]
        api.step(200)
        frames = api.record_stop()["frames"]
        api.reset(notes["episodes"][0]["seed"])
        api.teleop_start({"source": "replay", "dataset_path": str(root), "episode": 0})
        wait_until(lambda: api.teleop_status()["state"] == "finished")
        reached = pytest.approx(facts["q"], abs=0.01)
        wait_until(lambda: api.state()["robots"][facts["role"]]["q"] == reached)

    after, rows = contents(root), pq.read_table(root / "data")
    assert all(after[path] == data for path, data in before.items() if "chunk-000" in path.parts)
    assert rows["index"].to_pylist() == list(range(info["total_frames"] + frames))
    assert pq.read_table(root / "meta/episodes")["length"].to_pylist()[-1] == frames
    totals = {"total_episodes": info["total_episodes"] + 1, "total_frames": len(rows)}
    assert_kept({"fps": info["fps"], "features": info["features"], **totals}, read_json(root / "meta/info.json"))
    tasks = [*dict.fromkeys(each["task"] for each in notes["episodes"]), "Wait again."]
    assert pq.read_table(root / "meta/tasks.parquet")["task"].to_pylist() == tasks
    *earlier, added = read_json(root / "meta/franka_sim.json")["episodes"]
    assert_kept(notes["episodes"], earlier)
    assert added.keys() >= notes["episodes"][0].keys()
    for path in (path for path in after.keys() - before.keys() if path.suffix == ".mp4"):
        with av.open(path) as video:
            assert len(list(video.decode())) == frames
    assert sum(path.suffix == ".mp4" for path in after.keys() - before.keys()) == len(facts["start"]["cameras"])


def resume(release, name, *flags, how=("--resume", "--min-rate", 0), status=0):
    """Runs the release's command again. Returns the results from before and after."""
    path, words = Path(name, "results.json"), shlex.split(release.pinned("files")[name]["words"])
    before, at = read_json(path), words.index("--")
    run("franka-sim eval", *words[:at], *how, *flags, *words[at:], status=status)
    return before, read_json(path)


EVALUATIONS = ["eval-results", "with-server-args", "with-a-file-in-server-args"]


@pytest.mark.parametrize("name", EVALUATIONS)
def test_finished_results_are_kept_and_nothing_runs_again(release, files, name):
    before, after = resume(release, name)
    assert_kept({key: before[key] for key in ("summary", "episodes")}, after)
    assert not (files / "ran.txt").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", EVALUATIONS)
def test_results_take_one_more_seed(release, files, name):
    seeds = [each["seed"] for each in read_json(f"{name}/results.json")["episodes"]]
    before, after = resume(release, name, "--seeds", ",".join(map(str, [*seeds, 9])))
    assert_kept(before["episodes"], after["episodes"])
    assert_kept(outline(before["episodes"][0], ("reason",)), outline(after["episodes"][-1], ("reason",)))
    assert (
        after["summary"]["done"] == len(ElementTree.parse(f"{name}/junit.xml").findall(".//testcase")) == len(seeds) + 1
    )
    assert (files / "ran.txt").read_text() == "9\n"
    given = (files / name / "logs/seed-9.log").read_text().split()
    assert_kept(release.pinned("files")[name]["variables"], given)


@pytest.mark.slow
def test_results_start_anew_and_set_the_exit_status(release, files):
    _, after = resume(release, "eval-results", "--seeds", 9, "--jobs", 1, how=["--restart"], status=1)
    assert [each["seed"] for each in after["episodes"]] == [9]

"""LeRobot episodes. The real lerobot reads them where FRANKA_TEST_LEROBOT names a Python that has it."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from support.process import Server, needs_gl, wait_until

from franka_sim.client import SimError

PROGRAMS = Path(__file__).with_name("programs")
SMALL = {"width": 160, "height": 120}
FIRST = "chunk-000/file-000"
pytestmark = [pytest.mark.slow, needs_gl]


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file() and ".unsaved" not in path.parts}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("datasets")
    with Server("--scene", "pick-place", "--lockstep", "--dataset-dir", folder) as server:
        server.folder = folder
        yield server


@pytest.fixture(scope="module")
def demonstrations(running):
    """A solved episode, a discarded one, and an idle one. Returns the root, and the first and last camera frames."""
    pytest.importorskip("pylibfranka")
    api = running.api
    api.reset(3)
    frames = [api.frame("front", **SMALL)]
    api.record_start("lab/cubes", **SMALL)
    running.solve("pick_place.py")
    api.step(600)
    frames.append(api.frame("front", **SMALL))
    assert api.record_stop()["success"] is True
    api.reset(4)
    for save in (False, True):
        assert api.record_start("lab/cubes", "Wait.", **SMALL)["episode_index"] == 1
        api.step(500)
        status = api.record_stop(save)
    assert (status["frames"], status["saved"], status["success"]) == (16, True, False)
    return running.folder / "lab/cubes", frames


def test_frames_states_and_rewards_share_robot_time(demonstrations):
    root, (first, last) = demonstrations
    rows = pq.read_table(root / f"data/{FIRST}.parquet").to_pydict()
    assert np.array(rows["sim_time"]) - 0.1 == pytest.approx(rows["timestamp"], abs=5e-4)
    state, action, effort = (np.array(rows[name]) for name in ("observation.state", "action", "observation.effort"))
    assert action[:-1, :7] == pytest.approx(state[1:, :7], abs=4e-3)
    assert (action[:, 7].min(), state[:, 7].min(), effort[:, 7].max()) == pytest.approx((0, 0.04, 40), abs=2e-3)
    assert (rows["next.reward"][0], rows["next.reward"][-1], rows["next.done"][-2:]) == (0, 1, [False, True])
    with av.open(root / f"videos/observation.images.front/{FIRST}.mp4") as video:
        images = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode()]
    gap = lambda image, jpeg: np.abs(image - np.array(Image.open(io.BytesIO(jpeg)))).mean()  # noqa: E731
    assert len(images) == len(state)
    assert gap(images[0], first) < gap(images[0], last) and gap(images[-1], last) < gap(images[-1], first)
    notes = json.loads((root / "meta/franka_sim.json").read_text())["episodes"]
    assert [(each["seed"], each["success"], each["thresholds"]["hold_s"]) for each in notes] == [
        (3, True, 0.5),
        (4, False, 0.5),
    ]


@pytest.mark.skipif(not os.environ.get("FRANKA_TEST_LEROBOT"), reason="FRANKA_TEST_LEROBOT is not set")
@pytest.mark.parametrize("crashed", [False, True])
def test_the_real_lerobot_loads_it(demonstrations, tmp_path, crashed):
    root = Path(shutil.copytree(demonstrations[0], tmp_path / "copy"))
    if crashed:  # between moving the second episode's data into place and counting it
        info, first = (
            json.loads((root / "meta/info.json").read_text()),
            pq.read_metadata(root / f"data/{FIRST}.parquet"),
        )
        totals = {"total_episodes": 1, "total_frames": first.num_rows, "total_tasks": 1, "splits": {"train": "0:1"}}
        (root / "meta/info.json").write_text(json.dumps(info | totals))
        (root / "meta/episodes/chunk-000/file-001.parquet").unlink()
    command = [os.environ["FRANKA_TEST_LEROBOT"], PROGRAMS / "load_in_lerobot.py", "lab/cubes", root]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    loaded = json.loads(subprocess.check_output(command, env=environment, timeout=170).splitlines()[-1])
    samples = loaded["samples"]
    assert [each["task"] for each in samples] == ["Put the cube on the tray."] * 2 + ["Wait."] * (0 if crashed else 2)
    assert [each["next.reward"] for each in samples[:2]] == [0, 1]
    assert samples[0]["observation.state"][1] == pytest.approx(-np.pi / 4) and samples[0]["action"] == [2, 8]
    assert samples[0]["image"][:3] == [3, 120, 160] and 0.3 < samples[0]["image"][3] < 0.9
    assert (loaded["stats"]["action"], loaded["stats"]["observation.images.wrist"]) == ([8], [3, 1, 1])


def test_a_killed_writer_damages_nothing_and_the_next_episode_takes_its_place(running):
    api, root = running.api, running.folder / "crash"
    api.record_start("crash", **SMALL)
    api.record_stop()
    before = contents(root)
    api.record_start("crash", **SMALL)
    api.step(300)
    for worker in running.children("server.worker"):
        worker.kill()
    with pytest.raises(SimError, match="died"):
        api.record_stop()
    assert contents(root) == before and api.record_status()["error"]
    assert api.record_start("crash", **SMALL)["episode_index"] == 1
    api.record_stop()
    after = contents(root)
    assert all(after[path] == data for path, data in before.items() if "chunk-000" in path.parts)
    assert json.loads(after[root / "meta/info.json"])["total_episodes"] == 2


@pytest.mark.parametrize(
    ("repo_id", "fields", "message"),
    [
        *(
            (name, {}, "repo_id: it must be NAME")
            for name in ("../out", "/tmp/out", "a/b/c", "a/..", "a\\b", ".hidden")
        ),
        ("link/out", {}, "leads out"),
        ("mine", {}, "not recorded here"),
        ("lab", {}, "not recorded here"),
        ("lab/cubes", {"fps": 10, **SMALL}, "differ in fps"),
        ("lab/cubes", {"cameras": ["front"], **SMALL}, "differ in observation.images.wrist"),
        ("new", {"cameras": ["top"]}, "cameras: 'top' is unknown"),
        ("new", {"width": 161}, "width: H.264"),
    ],
)
def test_a_bad_start_writes_nothing(running, demonstrations, tmp_path, repo_id, fields, message):
    (running.folder / "link").unlink(missing_ok=True)
    (running.folder / "link").symlink_to(tmp_path)
    (running.folder / "mine").mkdir(exist_ok=True)
    (running.folder / "mine/thesis.txt").write_text("precious")
    before = contents(running.folder)
    with pytest.raises(SimError, match=message):
        running.api.record_start(repo_id, **fields)
    assert contents(running.folder) == before and not any(tmp_path.iterdir())
    with pytest.raises(SimError, match="no episode is open"):
        running.api.record_stop()


def test_the_mobile_rig_in_real_time_has_its_base_and_lift(tmp_path):
    with Server("--scene", "fetch", "--dataset-dir", tmp_path) as server:
        server.api.record_start("mobile", cameras=[], fps=100)
        with pytest.raises(SimError, match="an episode is open"):
            server.api.record_start("other")
        assert server.api.record_stop()["saved"]
    features = json.loads((tmp_path / "mobile/meta/info.json").read_text())["features"]
    assert features["action"]["names"][-4:] == ["franka_spine_vertical_joint", "base.vx", "base.vy", "base.wz"]
    assert pq.read_table(tmp_path / f"mobile/data/{FIRST}.parquet")["action"].type.list_size == 20


def lengths(root):
    return [pq.read_metadata(path).num_rows for path in sorted(root.glob("data/*/*.parquet"))]


@pytest.mark.parametrize("jump", ["reset", "restore_snapshot"])
def test_a_jump_ends_the_episode_and_a_late_stop_saves_it(running, jump):
    api = running.api
    api.reset(1)
    api.save_snapshot()
    api.record_start(jump, **SMALL)
    api.step(500)
    getattr(api, jump)()
    status = api.record_status()
    assert (status["recording"], status["ended_by"], status["unsaved"]) == (False, "reset", True)
    api.step(500)
    with pytest.raises(SimError, match="repo_id"):
        api.record_start("../refused")
    status = api.record_stop()
    assert (status["saved"], status["frames"], status["unsaved"]) == (True, 16, False)
    rows = pq.read_table(running.folder / jump / f"data/{FIRST}.parquet").to_pydict()
    assert np.array(rows["sim_time"]) - 0.1 == pytest.approx(rows["timestamp"], abs=5e-4)
    running.expect("has ended the episode after 16 frames")


def test_a_reset_right_after_the_start_only_prepares_the_episode(running):
    api, root = running.api, running.folder / "anew"
    api.reset(1)
    api.record_start("anew", **SMALL)
    api.step(50)
    wait_until(lambda: api.record_status()["frames"])
    api.reset(2)
    assert api.record_status()["recording"]
    api.step(200)
    assert api.record_stop()["frames"] == 7 and lengths(root) == [7]
    assert json.loads((root / "meta/franka_sim.json").read_text())["episodes"][0]["seed"] == 2
    with av.open(root / f"videos/observation.images.front/{FIRST}.mp4") as video:
        assert len(list(video.decode())) == 7


@pytest.mark.parametrize("ticks", [1, 500])
def test_after_a_reset_a_new_start_discards_what_nobody_saved(running, ticks):
    api, name = running.api, f"unclaimed-{ticks}"
    api.record_start(name, **SMALL)
    api.step(ticks)
    api.reset()
    assert api.record_start(name, **SMALL)["episode_index"] == 0
    api.step(100)
    api.record_stop()
    assert lengths(running.folder / name) == [4]
    running.expect(f"the last episode for {name} is discarded")


def test_two_servers_record_into_one_dataset_at_once(running):
    with Server("--scene", "pick-place", "--lockstep", "--dataset-dir", running.folder) as other:
        for api, ticks in ((running.api, 100), (other.api, 200)):
            assert api.record_start("both", cameras=[])["episode_index"] == 0
            api.step(ticks)
        assert [api.record_stop()["episode_index"] for api in (other.api, running.api)] == [0, 1]
    assert lengths(running.folder / "both") == [7, 4]


def test_damage_is_refused_and_the_episode_waits_for_the_repair(running):
    api, root = running.api, running.folder / "damaged"
    api.record_start("damaged", **SMALL)
    api.record_stop()
    api.record_start("damaged", **SMALL)
    api.step(100)
    info = (root / "meta/info.json").rename(running.folder / "info.json")
    before = contents(root)
    with pytest.raises(SimError, match=r"meta/info\.json is missing; restore"):
        api.record_stop()
    with pytest.raises(SimError, match=r"meta/info\.json is missing; restore"):
        api.record_start("damaged", **SMALL)
    with pytest.raises(SimError, match=r"leader\.dataset_path: .*meta/info\.json is missing; restore"):
        api.teleop_start({"source": "replay", "dataset_path": str(root)})
    assert contents(root) == before and api.record_status()["unsaved"]
    info.rename(root / "meta/info.json")
    status = api.record_stop()
    assert (status["saved"], status["error"], lengths(root)) == (True, None, [1, 4])


def test_an_episode_at_its_limit_says_so_and_can_be_saved(tmp_path):
    with Server("--dataset-dir", tmp_path, command=[sys.executable, PROGRAMS / "short_limit.py"]) as server:
        api = server.api
        api.record_start("long", "Wait.", cameras=[], fps=10)
        wait_until(lambda: not api.record_status()["recording"])
        server.expect("the episode has reached its limit of 1 s")
        with pytest.raises(SimError, match="POST /record/stop first"):
            api.record_start("long", "Wait.", cameras=[], fps=10)
        status = api.record_stop()
    assert (status["ended_by"], status["saved"], lengths(tmp_path / "long")) == ("limit", True, [10])

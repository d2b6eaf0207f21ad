"""A server that is stopped saves its episode, or leaves it for the next one to draw."""

import json
import os
import signal
import time

import av
import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
from support.process import Server, needs_gl, wait_until

from franka_sim.client import SimError

pytestmark = [pytest.mark.slow, needs_gl]
SMALL = {"cameras": ["front"], "width": 64, "height": 48}
LARGE = {"cameras": ["front"], "width": 160, "height": 120, "fps": 50}


def serving(folder, scene="pick-place"):
    return Server("--scene", scene, "--lockstep", "--dataset-dir", folder)


def notes(root):
    return json.loads((root / "meta/franka_sim.json").read_text())["episodes"]


def images(root, index=0):
    with av.open(root / f"videos/observation.images.front/chunk-000/file-{index:03d}.mp4") as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode()]


@pytest.mark.parametrize(
    ("number", "to_all", "is_open"),
    [
        (signal.SIGINT, False, True),
        (signal.SIGTERM, False, False),
        (signal.SIGTERM, True, True),
        (signal.SIGHUP, False, True),
    ],
)
def test_the_episode_is_saved(tmp_path, number, to_all, is_open):
    with serving(tmp_path) as server:
        server.api.record_start("d", **SMALL)
        server.api.step(1000)
        if not is_open:
            server.api.reset()
        children = psutil.Process(server.process.pid).children(recursive=True)
        for process in [server.process, *children * to_all]:
            os.kill(process.pid, number)
        assert server.process.wait(60) == 0
        server.expect("saved episode 0 of d")
    root = tmp_path / "d"
    assert len(pq.read_table(root / "data")) == len(images(root)) == 31
    assert notes(root)[0]["cut_short"] == "shutdown" and not (root / ".pending").exists()


def test_a_discarded_episode_stays_so(tmp_path):
    with serving(tmp_path) as server:
        server.api.record_start("d", cameras=[])
        server.api.step(100)
        server.api.record_stop(save=False)
    assert not any((tmp_path / "d").iterdir())


@pytest.mark.parametrize(
    ("first", "second"), [(signal.SIGINT, signal.SIGINT), (signal.SIGTERM, signal.SIGKILL), (None, signal.SIGKILL)]
)
def test_what_a_hurried_server_has_not_drawn_is_drawn_by_the_next_with_the_first_ones_scene(tmp_path, first, second):
    root = tmp_path / "d"
    with serving(tmp_path) as server:
        server.api.record_start("d", **LARGE)
        (worker,) = server.children("server.worker")
        service = worker.parent()
        worker.suspend()  # as CPU hogs would starve it
        server.api.step(1000)
        wait_until(lambda: (status := server.api.record_status())["frames"] + status["backlog"] == 50)
        if first:
            server.process.send_signal(first)
            server.expect("Ctrl-C leaves that to the next")
            time.sleep(1.1)
        server.process.send_signal(second)
        server.process.wait(20)
        wait_until(lambda: not worker.is_running() and (not service.is_running() or service.status() == "zombie"))
    assert not (root / "meta").exists() and len(list(root.glob(".pending/*.jsonl"))) == 1
    with serving(tmp_path, "drawer") as server:
        assert server.api.record_start("d", **LARGE)["episode_index"] == 1
        server.api.record_stop()
        server.expect("it is saved, as episode 0 of d")
    frames, other = images(root), images(root, 1)[0].astype(int)
    assert len(frames) == 50 + bool(first)
    assert np.abs(frames[-1].astype(int) - frames[0]).mean() < np.abs(other - frames[0]).mean() / 5
    assert [each["cut_short"] for each in notes(root)] == ["shutdown", None] and not (root / ".pending").exists()


def test_an_episode_that_a_damaged_dataset_refuses_waits_for_the_repair(tmp_path):
    root = tmp_path / "d"
    with serving(tmp_path) as server:
        server.api.record_start("d", cameras=[])
        server.api.record_stop()
        server.api.record_start("d", cameras=[])
        server.api.step(100)
        info = (root / "meta/info.json").rename(tmp_path / "info.json")
        server.process.terminate()
        server.process.wait(60)
        server.expect("It waits in")
    (pending,) = root.glob(".pending/*")
    whole = pending.read_bytes()
    with serving(tmp_path) as server:
        with pytest.raises(SimError, match=r"info\.json is missing"):
            server.api.record_start("d", cameras=[])
        info.rename(root / "meta/info.json")
        for content in (b"", b"[1]\n", whole[:-3000], whole[:-30], whole.replace(b'"version":1}\n', b'"version":2}\n')):
            pending.write_bytes(content)
            with pytest.raises(SimError, match=f"{pending} cannot be saved.*move that file away"):
                server.api.record_start("d", cameras=[])
        for _ in range(2):  # the second time as after a crash between the save and the file's removal
            pending.parent.mkdir(exist_ok=True)
            pending.write_bytes(whole)
            assert server.api.record_start("d", cameras=[])["episode_index"] == 2
            server.api.record_stop(save=False)
    assert [each["stats"]["index"]["count"] for each in notes(root)] == [[1], [4]] and not pending.exists()

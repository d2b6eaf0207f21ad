"""Exposure, quality, segmentation, and what a dataset can hold beside its usual columns."""

import io

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from support.process import Server, needs_gl
from support.rigs import scene_file

from franka_sim.client import SimClient, SimError

pytestmark = [pytest.mark.slow, needs_gl]
GLARING = """
furniture.sheet = { shape = "box", size = [1, 1, 0.01], position = [1, 0, 0.005], colour = [1, 1, 1] }
furniture.roof = { shape = "box", size = [0.2, 0.2, 0.01], position = [1, 0, 0.3], rpy = [0, 0, 0.3] }
lights = { a = { position = [1.8, 0, 2], look_at = [1, 0, 0], intensity = 2 } }
cameras.top = { position = [1, 0, 1.2], look_at = [1, 0, 0] }
"""


def pixels(file):
    return np.array(Image.open(io.BytesIO(file))).astype(int)


def test_no_light_clips_quality_adds_a_shadow_and_segments_stay_sharp(tmp_path):
    shaded = {}
    for quality in ("fast", "high"):
        with Server("--scene", scene_file(tmp_path, GLARING), "--lockstep", "--camera-quality", quality) as server:
            api = SimClient(server.api.url, timeout=0.5)  # less than the first frame takes
            colours, ids = pixels(api.frame("top", 160, 120)), pixels(api.frame("top", 160, 120, segmentation=True))
            names, depth = server.api.cameras()["segments"], pixels(api.frame("top", 160, 120, depth=True))
        sheet = colours[ids == names.index("sheet")].max(axis=1)
        assert 215 < np.median(sheet) < 250 and set(depth[ids == names.index("roof")]) == {895}
        shaded[quality] = (sheet < 170).mean()
    assert shaded["fast"] < 0.01 < shaded["high"]


def test_an_episode_holds_the_callers_action_and_the_end_effector(tmp_path):
    with Server("--lockstep", "--dataset-dir", tmp_path) as server:
        api = server.api
        with pytest.raises(SimError, match="no open episode takes actions"):
            api.record_action([1])
        api.record_start("d", "t", cameras=[], fps=20, end_effector=True, action_names=["a", "b"])
        with pytest.raises(SimError, match="has 2 action_names"):
            api.record_action([1])
        for step in range(4):
            api.record_action([step, -step])
            api.advance(50)
        api.record_stop()
        position = api.state()["robots"]["arm"]["end_effector"]["position"]
        with pytest.raises(SimError, match="differ in action"):
            api.record_start("d", "t", cameras=[], fps=20)
    rows = pq.read_table(tmp_path / "d/data").to_pydict()
    assert rows["action"][:4] == [[0, 0], [1, -1], [2, -2], [3, -3]] and len(rows["set_points"][0]) == 8
    assert rows["observation.end_effector"][0][:3] == pytest.approx(position, abs=1e-4)

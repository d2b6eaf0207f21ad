"""Photographs, distortion and the cameras' errors, through the control API."""

import io

import numpy as np
import pytest
from PIL import Image
from support.process import Server, needs_gl
from support.rigs import scene_file

from franka_sim._util.rigid import rotation_of
from franka_sim.world.scene.lens import distorted

pytestmark = [pytest.mark.slow, needs_gl]
SCENE = """
room = { size = [6, 4, 2], pictures.front = "my photo.png" }
floor.texture = "none"
lights.sun = { position = [-1.5, 1, 2], look_at = [-1.5, 0, 0] }
furniture.sign = { shape = "box", size = [0.1, 0.4, 0.3], position = [1.5, -1.5, 1], texture = "my photo.png" }
furniture.ball = { shape = "sphere", size = [0.05], position = [1.5, 1.5, 1.3], colour = [0, 0, 1] }
furniture.roof = { shape = "box", size = [0.2, 0.2, 0.01], position = [-1.5, 0, 0.5], colour = [0, 0, 1] }
furniture.desk = { shape = "box", size = [0.2, 0.2, 0.01], position = [-2, 0, 0.5] }
cameras.wall = { position = [1, 0, 1], look_at = [3, 0, 1] }
cameras.sign = { position = [1.1, -1.5, 1], look_at = [3, -1.5, 1] }
[cameras.top]
position = [-1.5, 0, 1.9]
look_at = [-1.5, 0, 0]
background = "grey.png"
background_shows = ["desk"]
vignette = 0
fovy = 1.0
[cameras.wide]
position = [0.7, 1, 1]
look_at = [3, 1, 1]
size = [320, 240]
fx = 220
fy = 210
cx = 163
cy = 118
distortion = [-0.25, 0.08, 0.01, -0.01, 0]
"""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photographs")
    photo = Image.new("RGB", (83, 61), (0, 255, 0))
    photo.paste((255, 0, 0), (0, 0, 41, 30))
    photo.save(folder / "my photo.png")
    Image.new("RGB", (50, 50), (200, 200, 200)).save(folder / "grey.png")
    with Server("--scene", scene_file(folder, SCENE), "--lockstep") as server:
        yield server.api


def pixels(file):
    return np.array(Image.open(io.BytesIO(file))).astype(int)


@pytest.mark.parametrize("camera", ["wall", "sign"])
def test_a_photograph_is_upright_and_not_mirrored(api, camera):
    assert pixels(api.frame(camera, 160, 120))[[30, 30, 90, 90], [50, 110, 50, 110]].argmax(1).tolist() == [0, 1, 1, 1]


def test_a_background_gets_the_shadows_that_it_does_not_have(api):
    image, ids = pixels(api.frame("top", 160, 120)), pixels(api.frame("top", 160, 120, segmentation=True))
    names = api.cameras()["segments"]
    assert image[60, 80].tolist() == pytest.approx([0, 0, 220], abs=40) and names[ids[60, 80]] == "roof"
    assert image[ids == names.index("desk")].mean() == pytest.approx(200, abs=2)
    rows, columns = np.nonzero((image.max(axis=2) < 160) & (ids == names.index("floor")))
    assert 90 < len(rows) < 170 and (rows.mean(), columns.mean()) == pytest.approx((59.5, 79.5 + 14.5), abs=1.5)


def test_colour_depth_and_segments_are_where_the_stated_distortion_puts_them(api):
    camera = api.cameras()["cameras"]["wide"]
    lens = camera["intrinsics"]
    x, y, z = np.subtract([1.5, 1.5, 1.3], camera["position"]) @ rotation_of(camera["quaternion"])
    ray = np.array([x / z, y / z])
    u, v = distorted(ray, lens["distortion"]) * (lens["fx"], lens["fy"]) + (lens["cx"], lens["cy"])
    assert abs(u - ray[0] * lens["fx"] - lens["cx"]) > 10
    red, _, blue = pixels(api.frame("wide")).transpose(2, 0, 1)
    depth, ids = pixels(api.frame("wide", depth=True)), pixels(api.frame("wide", segmentation=True))
    for ball in (blue > red + 50, (depth > 0) & (depth < 900), ids == api.cameras()["segments"].index("ball")):
        assert np.argwhere(ball).mean(axis=0) == pytest.approx((v, u), abs=1)
    assert not depth[round(v), np.flatnonzero(ball[round(v)])[0] - 3]  # the stereo shadow


def test_noise_follows_the_seed_and_the_time(api):
    def frames(seed):
        api.reset(seed=seed)
        first = api.frame("wall", 160, 120)
        api.advance(1)
        return first, api.frame("wall", 160, 120)

    one, other, again = frames(1), frames(2), frames(1)
    assert one == again and len({*one, *other}) == 4

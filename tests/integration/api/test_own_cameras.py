"""Calibrated cameras, and what they see of a user's mesh."""

import io

import numpy as np
import pytest
from PIL import Image
from support.meshes import textured_block
from support.process import Server, needs_gl
from support.rigs import scene_file

import franka_sim
from franka_sim._util.rigid import transform

pytestmark = [pytest.mark.slow, needs_gl]

LENS = "size = [400, 300], fx = 350.0, fy = 320.0, cx = 170.0, cy = 180.0"
SCENE = f"""
furniture.spot = {{ shape = "sphere", size = [0.02], position = [2.2, 0.25, 1.2], colour = [0, 0, 1] }}
furniture.block = {{ mesh = "block.obj", position = [0, 3, 0.5] }}
cameras.rolled = {{ position = [1, 0, 1], rpy = [-1.5, 0.3, -1.6], {LENS} }}
cameras.level = {{ position = [1, 0, 1], quaternion = [0.5, -0.5, 0.5, -0.5], {LENS} }}
cameras.close = {{ position = [0, 2.7, 0.5], look_at = [0, 3, 0.5] }}
"""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    textured_block(folder := tmp_path_factory.mktemp("scene"))
    with Server("--scene", scene_file(folder, SCENE), "--lockstep") as server:
        yield server.api


def pixels(data):
    return np.array(Image.open(io.BytesIO(data)), int)


@pytest.mark.parametrize("name", ["rolled", "level"])
@pytest.mark.parametrize(("width", "shape"), [(None, (300, 400)), (800, (600, 800))])
def test_a_point_is_drawn_where_the_calibration_projects_it(api, name, width, shape):
    camera, image = api.cameras()["cameras"][name], pixels(api.frame(name, width))
    lens = api.intrinsics(name, width)
    assert image.shape[:2] == (lens["height"], lens["width"]) == shape
    assert width or [lens[figure] for figure in ("fx", "fy", "cx", "cy")] == [350, 320, 170, 180]
    x, y, z, _ = np.linalg.solve(transform(camera["position"], camera["rpy"]), [2.2, 0.25, 1.2, 1])
    rows, columns = np.nonzero((image[..., 2] > 20) & (image[..., 0] < 0.3 * image[..., 2]))
    expected = (lens["fx"] * x / z + lens["cx"], lens["fy"] * y / z + lens["cy"])
    assert (columns.mean(), rows.mean()) == pytest.approx(expected, abs=0.4)


def test_a_pose_is_that_of_the_optical_frame(api):
    cameras = api.cameras()["cameras"]
    assert cameras["rolled"]["rpy"] == pytest.approx([-1.5, 0.3, -1.6])
    assert transform(rpy=cameras["level"]["rpy"])[:3, 2] == pytest.approx([1, 0, 0])


def test_an_obj_file_has_its_texture_the_right_way_up(api):
    image = pixels(api.frame("close", 64, 64))
    assert np.argsort(image[24, 32])[0] == 1 and np.argmax(image[40, 32]) == 1  # magenta over green


@pytest.mark.parametrize(
    ("camera", "message"),
    [
        ("look_at = [1, 0, 0], fx = 500.0", "size: a calibration needs fx, fy, cx, cy and size"),
        (f"look_at = [1, 0, 0], {LENS.replace('170', '640')}", "cx: it is outside the image's 400 pixels"),
        (f"look_at = [1, 0, 0], fovy = 1, {LENS}", "fovy: leave it out"),
        ("look_at = [1, 0, 0], rpy = [0, 0, 0]", "look_at: aim the camera with one of"),
        ("quaternion = [1, 1, 0, 0]", "quaternion: it must be w, x, y, z"),
        ('look_at = [1, 0, 0], image_topic = "my camera"', "image_topic: .* is not a ROS name"),
    ],
)
def test_a_wrong_camera_is_refused_by_key(tmp_path, camera, message):
    with pytest.raises(franka_sim.SetupError, match=f"cameras.a.{message}"):
        franka_sim.Rig(scene_file(tmp_path, f"cameras.a = {{ position = [0, 0, 1], {camera} }}"))

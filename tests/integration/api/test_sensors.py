"""Cameras, lidars and the IMU, over HTTP."""

import http.client
import io
import math
import os

import numpy as np
import psutil
import pytest
from PIL import Image
from pydantic import TypeAdapter
from support.process import Server, needs_gl
from support.rigs import scene_file

from franka_sim._util.rigid import rotation_of, transform
from franka_sim.api.requests import ROUTES
from franka_sim.client import SimError

pytestmark = pytest.mark.slow

SCENE = """version = 1
rig = "mobile-duo"
furniture.wall = { shape = "box", size = [0.2, 8, 2], position = [2.1, 0, 1], colour = [0, 0, 1] }
furniture.spot = { shape = "sphere", size = [0.02], position = [1.5, 0.3, 0.6], colour = [1, 0, 0] }
cameras.side = { position = [1.2, 1.2, 1], look_at = [1.6, 0, 0.5] }
randomize.wall.colour = true
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "scene.toml"
    path.write_text(SCENE)
    with Server("--scene", path, "--sensors", "ideal", "--lockstep") as server:
        assert len(psutil.Process(server.process.pid).children(recursive=True)) == 1  # nothing draws until asked
        yield server


@pytest.fixture
def api(running):
    running.api.reset(randomize=False)
    return running.api


def pixels(data):
    return np.array(Image.open(io.BytesIO(data)), int)


def test_the_list_has_the_rigs_cameras_and_the_scenes(api):
    sides = {f"base_{side}" for side in ("front", "rear", "left", "right")}
    assert set(api.cameras()["cameras"]) == {"side", "head", "left_wrist", "right_wrist", *sides}
    for name, arguments in (
        ("cameras", ()),
        ("intrinsics", ("head",)),
        ("lidars", ()),
        ("lidar", ("rear",)),
        ("imu", ()),
    ):
        answer = getattr(api, name)(*arguments)
        assert TypeAdapter(ROUTES[name].answer).validate_python(answer, strict=True) == answer


@needs_gl
@pytest.mark.parametrize("name", ["side", "base_front"])
def test_a_point_appears_where_the_pose_and_the_intrinsics_put_it(api, name):
    camera, lens = api.cameras()["cameras"][name], api.intrinsics(name, 800, 450)
    x, y, z, _ = np.linalg.inv(transform(camera["position"], camera["rpy"])) @ (1.5, 0.3, 0.6, 1)
    red, green, blue = pixels(api.frame(name, 800, 450)).transpose(2, 0, 1)
    rows, columns = np.nonzero(red > np.maximum(green, blue) + 25)
    u, v = lens["cx"] + lens["fx"] * x / z, lens["cy"] + lens["fy"] * y / z
    assert (columns.mean(), rows.mean()) == pytest.approx((u, v), abs=1.5)
    assert pixels(api.frame(name, 800, 450, depth=True))[round(v), round(u)] == pytest.approx(1000 * (z - 0.02), abs=4)


@needs_gl
def test_frames_follow_a_reset(api):
    first = api.frame("base_front")
    api.reset(5)
    assert api.frame("base_front") != first
    api.reset(randomize=False)
    assert api.frame("base_front") == first


@needs_gl
def test_a_stream_is_mjpeg_on_robot_time_and_at_most_one_frame_waits_for_a_stalled_reader(api):
    connection = http.client.HTTPConnection(api.url.removeprefix("http://"), timeout=20)
    connection.request("GET", "/cameras/head/stream?width=320&height=200")
    stream = connection.getresponse()
    assert stream.getheader("Content-Type") == "multipart/x-mixed-replace; boundary=frame"

    def part():
        assert stream.readline() == b"--frame\r\n"
        headers = http.client.parse_headers(stream)
        assert pixels(stream.read(int(headers["Content-Length"]) + 2)).shape == (200, 320, 3)
        return float(headers["X-Sim-Time"])

    assert part() == 0.1
    for _ in range(5):  # in which a server that did not wait for its reader would send many frames
        api.step(100)
        assert api.frame("head", width=320, height=200)
    assert [part() for _ in range(2)][-1] == 0.6
    connection.close()


@needs_gl
def test_delayed_frames_and_streams_show_the_time_in_their_header(tmp_path):
    ball = 'objects.ball = { shape = "sphere", size = [0.1], position = [2, 0, 3], mass = 1 }\n'
    camera = "cameras.side = { position = [0, 0, 2.5], look_at = [2, 0, 2.5] }\n"
    scene = scene_file(tmp_path, f"{ball}{camera}sensors.camera_delay = 0.12")
    with Server("--scene", scene, "--lockstep") as server:
        server.api.step(300)
        connection = http.client.HTTPConnection(server.api.url.removeprefix("http://"), timeout=60)
        connection.request("GET", "/cameras/side/frame?depth=true")
        frame = connection.getresponse()
        assert frame.getheader("X-Sim-Time") == "0.28"
        lens, rows = server.api.intrinsics("side"), np.nonzero(np.abs(pixels(frame.read()) - 1950) < 100)[0]
        assert 2.5 - 2 * (rows.mean() - lens["cy"]) / lens["fy"] == pytest.approx(3 - 9.81 / 2 * 0.28**2, abs=0.005)
        connection.request("GET", "/cameras/side/stream")
        stream = connection.getresponse()
        assert stream.readline() == b"--frame\r\n" and http.client.parse_headers(stream)["X-Sim-Time"] == "0.28"
        connection.close()
        for call in (server.api.imu, lambda: server.api.lidar("front")):
            with pytest.raises(SimError, match="only the mobile rig"):
                call()


def test_a_lidar_measures_the_wall(api):
    lidar, scan = api.lidars()["lidars"]["front"], api.lidar("front")
    pose, hits = transform(lidar["position"], lidar["rpy"]), 0
    for index, distance in enumerate(scan["ranges"]):
        angle = scan["angle_min"] + index * scan["angle_increment"]
        if distance is not None:
            hits += 1
            assert (pose @ (distance * math.cos(angle), distance * math.sin(angle), 0, 1))[0] == pytest.approx(2.0)
    assert len(scan["ranges"]) == 1621 and hits > 750


def test_the_upside_down_imu_feels_the_base_move(running, api, franka, connect):
    up = rotation_of(api.imu()["quaternion"])[2]  # the tyres yield unequally, so the chassis is not quite level
    assert api.imu()["linear_acceleration"] == pytest.approx(9.81 * up, abs=1e-3) and up[2] < -0.99999
    robot = connect(running.hosts["base"])
    control = robot.start_cartesian_velocity_control(franka.ControllerMode.JointImpedance)
    for cycle in range(1000):
        control.readOnce()
        control.writeOnce(franka.CartesianVelocities([0.0002 * cycle, 0, 0, 0, 0, 0.0003 * cycle]))
    imu = api.imu()
    assert imu["angular_velocity"] == pytest.approx([0, 0, -0.3], abs=0.01)
    sideways = 0.2 * 0.3 + 0.3 * 0.26
    assert imu["linear_acceleration"] == pytest.approx([0.2 - 0.3**2 * 0.26, -sideways, -9.81], abs=0.02)


def test_bad_requests_name_the_field_and_a_dead_worker_comes_back(running, api):
    for call, status, message in (
        (lambda: api.frame("hed"), 404, "did you mean head"),
        (lambda: api.frame("head", width=5000), 400, "width"),
        (lambda: api.lidar("top"), 404, "valid: front, rear"),
    ):
        with pytest.raises(SimError, match=message) as refused:
            call()
        assert refused.value.status == status
    running.child("server.worker").kill()
    with pytest.raises(SimError, match="restarts it"):
        api.lidar("front")
    assert api.lidar("front")["time"] == 0.1


@needs_gl
def test_a_video_holds_up_no_other_sensor_and_is_dropped_when_its_client_leaves():
    with Server("--mobile-duo", "--lockstep") as server:
        assert server.api.video("head", 64, 48)[4:8] == b"ftyp"
        drawing = server.child("server.worker")
        drawing.suspend()  # as good as a very long video
        impatient = http.client.HTTPConnection(server.api.url.removeprefix("http://"))
        impatient.request("GET", "/cameras/head/video")
        assert server.api.lidar("front")["time"] == 0.1 and pixels(server.api.frame("head")).std() > 10
        assert drawing.status() == psutil.STATUS_STOPPED
        impatient.close()
        assert server.api.video("head", 64, 48)[4:8] == b"ftyp" and not drawing.is_running()


@needs_gl
def test_without_egl_it_takes_osmesa_and_without_both_it_names_the_packages(tmp_path):
    no_egl = os.environ | {"__EGL_VENDOR_LIBRARY_DIRS": str(tmp_path)}
    with Server(env=no_egl) as server:
        assert pixels(server.api.frame("wrist")).std() > 10
        assert any("OSMesa" in each.path for each in server.child("server.worker").memory_maps())
    with Server(env=no_egl | {"MUJOCO_GL": "egl"}) as server:
        assert list(server.api.cameras()["cameras"]) == ["wrist"]
        with pytest.raises(SimError, match="apt install libosmesa6"):
            server.api.frame("wrist")

"""The browser viewer in Chromium, and MuJoCo's window under Xvfb."""

import http.client
import io
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
from browser import CHROMIUM, browser_page
from PIL import Image, ImageGrab
from support.meshes import textured_block
from support.process import DATA, SERVER, Process, Server, free_block, needs_data, script, wait_until
from support.rigs import scene_file

pytestmark = pytest.mark.slow

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
# A post that is easy to find on the screen, and to drag.
SCENE = """version = 1
rig = "single"
task = { description = "Put <b>the post</b> on the mat.", place = { post = "mat" } }
furniture.mat = { shape = "box", size = [0.1, 0.1, 0.01], position = [0, 0.5, 0] }
objects.post = { shape = "box", size = [0.2, 0.2, 0.2], position = [0.5, -0.3, 0.1], colour = [1, 0, 1], mass = 1 }
"""


@pytest.fixture
def scene(tmp_path):
    (tmp_path / "scene.toml").write_text(SCENE)
    return tmp_path / "scene.toml"


def magenta(image):
    """Where the post is on the screen, if it is there."""
    red, green, blue = np.array(image.convert("RGB"), int).transpose(2, 0, 1)
    rows, columns = np.nonzero((red > green + 70) & (blue > green + 70))
    return (int(np.median(columns)), int(np.median(rows))) if len(rows) > 500 else None


def shot(page):
    """Without the camera's inset, which can show the post before the 3D view has faded in."""
    return Image.open(io.BytesIO(page.screenshot(style="#camera { visibility: hidden }")))


def post(server):
    return np.array(server.api.state()["objects"]["post"]["position"])


def step_in_velocity(franka, robot):
    with pytest.raises(franka.ControlException):
        control = robot.start_joint_velocity_control(franka.ControllerMode.JointImpedance)
        for cycle in range(1000):
            control.readOnce()
            control.writeOnce(franka.JointVelocities([0, 0, 0, float(cycle > 300), 0, 0, 0]))


@needs_chromium
def test_the_viewer_shows_a_meshs_texture_in_a_cell(tmp_path):
    textured_block(tmp_path)
    cell = 'arms.a.tool = "robotiq-2f85"\nobjects.block = { mesh = "block.obj", position = [0.5, -0.3, 0.1] }'
    with browser_page(900, 640) as page, Server("--scene", scene_file(tmp_path, cell, "cell"), "--web") as server:
        page.goto(server.expect(r"viewer +(\S+)")[1])
        assert wait_until(lambda: magenta(shot(page)), 60)


@needs_chromium
@pytest.mark.conformance
def test_the_viewer_shows_and_drives_the_rig_and_a_replay_shows_it_again(scene, tmp_path, franka, connect):
    recording, requested = tmp_path / "run.mcap", []
    with browser_page(900, 640) as page:
        page.on("request", lambda request: requested.append(request.url))
        with Server("--scene", scene, "--web", "--record", recording, "--no-enforce-comm-constraints") as server:
            mode = lambda: server.api.state()["robots"]["arm"]["mode"]  # noqa: E731
            page.goto(server.expect(r"viewer +(\S+)")[1])
            page.get_by_text("Put <b>the post</b> on the mat.").wait_for()
            page.get_by_text("no client").wait_for()

            (x, y), before = wait_until(lambda: magenta(shot(page)), 60), post(server)
            page.mouse.move(x, y)
            page.keyboard.down("Control")
            page.mouse.down()
            page.mouse.move(x, y - 120, steps=3)
            wait_until(lambda: post(server)[2] > before[2] + 0.03)
            page.mouse.up()
            page.keyboard.up("Control")
            wait_until(lambda: server.api.state()["objects"]["post"]["touching"] == ["floor"])

            page.wait_for_timeout(1000)
            (x, y), before = magenta(shot(page)), post(server)
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x + 60, y, steps=3)  # without Ctrl, it only turns the view
            wait_until(lambda: magenta(shot(page)) != (x, y))
            page.mouse.up()
            assert post(server) == pytest.approx(before, abs=1e-3)

            robot = connect(server.hosts["arm"])
            step_in_velocity(franka, robot)
            for text in (
                "client connected",
                "the commanded jerk of joint 4",
                "Commanded acceleration of joint 4, in rad/s^2",
            ):
                page.get_by_text(text).wait_for()
            for label, done in (
                ("Recover", lambda: mode() == "Idle"),
                ("User stop", lambda: mode() == "UserStopped"),
                ("Release the stop", lambda: mode() == "Idle"),
                ("Pause", lambda: server.api.health()["paused"]),
                ("Reset", lambda: server.api.scene()["seed"] == 1),
                ("Resume", lambda: not server.api.health()["paused"]),
            ):
                page.get_by_role("button", name=label, exact=True).click()
                wait_until(done)
            page.locator(".reflex-card").wait_for(state="detached")

        with Process([script("franka-sim"), "replay", recording, "--web-port", "18080"]) as replay:
            page.goto(replay.expect(r"ready: (\S+)", 60)[1])
            page.get_by_role("button", name="Next reflex").click()
            page.get_by_text("the commanded jerk of joint 4").wait_for()
            wait_until(lambda: magenta(shot(page)), 60)
    assert all(url.startswith(("http://127.", "blob:", "data:")) for url in requested)


@needs_chromium
@needs_data("franka_description")
def test_mesh_root_shows_frankas_meshes():
    with (
        Server("--mobile-duo", "--mesh-root", DATA / "franka_description", "--web") as server,
        browser_page(900, 640) as page,
    ):
        page.goto(server.expect(r"viewer +(\S+)")[1])
        page.get_by_text("real time").wait_for()
        assert page.get_by_text("no client").count() == 3


def status(server, path="/", **headers):
    connection = http.client.HTTPConnection(server.expect(r"viewer +http://([^/\s]+)")[1], timeout=10)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    connection.close()
    return response.status, response.getheader("Set-Cookie")


def test_other_sites_and_callers_without_the_token_are_refused():
    with Server("--web") as server:
        assert status(server)[0] == 200
        assert status(server, Origin="http://example.test", Upgrade="websocket")[0] == 403
        assert status(server, Host="example.test")[0] == 403
    with Server("--web", "--api-token", "a;b=c") as server:
        assert status(server)[0] == status(server, "/?token=wrong")[0] == 401
        code, cookie = status(server, server.expect(r"8080(/\S+)")[1])
        assert code == status(server, Cookie=cookie.partition("; HttpOnly")[0])[0] == 200


def test_a_frozen_or_killed_viewer_does_not_stop_time_and_comes_back():
    with Server("--web", "--lockstep") as server:
        viewer = server.child("observer")
        viewer.send_signal(signal.SIGSTOP)
        assert server.api.step(6000)["time"] == 6.1
        viewer.kill()
        server.expect("the viewer has ended")
        assert server.api.step()["time"] == 6.101
        server.expect("the viewer is back")
        assert status(server)[0] == 200


def test_without_a_display_it_points_to_the_browser():
    blind = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}
    for extra in ({}, {"DISPLAY": ":4321"}):
        result = subprocess.run(
            [*SERVER, "-v", "--address-block", free_block()], env=blind | extra, capture_output=True, text=True
        )
        assert result.returncode == 2 and "--web" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")
def test_a_drag_in_the_window_reaches_the_physics(scene):
    with Process(["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "960x720x24"]) as screen:
        display = ":" + screen.expect(r"(?m)^(\d+)$")[1]
        environment = os.environ | {"DISPLAY": display}

        def do(*words):
            subprocess.run(["xdotool", *map(str, words)], env=environment, check=True)

        with Server("--scene", scene, "--vis", env=environment) as server:
            before = post(server)

            def drag():
                x, y = wait_until(lambda: magenta(ImageGrab.grab(xdisplay=display)), 60)
                do("mousemove", x, y, "sleep", 0.3, "click", "--repeat", 2, "--delay", 20, 1, "sleep", 0.5)
                do("keydown", "ctrl", "sleep", 0.2, "mousedown", 3, "sleep", 0.3, "mousemove", x, y - 120, "sleep", 1)
                lifted = post(server)[2] > before[2] + 0.03
                do("mouseup", 3, "keyup", "ctrl")
                return lifted

            wait_until(drag, 60)  # a slow frame can turn the double click into two single ones

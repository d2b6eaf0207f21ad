"""Placed props and moving obstacles on a server, as its clients, sensors and recordings see them."""

import io

import av
import numpy as np
import pytest
from PIL import Image
from support.process import Server, needs_gl

from franka_sim.apps.recording.readers import open_run
from franka_sim.client import SimError

pytestmark = pytest.mark.slow

SCENE = """version = 1
rig = "mobile-duo"
furniture.cart = { shape = "box", size = [0.2, 0.6, 1], position = [2.1, 0, 0.5], colour = [1, 0, 0] }
objects.ball = { shape = "sphere", size = [0.05], position = [0, 2, 0.05] }
cameras.side = { position = [2, -3, 0.5], look_at = [2, 0, 0.5] }
"""
NEARER = [{"position": [1.6, 0, 0.5]}]


@pytest.fixture
def scene(tmp_path):
    (path := tmp_path / "scene.toml").write_text(SCENE)
    return "--scene", path, "--sensors", "ideal", "--lockstep"


def test_a_client_drives_on_while_the_lidar_and_the_recording_see_it_move(scene, tmp_path, franka, connect):
    with Server(*scene, "--record", tmp_path / "run.mcap") as server:
        api = server.api

        def nearest():
            return min(filter(None, api.lidar("front")["ranges"]))

        far = nearest()
        began = api.move_obstacle("cart", NEARER, speed=1, loop=True)["time"]
        control = connect(server.hosts["left"]).start_torque_control()
        assert api.state()["time"] == began  # the loop does not make time pass
        for cycle in range(501):
            control.readOnce()
            if cycle == 200:
                api.place("ball", [0, 3, 0.05])
            command = franka.Torques([0.0] * 7)
            command.motion_finished = cycle == 500
            control.writeOnce(command)
        stopped = api.stop_obstacle("cart")["time"]
        x = api.scene()["furniture"]["cart"]["position"][0]
        assert x == pytest.approx(1.6 + abs(stopped - began - 0.5))
        api.step(30)
        assert far - nearest() == pytest.approx(2.1 - x, abs=0.005)
        api.place("cart", [2.1, 0, 0.5])
        assert nearest() == pytest.approx(far, abs=1e-3)
        for name, position, status in (("kart", [0, 3, 1], 404), ("ball", [2.1, 0, 0.5], 409), ("ball", [0], 400)):
            with pytest.raises(SimError) as refusal:
                api.place(name, position)
            assert refusal.value.status == status
        api.step(10)  # a replay shows every tenth tick
        assert not [event for event in api.events()["events"] if event["kind"] in ("reflex", "incident")]
    run = open_run(tmp_path / "run.mcap")
    assert [run.pose(at)["looks"][0] for at in (0, 10, 250, 500, run.last)] == pytest.approx(
        [2.1, 2.09, 1.85, 1.6, 2.1]
    )


@needs_gl
def test_a_camera_and_its_video_see_it_move(scene):
    def column(image):
        red, green, _ = np.moveaxis(np.array(image, int), 2, 0)
        return np.nonzero(red > green + 60)[1].mean()

    with Server(*scene) as server:
        api = server.api
        api.move_obstacle("cart", NEARER, speed=1)
        seen = []
        for _ in range(3):
            seen.append(column(Image.open(io.BytesIO(api.frame("side", 160, 120)))))
            api.step(240)
        with av.open(io.BytesIO(api.video("side", 160, 120))) as video:
            filmed = [column(frame.to_image()) for frame in video.decode(video=0)]
    assert np.diff(seen) == pytest.approx([-12, -12], abs=2)
    assert filmed[:13:6] == pytest.approx(seen, abs=1)

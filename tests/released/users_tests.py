"""A user's test file, with each fixture and each option of the mark. test_settings.py runs it."""

import pytest

from franka_sim.client import SimClient
from franka_sim.health_check import HealthCheckError, check_server
from franka_sim.testing import FrankaSimProcess, free_tcp_port

pytestmark = pytest.mark.franka_sim(seed=3)


def test_the_usual_flags(franka_sim_server_args):
    assert list(franka_sim_server_args) == ["--no-gripper"]


class TestTheSessionsServer:
    @pytest.fixture(scope="session")
    @staticmethod
    def franka_sim_server_args():
        return ["--lockstep"]

    @pytest.mark.parametrize("turn", range(2))
    def test_it_takes_our_flags_and_is_reset(self, franka_sim_server, turn):
        api = franka_sim_server.api
        assert api.health()["lockstep"] and api.state()["robots"]["arm"]["mode"] == "Idle"
        api.reflex("arm", "joint_reflex")

    def test_it_is_healthy(self, franka_sim_server):
        report = check_server(franka_sim_server.host, franka_sim_server.port, 30)
        assert report.server_version >= 10 and report.state_bytes > 0
        with pytest.raises(HealthCheckError):
            check_server(franka_sim_server.host, free_tcp_port(), 0)


@pytest.mark.franka_sim("--scene", "fetch", "--spine", randomize=False, keyframe="home")
@pytest.mark.franka_sim("--lockstep")
def test_a_rig_has_the_marks_flags_and_reset(franka_rig):
    scene = franka_rig.api.scene()
    assert (scene["name"], scene["seed"], scene["randomized"], scene["keyframe"]) == ("fetch", 3, False, "home")
    assert isinstance(franka_rig, FrankaSimProcess) and SimClient(franka_rig.api.url).health()["lockstep"]
    assert list(franka_rig.hosts) == ["base", "left", "right"] and franka_rig.spine.endswith("443")
    assert franka_rig.address == f"{franka_rig.hosts['base']}:1337"
    assert franka_rig.process.poll() is None and "ready: " in franka_rig.log_path.read_text()

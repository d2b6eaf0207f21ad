"""A user's tests with the `franka_sim_server` fixture, which test_plugin.py runs. Only the second passes."""

import pytest
from pylibfranka import RealtimeConfig, Robot


@pytest.fixture(scope="module")
def robot(franka_sim_server):
    return Robot(franka_sim_server.host, RealtimeConfig.kIgnore)


@pytest.mark.franka_sim(seed=2, vary={"payload": 0.5, "jitter": (100, 100)})
def test_fails(franka_sim_server, robot):
    franka_sim_server.api.reflex("arm", "joint_reflex")
    robot.start_torque_control()


def test_the_modules_robot_is_reset_and_still_connected(franka_sim_server, robot):
    robot.start_torque_control()
    assert not franka_sim_server.api.scene()["varied"]
    assert franka_sim_server.process.poll() is None and "hand" not in franka_sim_server.log_path.read_text()


@pytest.mark.franka_sim(vary="mass=1")
def test_a_bad_mark(franka_sim_server):
    pass

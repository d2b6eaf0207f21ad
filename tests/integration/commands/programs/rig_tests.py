"""A user's tests with the `franka_rig` fixture, which test_plugin.py runs. The first three fail on purpose."""

import pytest
from pylibfranka import ControllerMode, Gripper, JointVelocities, RealtimeConfig, Robot

pytestmark = pytest.mark.franka_sim("--lockstep", "--scene", "pick-place")


@pytest.mark.parametrize("n", range(2))
def test_a_step_fails(franka_rig, n):
    robot, hand = Robot(franka_rig.host, RealtimeConfig.kIgnore), Gripper(franka_rig.host)
    hand.move(0.01, 0.1)
    control = robot.start_joint_velocity_control(ControllerMode.JointImpedance)
    for _ in range(10):
        control.readOnce()
        control.writeOnce(JointVelocities([1.0] * 7))


def test_a_failure_inside_a_motion(franka_rig):
    robot = Robot(franka_rig.host, RealtimeConfig.kIgnore)
    control = robot.start_joint_velocity_control(ControllerMode.JointImpedance)
    control.readOnce()
    control.writeOnce(JointVelocities([0.0] * 7))
    assert not "done"


@pytest.mark.franka_sim(seed=7)
@pytest.mark.parametrize("n", range(4))
def test_a_fresh_robot(franka_rig, worker_id, n):
    assert franka_rig.api.scene()["seed"] == 7
    assert Robot(franka_rig.host, RealtimeConfig.kIgnore).read_once().robot_mode.name == "Idle"
    assert Gripper(franka_rig.host).read_once().width > 0.079
    open(f"{worker_id} {franka_rig.address}.seen", "w").close()

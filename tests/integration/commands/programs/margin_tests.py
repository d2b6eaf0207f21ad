"""A user's tests, which test_plugin.py runs with --franka-max-share 0.7 and --franka-keep."""

import math

import pytest
from pylibfranka import ControllerMode, JointVelocities, RealtimeConfig, Robot

pytestmark = pytest.mark.franka_sim("--lockstep")


def swing(host, acceleration, step_at=None):
    robot = Robot(host, RealtimeConfig.kIgnore)
    control = robot.start_joint_velocity_control(ControllerMode.JointImpedance)
    for tick in range(401):
        control.readOnce()
        speed = acceleration * 0.4 / math.pi * math.sin(math.pi * tick / 400) ** 2 + (tick == step_at)
        command = JointVelocities([0, 0, speed, 0, 0, 0, 0])
        command.motion_finished = tick == 400
        control.writeOnce(command)


def test_gentle(franka_rig):
    swing(franka_rig.host, 2)


def test_close(franka_rig):
    swing(franka_rig.host, 8)


@pytest.mark.franka_sim(max_share=0.9)
def test_close_and_allowed(franka_rig):
    swing(franka_rig.host, 8)


@pytest.mark.parametrize("name", ["a/../b"])
def test_reflex(franka_rig, name):
    swing(franka_rig.host, 1, step_at=204)


def test_no_time(franka_rig):
    raise RuntimeError


@pytest.mark.franka_sim(max_share="80%")
def test_bad_mark(franka_rig):
    raise RuntimeError

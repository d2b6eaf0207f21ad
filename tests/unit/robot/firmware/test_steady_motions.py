"""Motions whose steady ticks need none of the firmware's Python."""

import sys

import pytest
from support.rigs import client, unit

from franka_sim.robot.fci.enums import Controller, Generator
from franka_sim.robot.firmware.cycle import open_command
from franka_sim.robot.firmware.motion import Motion
from franka_sim.world.scene.config import MOBILE_DUO


def python_in_tick(rig):
    """The firmware's Python functions that one tick calls, other than Desk's and a gripper's."""
    called = []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code))
    rig.tick()
    sys.setprofile(None)
    ours = [code for code in called if "/robot/firmware/" in code.co_filename]
    if any(code.co_name == "open_cycle" for code in ours):
        pytest.skip("the kernels run as plain Python")
    return [code.co_qualname for code in ours if code.co_qualname.startswith(("Robot.", "Arm", "Base.", "Hints."))]


def test_an_async_motion_with_and_without_new_goals():
    arm = client()
    start = arm.state.q.copy()
    arm.start(Generator.JointPosition, use_async_motion_generator=True)
    arm.step(q_c=start)
    for tick in range(1200):
        if tick in (0, 1, 100):
            arm.write(q_c=start + (0.1 + tick / 1000) * unit(0))
        assert not python_in_tick(arm.rig)
        assert arm.robot.busy or tick > 500
    assert arm.state.q_d == pytest.approx(start + 0.2 * unit(0), abs=1e-9)
    assert not arm.robot.busy and arm.robot.timing.packets == {"cycles": 1201, "late": 0, "lost": 0}


@pytest.mark.parametrize("owner", ["", "ROS"])
@pytest.mark.parametrize(
    ("role", "generator", "field", "echo"),
    [("left", Generator.JointVelocity, "dq_c", "dq_d"), ("base", Generator.CartesianVelocity, *["O_dP_EE_c"] * 2)],
)
def test_commands_that_a_kernel_writes_in_place(owner, role, generator, field, echo):
    rig = client(MOBILE_DUO).rig
    robot = rig.robots[role]
    cycle, command = robot.timing.cycle, robot.timing.command
    assert not open_command(cycle, command)
    robot.take(owner)
    robot.move(Motion(generator, Controller.JointImpedance, lambda status: None, 10, owner=owner))
    robot.settle()
    for tick in range(60):
        assert open_command(cycle, command)
        command[field][0] = tick * 1e-4
        assert not python_in_tick(rig) or tick < 3
    assert robot.state[echo][0] == 59e-4 and robot.timing.packets["lost"] == 0

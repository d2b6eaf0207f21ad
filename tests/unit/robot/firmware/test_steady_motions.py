"""Motions whose steady ticks need none of the firmware's Python."""

import math
import sys

import pytest
from support.rigs import client, unit

from franka_sim.robot.fci.enums import Command, Controller, Generator
from franka_sim.robot.firmware.arm.filters import FILTERS
from franka_sim.robot.firmware.cycle import open_command
from franka_sim.robot.firmware.motion import Motion
from franka_sim.world.scene.config import MOBILE_DUO


def python_in_tick(rig):
    """The methods of the firmware that one tick calls. Kernels are functions, even when they run as plain Python."""
    called = []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code))
    rig.tick()
    sys.setprofile(None)
    ours = [code.co_qualname for code in called if "/robot/firmware/" in code.co_filename]
    return [name for name in ours if "." in name]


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


def test_a_panda_s_filtered_torques():
    arm = client(robot="panda", protocol=5)
    cutoffs = {f"{name}_filter_frequency": 10 if name == "controller" else 1000 for name in FILTERS}
    arm.call(Command.SetFilters, **cutoffs)
    arm.start(Generator.JointVelocity, Controller.ExternalController)
    for tick in range(20):
        arm.write(tau_J_d=0.5 * unit(0))
        assert not python_in_tick(arm.rig) or tick < 3
    assert arm.state.tau_J_d[0] == pytest.approx(0.5 * (1 - (1 + 0.001 * 2 * math.pi * 10) ** -20))

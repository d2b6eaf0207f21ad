import numpy as np
import pytest
from support.rigs import client, cube, errors, idle, move_by, move_joints, scene_with

from franka_sim.robot.fci.gripper import GripperStatus
from franka_sim.robot.fci.vacuum import VACUUM, VacuumCommand
from franka_sim.world.scene.config import SINGLE

pytestmark = pytest.mark.conformance


def call(arm, command, **fields):
    layout, answers = VACUUM.requests[command], []
    arm.rig.tools["arm"].request(command, layout.parse(layout.build(fields)), answers.append)
    while not answers:
        arm.rig.tick()
    return answers[0]


def suck(arm, setpoint=60):
    return call(arm, VacuumCommand.Vacuum, vacuum=setpoint, profile=0, timeout=1000)


def above_cube(folder, gap, kg=0.1):
    arm = client(tool="vacuum", scene_urdf=scene_with(folder, SINGLE, cube("fr3_link0", "0.45 0 0.02", kg)))
    move_by(arm, [0.45, 0, 0.04 + gap] - arm.state["O_T_EE"][12:15], 3)
    return arm


@pytest.mark.parametrize("release", [VacuumCommand.DropOff, VacuumCommand.Stop])
def test_it_picks_up_carries_and_drops_a_cube(tmp_path, release):
    arm = above_cube(tmp_path, 0.001)
    tool = arm.rig.tools["arm"]
    assert suck(arm) is GripperStatus.Success
    move_by(arm, [0, 0, 0.3], 1.5)
    move_joints(arm, arm.state["q_d"] + np.array([0.5, 0, 0, 0, 0.6, 0, 0]), 1)
    held = np.linalg.inv(arm.rig.plant.pose("fr3_cobot_pump_tcp")) @ arm.rig.plant.pose("cube")
    assert (errors(arm), held[:3, 3]) == (set(), pytest.approx([0, 0, 0.02], abs=0.001))
    assert tool.state().items() >= {"part_present": True, "in_control_range": True, "vacuum": 600}.items()
    assert call(arm, release, timeout=500) is GripperStatus.Success
    idle(arm.rig, 800)
    assert arm.rig.plant.pose("cube")[2, 3] < 0.03
    assert (tool.state()["part_present"], tool.state()["part_detached"]) == (False, release is VacuumCommand.DropOff)


def test_without_a_seal_or_beyond_the_pump_it_times_out(tmp_path):
    assert suck(above_cube(tmp_path, 0.01)) is GripperStatus.Unsuccessful
    assert suck(above_cube(tmp_path, 0.001), 101) is GripperStatus.Unsuccessful


def test_it_reaches_the_vacuum_of_libfranka_s_example_within_its_timeout(tmp_path):
    arm = above_cube(tmp_path, 0.001)
    assert call(arm, VacuumCommand.Vacuum, vacuum=100, profile=0, timeout=1000) is GripperStatus.Success


def test_too_weak_a_vacuum_leaves_the_part_behind(tmp_path):
    arm = above_cube(tmp_path, 0.001, kg=2)
    assert suck(arm, 10) is GripperStatus.Success
    move_by(arm, [0, 0, 0.1], 2)
    assert arm.rig.plant.pose("cube")[2, 3] < 0.021
    assert not arm.rig.tools["arm"].state()["part_present"]

import re
from dataclasses import replace

import numpy as np
import pytest
from support.process import PHYSICS
from support.rigs import client, cube, errors, idle, move_by, move_joints, run, scene_with, smooth, unit

from franka_sim._util.compiled.program import Program
from franka_sim._util.rigid import Inertial
from franka_sim.robot.fci.enums import Command, Error, Generator
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import DUO, MOBILE_DUO, SINGLE
from franka_sim.world.scene.loader import load_scene

pytestmark = pytest.mark.conformance


def off_the_tyres(rig):
    pairs, chassis = rig.plant.contacts(), rig.plant.chassis
    return pairs[~np.isin(pairs, chassis.tyres["core"] if chassis else []).any(axis=1)]


def touching(rig):
    model = rig.plant.model
    return {model.body(model.geom_bodyid[geom]).name for geom in off_the_tyres(rig).ravel()}


@pytest.mark.parametrize("preset", [SINGLE, DUO, MOBILE_DUO], ids=lambda preset: preset.name)
def test_nothing_touches_or_creeps_at_rest(preset):
    rig = client(preset, tool="hand").rig
    idle(rig, 1000)
    before = rig.plant.data.qpos.copy()
    idle(rig, 5000)
    assert rig.plant.data.qpos == pytest.approx(before, abs=1e-7)
    assert not touching(rig)


@pytest.mark.parametrize(
    ("preset", "direction", "other"),
    [
        (SINGLE, [0.1, 0, -0.6], "world"),
        (MOBILE_DUO, [0, -0.7, 0], "right"),
        (DUO, [0, -0.7, 0], "right"),
    ],
    ids=["floor", "mobile arms", "duo arms"],
)
def test_an_arm_that_runs_into_something_ends_in_a_reflex(preset, direction, other):
    arm = client(preset, "arm" if preset is SINGLE else "left")
    mounting = arm.rig.description.arms[arm.robot.role].mounting
    move_by(arm, mounting[:3, :3].T @ direction, 8)
    assert errors(arm) & {Error.cartesian_reflex, Error.joint_reflex}, arm.robot.explanation
    assert preset is not SINGLE or Error.cartesian_reflex in errors(arm)
    assert any(name.startswith(other) for name in touching(arm.rig))


@pytest.mark.parametrize(
    ("goal", "height"),
    [([2.4, 1, 0, -2.6, 0, 1.57, 0], (0, 0.35)), ([-2.3, 0.6, 0, -1.6, 0, 1.57, 0], (0.5, 1.5))],
    ids=["chassis", "spine"],
)
def test_an_arm_meets_its_own_rig(goal, height):
    arm = client(MOBILE_DUO, "left")
    move_joints(arm, np.array(goal), 6)
    assert errors(arm) & {Error.cartesian_reflex, Error.joint_reflex}, arm.robot.explanation
    assert "base_link" in touching(arm.rig)
    assert height[0] <= next(arm.rig.plant.contact_log.now()).point[2] <= height[1] + 1e-3


def test_a_wall_stops_the_base_while_its_odometry_runs_on(tmp_path, caplog):
    wall = """<link name="world"><xacro:block size="0.2 3 0.3" at="-0.7 0 0.15" solid="true"/></link>
        <xacro:weld child="base_link" parent="world"/>"""
    base = client(MOBILE_DUO, "base", scene_urdf=scene_with(tmp_path, MOBILE_DUO, wall))
    run(base, Generator.CartesianVelocity, lambda t: -unit(0, 6) * min(0.4 * t, 0.2, 0.4 * (3 - t)), 3)
    # The front wheel stalls and the lighter rear one spins, so odometry gains half of the 0.3 m that are left.
    assert base.state["O_T_EE"][12] == pytest.approx(-0.35, abs=0.002)
    assert base.rig.plant.pose("base_link")[0, 3] == pytest.approx(-0.2, abs=0.002)
    assert re.search(r"odometry says x -0\.3[45]\d y \S+, but it is at x -0\.20", caplog.text)


def test_an_arm_pushes_an_object_which_then_stays_put(tmp_path):
    scene = scene_with(tmp_path, SINGLE, cube("fr3_link0", "0.4 0 0.02"))
    arm = client(scene_urdf=scene)
    move_by(arm, [0, 0, 0.016 - arm.state["O_T_EE"][14]], 3)
    move_by(arm, [0, 0.045, 0])
    move_by(arm, [0.1, 0, 0], 2)
    idle(arm.rig, 500)
    pushed = arm.rig.plant.pose("cube")
    assert (errors(arm), pushed[0, 3] > 0.42) == (set(), True)
    move_by(arm, [-0.03, 0, 0])
    before = arm.rig.plant.pose("cube")
    idle(arm.rig, 3000)
    assert arm.rig.plant.pose("cube") == pytest.approx(before, abs=1e-6)


@pytest.mark.parametrize("speed", [0.003, 0.01, 0.03, 0.1])
def test_after_a_contact_reflex_the_arm_can_leave_at_once(speed):
    arm = client(initial_q={"arm": (0, 0.45, 0, -2.35, 0, 2.8, 0.785)})
    move_by(arm, [0, 0, 0.02 - arm.state["O_T_EE"][14]])
    run(arm, Generator.CartesianVelocity, lambda t: -unit(2, 6) * speed * smooth(t, 0.1), 10)
    assert Error.cartesian_reflex in errors(arm)
    assert arm.call(Command.AutomaticErrorRecovery) == 0
    move_by(arm, [0, 0, 0.05])
    assert not errors(arm), arm.robot.explanation


def test_preparing_a_step_ahead_changes_nothing_whatever_is_written_in_between():
    above, below = np.eye(4), np.eye(4)
    above[:3, 3], below[:3, 3] = (0.4, 0.2, 0.3), (0.4, 0.2, 0.275)
    writes = [
        lambda plant: plant.attach_payload("arm", Inertial(0.5, np.zeros(3), np.eye(3) * 1e-3)),
        lambda plant: plant.stage.place("cube", above),
        lambda plant: plant.stage.place("tray", below),
        lambda plant: Program(plant.pinning("fr3_joint1", np.array([0.001, 0.01])))(),
    ]
    ends = []
    for ahead in (False, True):
        rig = SimulatedRig(replace(load_scene("pick-place"), physics=PHYSICS))
        for write in writes:
            if ahead:
                Program(rig.plant.preparing())()
            write(rig.plant)
            idle(rig, 20)
        ends.append(rig.plant.positions.tolist())
    assert ends[0] == ends[1]

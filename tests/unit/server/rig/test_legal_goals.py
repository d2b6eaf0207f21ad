"""Our own generators and clipping break no limit, whatever legal goals they get. Only a collision may stop an arm."""

import functools
import os

import numpy as np
import pytest
from support.local_client import LocalClient
from support.rigs import errors

from franka_sim._util.errors import ReflexError
from franka_sim.apps.actions import TUNING, Actions
from franka_sim.robot.fci.enums import Error, RobotMode
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.drivers.owners import TELEOP
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene

SEEDS = range(*map(int, os.environ.get("FRANKA_TEST_SEEDS", "0:2").split(":")))
ARMS = {"fr3": (6, 10), "fr3v2_1": (9, 10), "panda": (4, 10)}
"""With the protocols of a client that reads meanwhile."""
STEP, STEPS = 50, 110  # ticks between goals, and their number


@pytest.fixture(scope="module")
def in_the_air(tmp_path_factory):
    @functools.cache
    def build(robot):
        path = tmp_path_factory.mktemp(robot) / "scene.toml"
        path.write_text(f'version = 1\nrig = "cell"\narms.arm = {{ robot = "{robot}", position = [0, 0, 2] }}')
        return SimulatedRig(load_scene(str(path)))

    return build


def controls_of(kind):
    def make(rig):
        controls = Controls(rig)
        names = [name for name in controls.names if name.endswith(kind) and "finger" not in name]
        low, high = np.transpose([controls.range_of(name) for name in names])
        return low, high, lambda goal: controls.set(dict(zip(names, goal.tolist(), strict=True))), controls.tick

    return make


def owner(name):
    def make(rig):
        def aim(goal):
            rig.owners.claim(name, ["arm"])
            rig.owners.aim("arm", goal.tolist())

        joints = rig.description.arms["arm"].joints[:7]
        return *(np.array([joint.limits[end] for joint in joints]) for end in ("lower", "upper")), aim, rig.tick

    return make


def actions_of(control):
    def make(rig):
        actions = Actions(rig, controls := Controls(rig, TUNING), control)
        return actions.low[:-1], actions.high[:-1], lambda goal: actions.apply(np.append(goal, 0.08)), controls.tick

    return make


CALLERS = {
    "Rig's positions": controls_of("position"),
    "Rig's velocities": controls_of("velocity"),
    "ROS": owner("ROS"),
    "teleoperation": owner(TELEOP),
    **{control: actions_of(control) for control in ("joint_position", "joint_delta", "ee_pose", "ee_delta")},
}


def goals(dice, low, high):
    """Half of the elements lie on a bound. A goal holds for one step, or until the arm may have arrived."""
    while True:
        share = np.where(dice.random(len(low)) < 0.5, dice.integers(2, size=len(low)), dice.random(len(low)))
        yield from [np.clip(low + share * (high - low), low, high)] * dice.choice([1, 10, 30, 70])


def drive(rig, caller, protocol, goals_within, steps=STEPS):
    """Returns the client that has read along."""
    low, high, aim, tick = CALLERS.get(caller, caller)(rig)
    reader = LocalClient(rig, "arm", protocol)
    for step, goal in zip(range(steps), goals_within(low, high), strict=False):
        if step == 20:
            reader = LocalClient(rig, "arm", protocol)
        aim(goal)
        try:
            for _ in range(STEP):
                tick()
        except ReflexError:
            break
        if reader.robot.mode is RobotMode.Reflex:
            break
    return reader


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("robot", ARMS)
def test_legal_goals_break_no_limit(in_the_air, robot, caller, seed):
    rig, dice = in_the_air(robot), np.random.default_rng([seed, len(robot), len(caller)])
    rig.reset(seed)
    start = rig.robots["arm"].state["q"].copy()
    arm = drive(rig, caller, dice.choice(ARMS[robot]), functools.partial(goals, dice))
    explanation = arm.robot.explanation
    touched = "contact: " in explanation and "contact: none" not in explanation
    assert errors(arm) <= {Error.self_collision_avoidance_violation.value} or touched, explanation
    assert np.abs(arm.state["q"] - start).max() > 0.1


@pytest.mark.parametrize("caller", ["Rig's positions", "Rig's velocities", "ROS", "teleoperation"])
@pytest.mark.parametrize("robot", ["fr3", "panda"])
@pytest.mark.parametrize("side", [0, 1])
def test_joints_arrive_close_to_their_ends(in_the_air, robot, caller, side):
    (rig := in_the_air(robot)).reset(0)
    joints, start = rig.description.arms["arm"].joints[:7], rig.robots["arm"].state["q"].copy()
    moving = np.array([1, 0, 0, side, 1, side, 1], bool)  # the others would fold the arm onto itself
    rest = 0 if "velocities" in caller else start
    arm = drive(rig, caller, 10, lambda *bounds: [np.where(moving, bounds[side], rest)] * 120, 120)
    assert not errors(arm), arm.robot.explanation
    ends = np.array([joint.limits[("lower", "upper")[side]] for joint in joints])
    assert np.abs(arm.state["q"] - ends)[moving].max() < 0.1


@pytest.mark.parametrize(("caller", "seed"), [("ROS", 12), ("teleoperation", 16), ("joint_position", 2)])
def test_goals_that_press_on_a_pandas_speed_limits(in_the_air, caller, seed):
    """The first two swing the stretched arm, and the third has joint 4 overshoot at its top speed."""
    test_legal_goals_break_no_limit(in_the_air, "panda", caller, seed)


@pytest.mark.parametrize("robot", ARMS)
def test_torque_actions_keep_to_the_rate_limit(in_the_air, robot):
    """Where torques take the arm is the policy's own doing."""
    (rig := in_the_air(robot)).reset(0)
    low, high, aim, tick = actions_of("torque")(rig)
    state, torques = rig.robots["arm"].state, []
    for step in range(300):
        aim((low, high)[(step + 2) // 4 % 2])
        tick()
        torques.append(state["tau_J_d"].copy())
    assert 0.98 < np.abs(np.diff(torques, axis=0)).max() < 1

"""franky's stock motions, on libfranka's callback API. It cannot share a process with pylibfranka."""

import importlib.util
import subprocess
import sys
import textwrap

import pytest
from support.process import Server

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("franky"), reason="franky-control is not installed"),
]


def franky(host, program):
    header = f"""
import numpy as np, time
from franky import *
robot = Robot("{host}", realtime_config=RealtimeConfig.Ignore)
robot.recover_from_errors()
home = robot.state.q
"""
    done = subprocess.run(
        [sys.executable, "-c", header + textwrap.dedent(program)], capture_output=True, text=True, timeout=90
    )
    assert done.returncode == 0, done.stderr


def test_poses_agree_with_the_client_s_model(every_arm):
    program = """
        robot.relative_dynamics_factor = 0.3
        for goal in (home + 0.3, home):
            robot.move(JointMotion(goal))
            state = robot.state
            assert np.abs(state.q - goal).max() < 1e-3
            assert np.abs(robot.model.pose(Frame.EndEffector, state).matrix - state.O_T_EE.matrix).max() < 1e-6
    """
    franky(every_arm, program)


@pytest.mark.parametrize("cutoff", [100, 1000])
def test_franky_plans_with_the_panda_s_limits_until_given_the_fr3_s(single, cutoff):
    program = f"""
        try:
            robot.move(JointMotion(home + 0.3), cutoff_frequency={cutoff})
            raise AssertionError("20 rad/s^2 passed")
        except ControlException as error:
            assert "discontinuity" in str(error)
        robot.recover_from_errors()
        robot.joint_acceleration_limit.set([10, 7.5, 10, 10, 10, 10, 10])
        robot.joint_jerk_limit.set([5000, 3750, 5000, 5000, 5000, 5000, 5000])
        for goal in (home + 0.3, home - 0.1, home):
            robot.move(JointMotion(goal), cutoff_frequency={cutoff})
    """
    franky(single.hosts["arm"], program)


@pytest.mark.parametrize(("joints", "cartesian"), [(0.05, 0.05), (0.5, 0.15)])
def test_stock_motions_raise_no_reflex(single, joints, cartesian):
    program = f"""
        robot.relative_dynamics_factor = {joints}
        robot.move(JointWaypointMotion([JointWaypoint(home + 0.2), JointWaypoint(home - 0.1), JointWaypoint(home)]))
        robot.move(JointVelocityMotion([0.1, 0, 0, 0.1, 0, 0, -0.1], duration=Duration(300)))
        robot.relative_dynamics_factor = {joints / 2}  # a new target in mid-motion costs jerk (docs/reflexes.md)
        robot.move(JointMotion(home + 0.3), asynchronous=True)
        time.sleep(0.05)
        robot.move(JointMotion(home))
        robot.relative_dynamics_factor = {cartesian}
        start = robot.state.O_T_EE
        step = Affine([0.03, 0.04, 0], [0, 0, np.sin(0.1), np.cos(0.1)])
        robot.move(CartesianMotion(step, ReferenceType.Relative))
        assert np.abs(robot.state.O_T_EE.matrix - (start * step).matrix).max() < 5e-4
        robot.move(CartesianMotion(RobotPose(start, ElbowState(0.2))))
        assert abs(robot.state.q[2] - 0.2) < 1e-3
        robot.move(CartesianVelocityMotion(Twist([0.02, 0, 0.02], [0, 0.05, 0]), duration=Duration(300)))
        robot.move(JointMotion(home))
        robot.set_guiding_mode([True] * 6, False)
    """
    franky(single.hosts["arm"], program)


def test_an_arm_pressed_into_the_floor_ends_in_cartesian_reflex():
    program = """
        robot.relative_dynamics_factor = 0.02
        try:
            robot.move(CartesianMotion(Affine([0, 0, 0.3]), ReferenceType.Relative))
        except ControlException as error:
            assert '["cartesian_reflex"]' in str(error), error
        state = robot.state
        assert state.cartesian_collision[2] == 1 and abs(state.O_T_EE.translation[2] - 0.0095) < 0.003
        robot.recover_from_errors()
        robot.move(CartesianMotion(Affine([0, 0, -0.05]), ReferenceType.Relative))
    """
    with Server("--rate", 3, "--initial-q", "0,0.45,0,-2.35,0,2.8,0.785") as server:
        franky(server.hosts["arm"], program)
        server.expect("external force along z")

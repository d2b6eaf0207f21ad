"""Force estimates, and the settings that shape the arm's answer to a force."""

import numpy as np
import pytest
from support.rigs import client, errors, idle, matrix, move_joints, run, set_thresholds, shifted, smooth, unit

from franka_sim._util.rigid import transform
from franka_sim.robot.fci.enums import Command, Controller, Generator, MoveStatus, RobotMode, Status
from franka_sim.world.physics.accelerometers import ACCELEROMETERS
from franka_sim.world.scene.config import DUO, MOBILE_DUO, SINGLE
from franka_sim.world.scene.dynamics import shipped_dynamics

pytestmark = pytest.mark.conformance

TOOL = "fr3_hand_tcp"
every_rig = pytest.mark.parametrize("preset", [SINGLE, DUO, MOBILE_DUO], ids=lambda preset: preset.name)


def hold(arm, seconds=1.0, controller=None, **push):
    """Holds still in a motion while a push on the tool builds up."""
    pose = arm.state["O_T_EE"].copy()

    def command(t):
        arm.rig.plant.push(
            TOOL, *(np.multiply(push.get(name, [0] * 3), smooth(t, 0.3)) for name in ("force", "torque"))
        )
        return pose

    return run(arm, Generator.CartesianPosition, command, seconds, controller, finish=False)


@every_rig
def test_free_motion_shows_no_force(preset):
    arm = client(preset)
    states = move_joints(arm, arm.state["q"] + 0.3, 1.5)
    rocking = 1.5 if arm.rig.plant.chassis else 1  # a base gives on its tyres, and the arm feels that
    assert np.abs(states["tau_ext_hat_filtered"]).max() < 0.1 * rocking
    assert np.abs(states["O_F_ext_hat_K"]).max() < 0.25 * rocking


@every_rig
def test_a_push_reads_with_the_robot_s_signs_and_frames(preset):
    arm = client(preset)
    EE_T_K = transform((0.02, 0, 0.1), (0.3, 0, 1))
    arm.call(Command.SetEEToK, EE_T_K=list(EE_T_K.T.ravel()))
    description, push = arm.rig.description.arms[arm.robot.role], np.array([12.0, 0, 16.0])
    mounting = arm.rig.plant.pose(description.link(0))
    arm.rig.plant.push(description.link(8), mounting[:3, :3] @ push)
    idle(arm.rig, 700)
    point = (np.linalg.inv(mounting) @ arm.rig.plant.pose(description.link(8)))[:3, 3]
    K = matrix(arm.state["O_T_EE"]) @ EE_T_K
    assert arm.state["O_F_ext_hat_K"] == pytest.approx([*-push, *np.cross(point, -push)], abs=0.05)
    in_K = [*K[:3, :3].T @ -push, *K[:3, :3].T @ np.cross(point - K[:3, 3], -push)]
    assert arm.state["K_F_ext_hat_K"] == pytest.approx(in_K, abs=0.05)
    assert arm.state["tau_ext_hat_filtered"][0] == pytest.approx(np.cross(point, -push)[2], abs=0.02)


def test_wrenches_are_zero_at_a_singularity():
    arm = client(initial_q={"arm": [0, 1.28, 0, -0.5415, 0, 2.74, 0]})
    arm.rig.plant.push(TOOL, [0, 5, 0])
    idle(arm.rig, 300)
    assert not arm.state["O_F_ext_hat_K"].any()
    assert arm.state["tau_ext_hat_filtered"][0] < -3


@pytest.mark.parametrize("stiffness", [100, 1000, 7000])
def test_a_push_deflects_each_joint_by_torque_less_friction_over_stiffness(stiffness):
    arm = client()
    start = arm.state["q"].copy()
    assert arm.call(Command.SetJointImpedance, K_theta=[stiffness] * 7) == Status.Success
    hold(arm, 2, force=[8, 8, 8], torque=[0, 0, 1])
    assert not errors(arm)
    dynamics, pushing = shipped_dynamics("fr3"), -arm.state["tau_ext_hat_filtered"]
    unsprung = np.abs((arm.state["q"] - start) * stiffness - pushing)
    assert all(unsprung < np.add(dynamics.motor_friction, dynamics.link_friction) + 0.01)
    assert np.abs(pushing).max() > 4 * unsprung.max() > 0.1
    assert np.abs(arm.state["dq"]).max() < 1e-3


@pytest.mark.parametrize("K_x", [[200, 1000, 3000, 300, 300, 300], [3000, 400, 150, 20, 50, 10]])
def test_a_push_deflects_the_tool_by_force_over_stiffness_along_the_k_axes(K_x):
    arm = client()
    EE_T_K = transform(rpy=(0, 0, 0.7))
    arm.call(Command.SetEEToK, EE_T_K=list(EE_T_K.T.ravel()))
    arm.call(Command.SetCartesianImpedance, K_x=K_x)
    K = matrix(arm.state["O_T_EE"]) @ EE_T_K
    hold(arm, 3, Controller.CartesianImpedance, force=K[:3, :3] @ [10, -8, 6], torque=K[:3, :3] @ [0, 0, 0.3])
    moved = np.linalg.inv(K) @ matrix(arm.state["O_T_EE"]) @ EE_T_K
    assert moved[:3, 3] == pytest.approx(np.divide([10, -8, 6], K_x[:3]), rel=0.1, abs=0.0005)
    assert moved[1, 0] == pytest.approx(0.3 / K_x[5], rel=0.05)


@pytest.mark.parametrize("declared", [False, True])
def test_an_undeclared_payload_weighs_and_sags_until_set_load(declared):
    arm = client()
    arm.rig.plant.push(TOOL, [0, 0, -9.81])
    if declared:
        arm.call(Command.SetLoad, m_load=1, F_x_Cload=[0, 0, 0.1034], I_load=[1e-4, 0, 0, 0, 1e-4, 0, 0, 0, 1e-4])
    idle(arm.rig, 500)
    assert arm.state["O_F_ext_hat_K"][:3] == pytest.approx([0, 0, 0 if declared else 9.81], abs=0.05)
    q, height = arm.state["q"].copy(), arm.state["O_T_EE"][14]
    run(arm, Generator.NoGenerator, lambda t: 60 * (q - arm.state["q"]) - 4 * arm.state["dq"], 1.5)
    sag = height - arm.state["O_T_EE"][14]
    assert abs(sag) < 0.001 if declared else sag > 0.02


@pytest.mark.parametrize(
    ("thresholds", "bits"),
    [({"upper": 30}, set()), ({"upper": 30, "force": 15}, {7}), ({"upper": 7, "force": 30}, {6})],
)
def test_flags_and_reflexes_follow_the_thresholds(thresholds, bits):
    arm = client()
    set_thresholds(arm, 5, **thresholds)
    hold(arm, force=[0, 0, 20])
    state = arm.state
    assert errors(arm) == bits
    assert list(state["cartesian_contact"]) == [0, 0, 1, 0, abs(state["O_F_ext_hat_K"][4]) > 5, 0]
    assert state["joint_contact"][3] == 1
    arm.rig.plant.push(TOOL, [0, 0, 0])
    arm.call(Command.StopMove)
    idle(arm.rig, 300)
    assert not state["cartesian_contact"].any() and not state["joint_contact"].any()
    assert (state["joint_collision"][3], state["cartesian_collision"][2]) == (6 in bits, 7 in bits)
    arm.call(Command.AutomaticErrorRecovery)
    assert not state["cartesian_collision"].any() and not state["joint_collision"].any()


def test_the_acceleration_thresholds_apply_while_accelerating():
    arm = client()
    set_thresholds(arm, 5, 50, accelerating=10)
    arm.rig.plant.push(TOOL, [0, 0, 15])
    states = run(arm, Generator.JointVelocity, lambda t: unit(0) * max(t - 0.5, 0), 1)
    assert errors(arm) == {7}
    assert len(states) == pytest.approx(502, abs=2)


@pytest.mark.parametrize(
    ("command", "fields"),
    [
        (Command.SetJointImpedance, {"K_theta": [14251] * 7}),
        (Command.SetJointImpedance, {"K_theta": [np.nan] * 7}),
        (Command.SetCartesianImpedance, {"K_x": [9, 10, 10, 1, 1, 1]}),
        (Command.SetCartesianImpedance, {"K_x": [3000] * 6}),
        (Command.SetEEToK, {"EE_T_K": [0] * 16}),
        (Command.SetNEToEE, {"NE_T_EE": list(transform((0, 0, 0.1)).ravel())}),
        (Command.SetLoad, {"m_load": 0.5, "F_x_Cload": [0, 0, 0.1], "I_load": [0] * 9}),
        (Command.SetLoad, {"m_load": -1, "F_x_Cload": [0] * 3, "I_load": [0] * 9}),
        (Command.SetLoad, {"m_load": 1, "F_x_Cload": [0] * 3, "I_load": [-1, 0, 0, 0, 1, 0, 0, 0, 1]}),
    ],
)
def test_refused_settings_change_nothing(command, fields):
    arm = client()
    before = bytes(arm.state.data)
    assert arm.call(command, **fields) == Status.InvalidArgumentRejected
    assert bytes(arm.state.data) == before


def test_the_end_effector_frame_moves_the_point_that_cartesian_motions_turn_about():
    arm = client()
    arm.call(Command.SetNEToEE, NE_T_EE=list(shifted(np.eye(4).ravel(), [0, 0, 0.2])))
    tip = lambda: (arm.rig.plant.pose(TOOL) @ [0, 0, 0.2, 1])[:3]  # noqa: E731
    before = tip()
    run(arm, Generator.CartesianVelocity, lambda t: unit(3, 6) * 0.4 * np.sin(np.pi * t) ** 2, 1)
    assert tip() == pytest.approx(before, abs=1e-4)
    assert abs(arm.rig.plant.pose(TOOL)[1, 3]) == pytest.approx(0.2 * np.sin(0.2), abs=1e-3)


def test_guiding_frees_only_the_chosen_axes():
    arm = client()
    arm.call(Command.SetGuidingMode, guiding_mode=[True] + [False] * 5, nullspace=False)
    start = arm.state["O_T_EE"].copy()
    arm.robot.guide(True)
    assert arm.start(Generator.JointPosition) is MoveStatus.CommandNotPossibleRejected
    arm.rig.plant.push(TOOL, [3, 3, 3])
    idle(arm.rig, 1000)
    assert arm.state["robot_mode"] == RobotMode.Guiding
    arm.rig.plant.push(TOOL, [0, 0, 0])
    arm.robot.guide(False)
    idle(arm.rig, 500)
    x, y, z = (arm.state["O_T_EE"] - start)[12:15]
    assert x > 0.04 and abs(y) < 0.003 and abs(z) < 0.003
    assert arm.state["robot_mode"] == RobotMode.Idle


def test_accelerometers_equal_the_second_derivative_of_their_true_path():
    base = client(MOBILE_DUO, "base")
    rig, arm = base.rig, base.rig.robots["left"]
    mover = type(base)(rig, "left")
    mover.start(Generator.JointVelocity)
    base.start(Generator.CartesianVelocity)
    poses, readings = [], []
    for tick in range(300):
        mover.write(dq_c=np.full(7, 0.002 * tick))
        base.step(O_dP_EE_c=unit(0, 6) * 0.0005 * tick)
        poses.append([rig.plant.pose(f"left_fr3v2_link{link}") @ origin for link, origin in ACCELEROMETERS])
        readings.append(np.r_[arm.state["accelerometer_top"], arm.state["accelerometer_bottom"]].reshape(12, 3))
    last = np.array(poses[-3:])
    felt = np.diff(last[:, :, :3, 3], 2, axis=0)[0] / 1e-6 + [0, 0, 9.81]
    assert readings[-1] == pytest.approx(np.einsum("sji,sj->si", last[1, :, :3, :3], felt), abs=0.03)
    assert np.abs(felt - [0, 0, 9.81]).max() > 1

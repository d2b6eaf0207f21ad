"""The kinds of arm, and the limits that each protocol version implies."""

import numpy as np
import pytest
from support.process import DATA, needs_data
from support.rigs import client, errors, move_joints, run, shifted, unit

from franka_sim._util.errors import SetupError
from franka_sim.robot.description.urdf import Urdf
from franka_sim.robot.fci.enums import Command, Controller, Generator, MoveStatus, Status
from franka_sim.world.scene.config import DUO, ROBOTS

FILTERS = [
    f"{name}_filter_frequency"
    for name in ("joint_position", "joint_velocity", "cartesian_position", "cartesian_velocity", "controller")
]


@pytest.mark.parametrize("robot", ROBOTS)
def test_each_robot_tracks_and_feels_no_force(robot):
    arm = client(DUO, robot=robot)
    states = move_joints(arm, arm.state["q"] + 0.3, 1)
    assert np.abs(states["q"] - states["q_d"]).max() < 0.003
    assert np.abs(states["tau_ext_hat_filtered"]).max() < 0.2
    assert Urdf(arm.robot.urdfs[10]).name == robot


@needs_data("urdf/description-2.8.0")
@pytest.mark.parametrize(("robot", "name"), list(zip(ROBOTS, ["fr3", "fr3v2", "fr3v2_1", "fer"], strict=True)))
def test_each_served_urdf_has_upstream_s_figures(robot, name):
    ours, theirs = (
        Urdf(client(robot=robot).robot.urdfs[10]),
        Urdf((DATA / f"urdf/description-2.8.0/{name}.urdf").read_text()),
    )
    for n in range(1, 8):
        a, b = ours.links[f"link{n}"].inertial, theirs.links[f"{name}_link{n}"].inertial
        if robot != "panda":  # whose description is too light, so it has the inertials that Gaz et al. identified
            inertials = [[each.mass, *each.com, *each.inertia.ravel()] for each in (a, b)]
            assert inertials[0] == pytest.approx(inertials[1], abs=2e-6)
        for limit in ("lower", "upper", "velocity", "effort"):
            assert ours.joints[f"joint{n}"].limits[limit] == pytest.approx(
                theirs.joints[f"{name}_joint{n}"].limits[limit], abs=1e-4
            )


@pytest.mark.parametrize(
    ("robot", "protocol", "bits", "at"),
    [
        ("fr3", 10, {3, 13}, 2.9007 - 1.6599**2 / 12),
        ("fr3", 9, {3, 13}, 2.7501 - 1.3**2 / 12),
        ("fr3", 6, {3, 13}, 2.7501 - 1.3**2 / 12),
        ("panda", 5, {12}, 2.8973),
        ("panda", 10, {0}, 2.8973),
    ],
)
def test_where_a_joint_at_1_rad_s_is_stopped(robot, protocol, bits, at):
    arm = client(robot=robot, protocol=protocol, initial_q={"arm": [2, -0.78, 0, -2.36, 0, 1.57, 0]})
    states = run(arm, Generator.JointVelocity, lambda t: unit(0) * min(4 * t, 1), 3)
    assert (errors(arm), states["q"][-1, 0]) == (bits, pytest.approx(at, abs=0.01))


def test_older_clients_are_served_the_limits_that_they_are_held_to():
    limits = Urdf(client().robot.urdfs[9]).joints["joint1"].limits
    assert (limits["upper"], limits["velocity_offset"]) == (2.7437, 0.3)


@pytest.mark.parametrize(("robot", "protocol", "bits"), [("fr3", 10, {14}), ("fr3", 5, set()), ("panda", 10, set())])
def test_the_panda_s_system_allows_its_wrist_more_acceleration(robot, protocol, bits):
    arm = client(robot=robot, protocol=protocol)
    run(arm, Generator.JointVelocity, lambda t: unit(6) * 1000 * t * t, 0.009, finish=False)
    assert errors(arm) == bits


@pytest.mark.parametrize(
    ("acceleration", "jerk", "bits"), [(1.5, 200, set()), (2.5, 500, {29}), (12.9, 6400, {29, 30})]
)
def test_ramps_reported_from_a_real_panda(acceleration, jerk, bits):
    arm = client(robot="panda", protocol=5)
    path = np.cumsum(np.cumsum(np.minimum(np.arange(60) * jerk / 1000, acceleration))) / 1e6
    start = arm.state["O_T_EE"].copy()
    run(arm, Generator.CartesianPosition, lambda t: shifted(start, [path[round(t * 1000)], 0, 0]), 0.059, finish=False)
    assert errors(arm) == bits


def test_older_torque_control_is_a_standing_generator_and_no_path_deviation():
    arm, tight = client(protocol=9), {"translation": 0.001, "rotation": 0.001, "elbow": 0.001}
    arm.start(
        Generator.JointVelocity,
        Controller.ExternalController,
        maximum_path_deviation=tight,
        maximum_goal_pose_deviation=tight,
    )
    for tick in range(501):
        arm.step(tau_J_d=unit(0) * min(tick * 0.1, 2), motion_generation_finished=tick == 500)
    arm.call(Command.StopMove)
    assert (arm.move_responses[-1], arm.state["q"][0] > 0.1) == (MoveStatus.Success, True)


def test_there_is_no_generator_none_before_protocol_7():
    assert (
        client(protocol=6).start(Generator.NoGenerator, Controller.ExternalController)
        is MoveStatus.InvalidArgumentRejected
    )


@pytest.mark.parametrize(
    ("generator", "echo", "index"),
    [
        (Generator.JointPosition, "q_d", 0),
        (Generator.JointVelocity, "dq_d", 0),
        (Generator.CartesianPosition, "O_T_EE_c", 12),
        (Generator.CartesianVelocity, "O_dP_EE_c", 0),
    ],
)
def test_set_filters_acts(generator, echo, index):
    arm = client(robot="panda", protocol=5)
    assert arm.call(Command.SetFilters, **dict.fromkeys(FILTERS, 0.5)) == Status.InvalidArgumentRejected
    assert arm.call(Command.SetFilters, **dict.fromkeys(FILTERS, 100)) == Status.Success
    start = arm.state[echo].copy()
    run(arm, generator, lambda t: start + unit(index, len(start)) * 1e-6 * (t > 0), 0.001, finish=False)
    assert (arm.state[echo] - start)[index] == pytest.approx(0.38587e-6, rel=1e-4)


def test_urdf_overrides_what_is_served_but_not_the_physics(tmp_path):
    path, usual = tmp_path / "served.urdf", client()
    path.write_text(client(robot="panda").robot.urdfs[10])
    arm = client(robot_model_urdf=path)
    assert arm.robot.urdfs[9] == arm.robot.urdfs[10] == path.read_text()
    assert np.array_equal(arm.state["tau_J"], usual.state["tau_J"])
    path.write_text("<robot>")
    with pytest.raises(SetupError, match=r"--urdf .* not well-formed"):
        client(robot_model_urdf=path)

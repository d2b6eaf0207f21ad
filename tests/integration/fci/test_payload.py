"""Forces through pylibfranka. A grasped cube is the known push: it weighs 20 N."""

import numpy as np
import pytest
from support.process import Server
from support.rigs import cube, scene_with, shifted, smooth

from franka_sim.world.scene.config import SINGLE

KG = 20 / 9.81


@pytest.mark.conformance
def test_a_grasped_cube_weighs_deflects_and_sags_until_it_is_declared(tmp_path, connect, franka):
    def run(control, command, seconds):
        for tick in range(round(seconds * 1000) + 1):
            state, _ = control.readOnce()
            output = command(tick / 1000, state)
            output.motion_finished = tick == round(seconds * 1000)
            control.writeOnce(output)
        return state

    def move(offset, seconds, mode=franka.ControllerMode.JointImpedance):
        control = robot.start_cartesian_pose_control(mode)
        start = control.readOnce()[0].O_T_EE_c
        return run(
            control,
            lambda t, _: franka.CartesianPose(shifted(start, smooth(t, seconds) * np.array(offset))),
            seconds + 1,
        )

    def sag():
        control = robot.start_torque_control()
        start = control.readOnce()[0]
        spring = lambda _, state: franka.Torques(150 * np.subtract(start.q, state.q) - np.multiply(8, state.dq))  # noqa: E731
        return start.O_T_EE[14] - run(control, spring, 1.5).O_T_EE[14]

    with Server(
        "--scene-urdf",
        scene_with(tmp_path, SINGLE, cube("fr3_link0", "0.307 0 0.02", KG)),
        "--rate",
        3,
        "--sensors",
        "ideal",
    ) as server:
        robot, gripper = connect(server.hosts["arm"]), franka.Gripper(server.hosts["arm"])
        robot.set_collision_behavior([10] * 7, [40] * 7, [10] * 6, [40] * 6)
        move([0, 0, 0.021 - robot.read_once().O_T_EE[14]], 2)
        assert gripper.grasp(0.04, 0.1, 70)
        state = move([0.1, 0, 0.3], 1.2)
        assert gripper.read_once().is_grasped
        assert state.O_F_ext_hat_K[:3] == pytest.approx([0, 0, 20], abs=0.1)
        assert (state.K_F_ext_hat_K[2], state.cartesian_contact[2]) == (pytest.approx(-20, abs=0.1), 1)

        robot.set_cartesian_impedance([3000, 3000, 1000, 300, 300, 300])
        state = move([0, 0, 0], 0.5, franka.ControllerMode.CartesianImpedance)
        assert state.O_T_EE_d[14] - state.O_T_EE[14] == pytest.approx(20 / 1000, rel=0.03)
        assert sag() > 0.02

        robot.set_load(KG, [0, 0, 0.1044], [1e-4, 0, 0, 0, 1e-4, 0, 0, 0, 1e-4])
        assert move([0, 0, 0], 0.5).O_F_ext_hat_K == pytest.approx([0] * 6, abs=0.1)
        assert abs(sag()) < 0.001

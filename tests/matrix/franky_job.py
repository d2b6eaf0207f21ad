"""franky 1.0 (protocol 9, with the model library) and 2.0: Desk, motions, model, gripper and recovery."""

import franky
import numpy as np
from common import ARM, DESK, assert_fci_is_off, raises

old = not hasattr(franky, "Desk")
for session in [franky.RobotWebSession] if old else [franky.Desk, franky.DeskWebSession]:
    assert_fci_is_off()
    with raises("401"), session(DESK[0], "admin", "wrong"):
        pass
    desk = session(*DESK)
    with desk:
        desk.take_control()
        desk.enable_fci()
        robot = franky.Robot(ARM, realtime_config=franky.RealtimeConfig.Ignore)
        robot.relative_dynamics_factor = 0.1
        home = robot.state.q
        with raises("brakes"):
            robot.move(franky.JointMotion(home + 0.2))
        desk.execute_self_test()
        if not old:
            assert desk.poll_buttons() == []
            desk.send_api_request("/sim/desk", content={"buttons": {"check": True}})
            assert desk.poll_buttons(timeout=10) == [franky.PilotButtonEvent(franky.PilotButton.CHECK, True)]
        if not old and session is franky.Desk:
            desk.send_api_request("/sim/desk", content={"safety_error": True})
            with raises("424"):
                desk.unlock_brakes()
            desk.recover()
        desk.unlock_brakes()
        robot.move(franky.JointMotion(home + 0.2))
        assert np.allclose(robot.state.q, home + 0.2, atol=1e-3)

        start = robot.state.O_T_EE
        robot.move(franky.CartesianMotion(franky.Affine([0.05, 0, 0]), franky.ReferenceType.Relative))
        state = robot.state
        assert abs(np.linalg.norm(state.O_T_EE.translation - start.translation) - 0.05) < 1e-3
        assert np.allclose(robot.model.pose(franky.Frame.EndEffector, state).matrix, state.O_T_EE.matrix, atol=1e-6)
        robot.move(franky.JointVelocityMotion([0.1] * 7, duration=franky.Duration(300)))

        with raises("reflex"):
            robot.relative_dynamics_factor = 1.0
            robot.move(franky.CartesianMotion(franky.Affine([0.2, 0, 0]), franky.ReferenceType.Relative))
        assert robot.recover_from_errors()
        robot.relative_dynamics_factor = 0.1
        robot.move(franky.JointMotion(home))

        gripper = franky.Gripper(ARM)
        assert gripper.move(0.02, 0.1) and abs(gripper.width - 0.02) < 1e-3
        assert gripper.open(0.1)
        del robot, gripper
        desk.lock_brakes()

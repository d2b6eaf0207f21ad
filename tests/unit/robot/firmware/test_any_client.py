"""Whatever a client does, in whatever order: every request is answered, and the state stays finite."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.rigs import client, idle

from franka_sim.robot.fci.enums import Command, MoveStatus, RobotMode
from franka_sim.robot.fci.packing import Packer
from franka_sim.robot.fci.records import record_dtype
from franka_sim.robot.fci.robot import robot_state
from franka_sim.robot.fci.versions import LATEST
from franka_sim.world.scene.config import MOBILE_DUO

pytestmark = pytest.mark.slow


def act(robot, random, answers):
    state, size = robot.state, 10.0 ** random.choice([-7, -3, 0, 8])
    choice = random.choice(["move", "write", "write", "write", "wait", "stop", "recover", "set", "leave"])
    if choice == "move":
        wide = {"translation": 10, "rotation": 4, "elbow": 7}
        modes = {"controller_mode": int(random.integers(3)), "motion_generator_mode": int(random.integers(5))}
        limits = {"maximum_path_deviation": wide, "maximum_goal_pose_deviation": wide, "maximum_velocity": [1] * 7}
        answers.append(robot.send(Command.Move, use_async_motion_generator=random.random() < 0.2, **modes, **limits))
    elif choice == "write":
        echoes = {
            "q_c": "q_d",
            "dq_c": "dq_d",
            "tau_J_d": "tau_J_d",
            **{name: name for name in ("O_T_EE_c", "O_dP_EE_c", "elbow_c")},
        }
        for _ in range(random.choice([1, 5, 150])):
            fields = {name: state[echo] + size * random.normal(size=len(state[echo])) for name, echo in echoes.items()}
            robot.step(valid_elbow=random.random() < 0.5, motion_generation_finished=random.random() < 0.01, **fields)
    elif choice == "set":
        answers.append(robot.send(Command.SetJointImpedance, K_theta=list(random.choice([0, 14250], 7))))
    elif choice == "leave":
        robot.robot.disconnect()
        answers.clear()
    elif choice != "wait":
        answers.append(robot.send(Command.StopMove if choice == "stop" else Command.AutomaticErrorRecovery))
    idle(robot.rig, random.choice([0, 0, 1, 2, 30]))


@pytest.mark.parametrize("enforce", [True, False])
@pytest.mark.parametrize("role", ["left", "base"])
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_no_sequence_hangs_a_client_or_breaks_the_physics(role, enforce, seed):
    robot = client(MOBILE_DUO, role, enforce_motion_limits=enforce, enforce_comm_constraints=None if enforce else False)
    wire = record_dtype(robot_state(LATEST))
    random, answers, packer = np.random.default_rng(seed), [], Packer(robot.state.array, wire)
    for _ in range(80):
        act(robot, random, answers)
        sent = np.frombuffer(packer.pack(), wire)
        assert all(np.isfinite(sent[name]).all() for name in wire.names)
    answers.append(robot.send(Command.StopMove))
    idle(robot.rig, 1600)
    assert robot.call(Command.AutomaticErrorRecovery) == 0
    assert robot.robot.mode is RobotMode.Idle
    for responses in answers:
        assert len(responses) == 1 or (len(responses), responses[0]) == (2, MoveStatus.MotionStarted)
        assert responses[-1] is not MoveStatus.MotionStarted

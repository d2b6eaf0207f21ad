"""Works out the joints' target q_d for a log that has only velocities or Cartesian commands, as the firmware does.

    q_d(t) = q_d(t - DT) + dq_d(t) DT        joint velocities
    q_d(t) = IK(O_T_EE_c(t), q_d(t - DT))    poses, and twists once they are summed to poses

Such a log does not say where q_d began, so the target is moved to the logged q's mean.
"""

from dataclasses import replace

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim._util.jit import compile_kernels, kernel
from franka_sim._util.rigid import Inertial
from franka_sim.apps.calibration.logs import Log
from franka_sim.apps.calibration.replay import at_each_tick
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.generators import follow_cartesian
from franka_sim.robot.firmware.arm.model import forward, inverse_kinematics, store_end_effector
from franka_sim.robot.firmware.arm.nominal import ArmModel
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.arm.settings import matrix
from franka_sim.robot.firmware.records import RobotCommand, RobotState

_COMMANDS = ("dq_d", "O_T_EE_c", "O_dP_EE_c", "dq_desired", "O_T_EE_desired", "O_dP_EE_desired")
_MOST_STRAY = 0.01  # rad between q and a target from Cartesian commands, beyond which the robot's own was another


@kernel
def _start(arm: ArmData, state: RobotState) -> None:
    forward(arm, state.q_d, arm.desired)
    store_end_effector(state.O_T_EE_c, arm.desired)


@kernel
def _follow(arm: ArmData, state: RobotState, command: RobotCommand, is_pose: bool, given: Array, out: Array) -> None:
    """Fills `out`, of shape (ticks, 7) but flat, with the q_d of each of the given poses or twists."""
    for k in range(len(out) // 7):
        if is_pose:
            for i in range(16):
                command.O_T_EE_c[i] = given[16 * k + i]
        else:
            for i in range(6):
                command.O_dP_EE_c[i] = given[6 * k + i]
        follow_cartesian(arm, state, command, is_pose)
        inverse_kinematics(arm, state)
        for i in range(7):
            out[7 * k + i] = state.q_d[i] = arm.q_ik[i]


def with_target(log: Log, model: ArmModel, is_soft: bool) -> Log:
    """The log with `q_d`, or `q_desired` for a command before libfranka's filter. A soft arm may stray far from it."""
    signals = log.signals
    name = next((each for each in _COMMANDS if each in signals and np.ptp(signals[each], axis=0).any()), None)
    if not name or any(signals[each].any() for each in ("tau_J_d", "tau_cmd") if each in signals):
        return log
    given, q = at_each_tick(log, signals[name]), signals["q"]
    if name.startswith("dq"):
        paths = [np.cumsum(given, axis=0) * DT]
    else:  # a pose shows its own frame, while a twist is the hand's or the flange's
        frames = [np.eye(4)] if name.startswith("O_T") else [model.F_T_NE, np.eye(4)]
        paths = [_joint_path(model, frame, q[0], given) for frame in frames]
    errors = [each[log.ticks] - q for each in paths]
    error = min((each - each.mean(axis=0) for each in errors), key=lambda each: np.abs(each).max())
    if not name.startswith("dq") and not (stray := np.abs(error).max()) <= _MOST_STRAY * (10 if is_soft else 1):
        raise SetupError(
            f"{log.path}: q strays {stray:.3f} rad from the joint path that we find for its {name}, so the robot moved "
            "its elbow in another way, or had another end-effector frame; log the state's q_d too"
        )
    target = "q_desired" if name.endswith("_desired") else "q_d"
    return replace(log, signals={**signals, target: q + error}, is_relative=True)


def _joint_path(model: ArmModel, F_T_EE: Array, start: Array, given: Array) -> Array:
    compile_kernels()
    settings = model.power_on(arm := ArmData(ik_reach=1.0), state := RobotState(q_d=start))
    arm.velocity[:] = [joint["velocity"] for joint in model.limits]
    settings.set_end_effector(Inertial(), F_T_EE)
    _start(arm, state)
    if is_pose := given.shape[1] == 16:
        poses = given.reshape(-1, 4, 4).swapaxes(1, 2)
        given = (poses @ np.linalg.pinv(poses[0]) @ matrix(state.O_T_EE_c)).swapaxes(1, 2)  # those of the flange
    _follow(arm, state, RobotCommand(), is_pose, given.flatten(), out := np.empty(7 * len(given)))
    return out.reshape(-1, 7)

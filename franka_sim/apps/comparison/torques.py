"""An arm's nominal model and its inverse dynamics, for Python to call."""

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import compile_kernels, kernel
from franka_sim._util.rigid import Inertial
from franka_sim.robot.firmware.arm.model import forward, inverse_dynamics
from franka_sim.robot.firmware.arm.nominal import ArmModel
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.arm.settings import matrix
from franka_sim.robot.firmware.records import RobotState


@kernel
def _work_out(arm: ArmData, state: RobotState, q: Array, dq: Array, ddq: Array) -> None:
    forward(arm, q, arm.measured)
    inverse_dynamics(arm, state, arm.measured, dq, ddq, arm.torque)


def torques(arm: ArmData, state: RobotState, q: Array, dq: Array, ddq: Array) -> Array:
    """M ddq + C dq + g in Nm. It leaves the kinematics at q in `arm.measured`."""
    compile_kernels()
    _work_out(arm, state, q.astype(float), dq.astype(float), ddq.astype(float))
    return arm.torque.copy()


def body(state: np.void | RobotState, part: str) -> Inertial:
    """The end effector, "ee", or the "load" that a state is configured for."""
    inertia = np.array(state[f"I_{part}"]).reshape(3, 3)
    return Inertial(float(state[f"m_{part}"]), np.array(state[f"F_x_C{part}"]), inertia)


class Nominal:
    """A controller's own model of its arm, with no robot around it."""

    def __init__(self, model: ArmModel) -> None:
        self.data, self.state = ArmData(), RobotState()
        self.settings = model.power_on(self.data, self.state)

    def configure(self, shown: np.void) -> None:
        """Takes the frames, the load and the gravity from a state, if it has those."""
        if shown["F_T_NE"].any() and (shown["m_ee"], shown["m_load"]) != (self.state.m_ee, self.state.m_load):
            for name in ("NE_T_EE", "m_load", "F_x_Cload", "I_load"):
                self.state[name] = shown[name]
            self.settings.set_end_effector(body(shown, "ee"), matrix(shown["F_T_NE"]))
        if shown["O_ddP_O"].any():
            self.state.O_ddP_O = shown["O_ddP_O"]

    def torques(self, q: Array, dq: Array, ddq: Array) -> Array:
        return torques(self.data, self.state, q, dq, ddq)

    def tool_axes(self) -> tuple[Array, Array]:
        """At the q of the last `torques`: the Jacobian along the tool's axes, and the projector onto its nullspace."""
        jacobian = self.data.measured.J.T
        turned = np.kron(np.eye(2), matrix(self.data.measured.frames[7])[:3, :3].T) @ jacobian
        return turned, np.eye(7) - np.linalg.pinv(jacobian) @ jacobian

"""The nominal model's inverse dynamics, for Python to call."""

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import compile_kernels, kernel
from franka_sim.robot.firmware.arm.model import forward, inverse_dynamics
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.records import RobotState


@kernel
def _work_out(arm: ArmData, state: RobotState, q: Array, dq: Array, ddq: Array) -> None:
    forward(arm, q, arm.measured)
    inverse_dynamics(arm, state, arm.measured, dq, ddq, arm.torque)


compile_kernels()


def torques(arm: ArmData, state: RobotState, q: Array, dq: Array, ddq: Array) -> Array:
    """M ddq + C dq + g in Nm. It leaves the kinematics at q in `arm.measured`."""
    _work_out(arm, state, q.astype(float), dq.astype(float), ddq.astype(float))
    return arm.torque.copy()

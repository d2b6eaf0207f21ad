"""libfranka's RobotState and RobotCommand as the firmware keeps them. Units are SI, and matrices are column-major."""

from typing import Annotated

import numpy as np

from franka_sim._util.compiled.structs import (
    Array,
    Byte,
    Bytes,
    Reals2,
    Reals3,
    Reals6,
    Reals7,
    Reals16,
    Struct,
    struct,
)
from franka_sim.robot.fci.enums import Error


@struct
class RobotState(Struct):
    """The fields of every protocol version, in double precision. libfranka's robot_state.h documents each."""

    message_id: Annotated[int, np.uint64]
    O_T_EE: Reals16
    O_T_EE_d: Reals16
    F_T_EE: Reals16
    EE_T_K: Reals16
    F_T_NE: Reals16
    NE_T_EE: Reals16
    m_ee: float
    I_ee: Annotated[Array, 9]
    F_x_Cee: Reals3
    m_load: float
    I_load: Annotated[Array, 9]
    F_x_Cload: Reals3
    elbow: Reals2
    elbow_d: Reals2
    tau_J: Reals7
    tau_J_d: Reals7
    dtau_J: Reals7
    q: Reals7
    q_d: Reals7
    dq: Reals7
    dq_d: Reals7
    ddq_d: Reals7
    joint_contact: Reals7
    cartesian_contact: Reals6
    joint_collision: Reals7
    cartesian_collision: Reals6
    tau_ext_hat_filtered: Reals7
    O_F_ext_hat_K: Reals6
    K_F_ext_hat_K: Reals6
    O_dP_EE_d: Reals6
    O_ddP_O: Reals3
    elbow_c: Reals2
    delbow_c: Reals2
    ddelbow_c: Reals2
    O_T_EE_c: Reals16
    O_dP_EE_c: Reals6
    O_ddP_EE_c: Reals6
    theta: Reals7
    dtheta: Reals7
    accelerometer_top: Annotated[Array, 18]
    accelerometer_bottom: Annotated[Array, 18]
    motion_generator_mode: Byte
    controller_mode: Byte
    errors: Annotated[Bytes, len(Error)]
    reflex_reason: Annotated[Bytes, len(Error)]
    robot_mode: Byte
    control_command_success_rate: float


@struct
class RobotCommand(Struct):
    """A command's datagram in the latest protocol. An older version's is the start of this one."""

    _pack_ = 1
    message_id: Annotated[int, np.uint64]
    q_c: Reals7
    dq_c: Reals7
    O_T_EE_c: Reals16
    O_dP_EE_c: Reals6
    elbow_c: Reals2
    valid_elbow: Byte
    motion_generation_finished: Byte
    tau_J_d: Reals7
    torque_command_finished: Byte

"""Layouts of robot protocol 10: little-endian, packed, matrices column-major."""

from construct import Construct, Flag, Float32l, Float64l, Int8ul, Int16ul, Int32ul, Int64ul, Struct

from franka_sim.wire.enums import Command, Error
from franka_sim.wire.framing import Protocol
from franka_sim.wire.records import record_dtype

VERSION = 10
PORT = 1337
DT = 0.001
"""Seconds of robot time from one `message_id` to the next."""

CONNECT_REQUEST = Struct("version" / Int16ul, "udp_port" / Int16ul)
_DEVIATION = Struct("translation" / Float64l, "rotation" / Float64l, "elbow" / Float64l)
_THRESHOLDS = [
    f"{bound}_{kind}_thresholds_{phase}" / Float64l[count]
    for kind, count in (("torque", 7), ("force", 6))
    for phase in ("acceleration", "nominal")
    for bound in ("lower", "upper")
]

ROBOT = Protocol(
    version=VERSION,
    header=Struct("command" / Int32ul, "command_id" / Int32ul, "size" / Int32ul),
    status=Int8ul,
    requests={
        Command.Connect: CONNECT_REQUEST,
        Command.Move: Struct(
            "controller_mode" / Int32ul,
            "motion_generator_mode" / Int32ul,
            "maximum_path_deviation" / _DEVIATION,
            "maximum_goal_pose_deviation" / _DEVIATION,
            "use_async_motion_generator" / Flag,
            "maximum_velocity" / Float64l[7],
        ),
        Command.StopMove: Struct(),
        Command.SetCollisionBehavior: Struct(*_THRESHOLDS),
        Command.SetJointImpedance: Struct("K_theta" / Float64l[7]),
        Command.SetCartesianImpedance: Struct("K_x" / Float64l[6]),
        Command.SetGuidingMode: Struct("guiding_mode" / Flag[6], "nullspace" / Flag),
        Command.SetEEToK: Struct("EE_T_K" / Float64l[16]),
        Command.SetNEToEE: Struct("NE_T_EE" / Float64l[16]),
        Command.SetLoad: Struct("m_load" / Float64l, "F_x_Cload" / Float64l[3], "I_load" / Float64l[9]),
        Command.AutomaticErrorRecovery: Struct(),
        Command.GetRobotModel: Struct(),
    },
)

ROBOT_COMMAND = Struct(
    "message_id" / Int64ul,
    "q_c" / Float64l[7],
    "dq_c" / Float64l[7],
    "O_T_EE_c" / Float64l[16],
    "O_dP_EE_c" / Float64l[6],
    "elbow_c" / Float64l[2],
    "valid_elbow" / Flag,
    "motion_generation_finished" / Flag,
    "tau_J_d" / Float64l[7],
    "torque_command_finished" / Flag,
)


def _robot_state(real: Construct) -> Struct:
    def arrays(count: int, names: str) -> list[Construct]:
        return [name / real[count] for name in names.split()]

    return Struct(
        "message_id" / Int64ul,
        *arrays(16, "O_T_EE O_T_EE_d F_T_EE EE_T_K F_T_NE NE_T_EE"),
        "m_ee" / real,
        "I_ee" / real[9],
        "F_x_Cee" / real[3],
        "m_load" / real,
        "I_load" / real[9],
        "F_x_Cload" / real[3],
        *arrays(2, "elbow elbow_d"),
        *arrays(7, "tau_J tau_J_d dtau_J q q_d dq dq_d ddq_d"),
        "joint_contact" / real[7],
        "cartesian_contact" / real[6],
        "joint_collision" / real[7],
        "cartesian_collision" / real[6],
        "tau_ext_hat_filtered" / real[7],
        *arrays(6, "O_F_ext_hat_K K_F_ext_hat_K O_dP_EE_d"),
        "O_ddP_O" / real[3],
        *arrays(2, "elbow_c delbow_c ddelbow_c"),
        "O_T_EE_c" / real[16],
        *arrays(6, "O_dP_EE_c O_ddP_EE_c"),
        *arrays(7, "theta dtheta"),
        *arrays(18, "accelerometer_top accelerometer_bottom"),
        "motion_generator_mode" / Int8ul,
        "controller_mode" / Int8ul,
        "errors" / Flag[len(Error)],
        "reflex_reason" / Flag[len(Error)],
        "robot_mode" / Int8ul,
        "control_command_success_rate" / real,
    )


ROBOT_STATE = _robot_state(Float32l)

COMMAND = record_dtype(ROBOT_COMMAND)
WIRE_STATE = record_dtype(ROBOT_STATE)
STATE = record_dtype(_robot_state(Float64l), align=True)
"""The state as controllers keep it: the wire's fields in double precision."""

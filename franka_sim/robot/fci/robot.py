"""Layouts of robot protocols 4 to 10: little-endian, packed, matrices column-major."""

import functools

from construct import Construct, Flag, Float32l, Float64l, Int8ul, Int16ul, Int32sl, Int32ul, Int64ul, Struct

from franka_sim.robot.fci.enums import Command, Error, MoveStatus, RecoveryStatus
from franka_sim.robot.fci.framing import Protocol
from franka_sim.robot.fci.records import record_dtype
from franka_sim.robot.fci.versions import LATEST, LIBFRANKA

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

_FILTERS = ("joint_position", "joint_velocity", "cartesian_position", "cartesian_velocity", "controller")
CARTESIAN_LIMIT = Struct("object_world_size" / Float64l[3], "object_frame" / Float64l[16], "object_activation" / Flag)
"""What follows the status in the response to GetCartesianLimit."""


def _requests(version: int) -> dict[Command, Struct]:
    """A version's requests, in the order of their ids. A command that it lacks shifts the ids of those after it."""
    move = [
        "controller_mode" / Int32ul,
        "motion_generator_mode" / Int32ul,
        "maximum_path_deviation" / _DEVIATION,
        "maximum_goal_pose_deviation" / _DEVIATION,
        *(["use_async_motion_generator" / Flag, "maximum_velocity" / Float64l[7]] if version >= 10 else []),
    ]
    table: tuple[tuple[Command, int, int, list[Construct]], ...] = (  # command, first and last version, fields
        (Command.Connect, 4, 10, CONNECT_REQUEST.subcons),
        (Command.Move, 4, 10, move),
        (Command.StopMove, 4, 10, []),
        (Command.GetCartesianLimit, 4, 5, ["id" / Int32sl]),
        (Command.SetCollisionBehavior, 4, 10, _THRESHOLDS),
        (Command.SetJointImpedance, 4, 10, ["K_theta" / Float64l[7]]),
        (Command.SetCartesianImpedance, 4, 10, ["K_x" / Float64l[6]]),
        (Command.SetGuidingMode, 4, 10, ["guiding_mode" / Flag[6], "nullspace" / Flag]),
        (Command.SetEEToK, 4, 10, ["EE_T_K" / Float64l[16]]),
        (Command.SetNEToEE, 4, 10, ["NE_T_EE" / Float64l[16]]),
        (Command.SetLoad, 4, 10, ["m_load" / Float64l, "F_x_Cload" / Float64l[3], "I_load" / Float64l[9]]),
        (Command.SetFilters, 4, 5, [f"{name}_filter_frequency" / Float64l for name in _FILTERS]),
        (Command.AutomaticErrorRecovery, 4, 10, []),
        (Command.LoadModelLibrary, 4, 9, ["architecture" / Int8ul, "system" / Int8ul]),
        (Command.GetRobotModel, 8, 10, []),
    )
    return {command: Struct(*fields) for command, first, last, fields in table if first <= version <= last}


def _statuses(version: int) -> dict[int, dict[int, int]]:
    """Protocol 6 inserted the safety-function statuses. Before it, the nearest others stand in for them."""
    if version >= 6:
        return {}
    older = [status for status in MoveStatus if "SafetyFunctions" not in status.name]
    stand_ins = {
        MoveStatus.PreemptedDueToActivatedSafetyFunctions: MoveStatus.Aborted,
        MoveStatus.CommandRejectedDueToActivatedSafetyFunctions: MoveStatus.CommandNotPossibleRejected,
    }
    return {
        Command.Move: {status: older.index(stand_ins.get(status, status)) for status in [*stand_ins, *older]},
        Command.AutomaticErrorRecovery: {RecoveryStatus.ManualErrorRecoveryRequiredRejected: 2},
    }


def robot_command(version: int) -> Struct:
    return Struct(
        "message_id" / Int64ul,
        "q_c" / Float64l[7],
        "dq_c" / Float64l[7],
        "O_T_EE_c" / Float64l[16],
        "O_dP_EE_c" / Float64l[6],
        "elbow_c" / Float64l[2],
        "valid_elbow" / Flag,
        "motion_generation_finished" / Flag,
        "tau_J_d" / Float64l[7],
        *(["torque_command_finished" / Flag] if version >= 7 else []),
    )


@functools.cache
def robot_state(version: int, real: Construct | None = None) -> Struct:
    real = real or (Float32l if version >= 10 else Float64l)
    error_bits = len(Error) if version >= 5 else 37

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
        *arrays(3, "O_ddP_O" if version >= 5 else ""),
        *arrays(2, "elbow_c delbow_c ddelbow_c"),
        "O_T_EE_c" / real[16],
        *arrays(6, "O_dP_EE_c O_ddP_EE_c"),
        *arrays(7, "theta dtheta"),
        *arrays(18, "accelerometer_top accelerometer_bottom" if version >= 10 else ""),
        "motion_generator_mode" / Int8ul,
        "controller_mode" / Int8ul,
        "errors" / Flag[error_bits],
        "reflex_reason" / Flag[error_bits],
        "robot_mode" / Int8ul,
        "control_command_success_rate" / real,
    )


_HEADER = Struct("command" / Int32ul, "command_id" / Int32ul, "size" / Int32ul)
PROTOCOLS = {
    version: Protocol(version, _HEADER, Int8ul, _requests(version), _statuses(version)) for version in LIBFRANKA
}
ROBOT = PROTOCOLS[LATEST]

COMMAND = record_dtype(robot_command(LATEST))
"""The 1 kHz command's layout. That of an older version is a prefix of it."""
STATE = record_dtype(robot_state(LATEST, Float64l), align=True)
"""The state as controllers keep it: every version's fields, in double precision."""

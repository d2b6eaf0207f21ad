"""The robot protocol's enumerations, under libfranka's names. `robot.py` maps them to older versions' numbers."""

from enum import IntEnum


class Command(IntEnum):
    """A request on the robot's TCP connection."""

    Connect = 0
    Move = 1
    StopMove = 2
    SetCollisionBehavior = 3
    SetJointImpedance = 4
    SetCartesianImpedance = 5
    SetGuidingMode = 6
    SetEEToK = 7
    SetNEToEE = 8
    SetLoad = 9
    AutomaticErrorRecovery = 10
    GetRobotModel = 11
    # Not in protocol 10.
    LoadModelLibrary = 12
    GetCartesianLimit = 13
    SetFilters = 14


class ConnectStatus(IntEnum):
    """The answer to Connect."""

    Success = 0
    IncompatibleLibraryVersion = 1


class Status(IntEnum):
    """The answer to a setter. StopMove, recovery and GetRobotModel share the first two values."""

    Success = 0
    CommandNotPossibleRejected = 1
    InvalidArgumentRejected = 2


class RecoveryStatus(IntEnum):
    """An answer to AutomaticErrorRecovery that no other command has."""

    ManualErrorRecoveryRequiredRejected = 3


class ModelStatus(IntEnum):
    """An answer to GetRobotModel that no setter has under that number."""

    CommandRejectedDueToActivatedSafetyFunctions = 2


class MoveStatus(IntEnum):
    """An answer to Move. A motion that starts gets two: MotionStarted, and then how it has ended."""

    Success = 0
    MotionStarted = 1
    Preempted = 2
    PreemptedDueToActivatedSafetyFunctions = 3
    CommandRejectedDueToActivatedSafetyFunctions = 4
    CommandNotPossibleRejected = 5
    StartAtSingularPoseRejected = 6
    InvalidArgumentRejected = 7
    ReflexAborted = 8
    EmergencyAborted = 9
    InputErrorAborted = 10
    Aborted = 11


class Generator(IntEnum):
    """`motion_generator_mode` as the state reports it. A Move request counts from JointPosition = 0."""

    Idle = 0
    JointPosition = 1
    JointVelocity = 2
    CartesianPosition = 3
    CartesianVelocity = 4
    NoGenerator = 5


class Controller(IntEnum):
    """`controller_mode`: the controller that follows a motion. ExternalController is the client's torques."""

    JointImpedance = 0
    CartesianImpedance = 1
    ExternalController = 2
    Other = 3


class RobotMode(IntEnum):
    """`robot_mode`: what the robot is doing."""

    Other = 0
    Idle = 1
    Move = 2
    Guiding = 3
    Reflex = 4
    UserStopped = 5
    AutomaticErrorRecovery = 6


class Error(IntEnum):
    """Bit numbers of `errors` and `reflex_reason`. franka::Errors declares its members in another order."""

    joint_position_limits_violation = 0
    cartesian_position_limits_violation = 1
    self_collision_avoidance_violation = 2
    joint_velocity_violation = 3
    cartesian_velocity_violation = 4
    force_control_safety_violation = 5
    joint_reflex = 6
    cartesian_reflex = 7
    max_goal_pose_deviation_violation = 8
    max_path_pose_deviation_violation = 9
    cartesian_velocity_profile_safety_violation = 10
    joint_position_motion_generator_start_pose_invalid = 11
    joint_motion_generator_position_limits_violation = 12
    joint_motion_generator_velocity_limits_violation = 13
    joint_motion_generator_velocity_discontinuity = 14
    joint_motion_generator_acceleration_discontinuity = 15
    cartesian_position_motion_generator_start_pose_invalid = 16
    cartesian_motion_generator_elbow_limit_violation = 17
    cartesian_motion_generator_velocity_limits_violation = 18
    cartesian_motion_generator_velocity_discontinuity = 19
    cartesian_motion_generator_acceleration_discontinuity = 20
    cartesian_motion_generator_elbow_sign_inconsistent = 21
    cartesian_motion_generator_start_elbow_invalid = 22
    force_controller_desired_force_tolerance_violation = 23
    start_elbow_sign_inconsistent = 24
    communication_constraints_violation = 25
    power_limit_violation = 26
    cartesian_motion_generator_joint_position_limits_violation = 27
    cartesian_motion_generator_joint_velocity_limits_violation = 28
    cartesian_motion_generator_joint_velocity_discontinuity = 29
    cartesian_motion_generator_joint_acceleration_discontinuity = 30
    cartesian_position_motion_generator_invalid_frame = 31
    controller_torque_discontinuity = 32
    joint_p2p_insufficient_torque_for_planning = 33
    tau_j_range_violation = 34
    instability_detected = 35
    joint_move_in_wrong_direction = 36
    cartesian_spline_motion_generator_violation = 37
    joint_via_motion_generator_planning_joint_limit_violation = 38
    base_acceleration_initialization_timeout = 39
    base_acceleration_invalid_reading = 40

"""The memory that the arm's kernels work in. Units are SI, and a pose is a column-major 4x4 matrix."""

from typing import Annotated

from franka_sim._util.compiled.structs import Array, Reals2, Reals6, Reals7, Struct, struct

HISTORY = 9  # ticks; enough for the longest delay that a dynamics file may give


@struct
class Chain(Struct):
    """The arm's kinematics at one set of joint angles."""

    frames: Annotated[Array, (8, 16)]  # links 1 to 7, then the end effector, in the base frame
    J: Annotated[Array, (7, 6)]  # row i: the end effector's twist for unit speed of joint i


@struct
class ArmData(Struct):
    """All that an arm's controller knows beyond its RobotState."""

    # The nominal model. Link 7 includes the configured end effector and load.
    origins: Annotated[Array, (8, 16)]  # of joints 1 to 7 in their parents, then of the end effector in link 7
    com: Annotated[Array, (7, 3)]
    inertia: Annotated[Array, (7, 9)]
    mass: Reals7
    stiffness: Reals7
    motor_inertia: Reals7
    torque_gain: Reals7
    torque_momentum: Reals7
    capsules: Annotated[Array, (10, 8)]  # link, radius, and both ends in that link
    capsule_count: int
    delay_ticks: float
    tracking_lag: float
    damping_ratio: float
    ideal_sensors: bool
    # Limits.
    lower: Reals7
    upper: Reals7
    velocity: Reals7
    acceleration: Reals7
    jerk: Reals7
    effort: Reals7
    braking: Reals7
    envelope_lower: Reals7
    envelope_upper: Reals7
    velocity_offset: Reals7
    deceleration_limit: Reals7
    cartesian: Annotated[Array, (2, 3)]  # translation or rotation; velocity, acceleration or jerk
    rounding: float
    # Settings.
    K_theta: Reals7
    D_theta: Reals7
    K_x: Reals6
    D_x: Reals6
    K_nullspace: float
    joint_discontinuity_scale: float
    thresholds: Annotated[Array, (2, 2, 13)]  # by phase; lower or upper; 7 joints, then 6 axes
    phase: int  # 0 while accelerating, else 1
    # The motion.
    generator: int
    controller: int
    commands_pose: bool
    commands_elbow: bool
    ik_reach: float  # s of full speed
    dddq_d: Reals7
    start_offset: Reals7
    feed_forward: Reals7
    q_ik: Reals7
    goal: Reals7
    speed_cap: Reals7
    goal_acceleration: float  # rad/s^2
    goal_smoothing: float  # s
    friction: Reals7
    link_q: Reals7
    link_dq: Reals7
    link_ddq: Reals7
    tau_lagged: Reals7  # the torque loop's output
    tau_step: Reals7  # the last change of that output
    tau_history: Annotated[Array, (HISTORY, 7)]  # the client's last torques, the newest first
    stopped_at: Reals7  # after a collision, where each joint came to rest
    dddP_c: Reals6
    dddelbow_c: float
    maximum_deviation: Reals2
    # The joint range and the least clearance between links, widened to hold the pose in which the motion began.
    lowest: Reals7
    highest: Reals7
    least_clearance: float
    least_singular_value: float  # of the Jacobian, so far
    measured: Chain
    desired: Chain
    links: Chain  # as they truly stand
    # Scratch.
    factor: Annotated[Array, (6, 6)]
    vector: Reals6
    torque: Reals7
    zeros: Reals7
    model_torque: Reals7

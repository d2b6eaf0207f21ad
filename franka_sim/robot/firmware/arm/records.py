"""The structs that the arm's kernels work in. Units are SI with radians, and a pose is a column-major 4x4 matrix."""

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
    com: Annotated[Array, (7, 3)]  # m, each in its link's frame
    inertia: Annotated[Array, (7, 9)]  # kg m^2, about `com`
    mass: Reals7  # kg
    stiffness: Reals7  # Nm/rad, of the gears
    motor_inertia: Reals7  # kg m^2, at the gears' outputs
    torque_gain: Reals7  # b of the torque loop, in impedance.py
    torque_momentum: Reals7  # m of the torque loop
    delay_ticks: float  # by which the torque loop gets a client's torque late
    tracking_lag: float  # s by which the reference trails q_d
    damping_ratio: float  # a factor on D_theta
    ideal_sensors: bool
    capsules: Annotated[Array, (10, 8)]  # as `self_collision.CAPSULES`
    capsule_count: int
    # Limits.
    lower: Reals7  # rad
    upper: Reals7
    velocity: Reals7  # rad/s
    acceleration: Reals7  # rad/s^2
    jerk: Reals7  # rad/s^3
    effort: Reals7  # Nm
    braking: Reals7  # rad/s^2 of a stop
    envelope_lower: Reals7  # rad; this and the next three give the velocity envelope, `generators.speed_limit`
    envelope_upper: Reals7
    velocity_offset: Reals7  # rad/s
    deceleration_limit: Reals7  # rad/s^2
    cartesian: Annotated[Array, (2, 3)]  # of translation and of rotation: velocity, acceleration and jerk
    rounding: float  # the share of an echoed value by which the protocol's rounding may put a command off
    # Settings.
    K_theta: Reals7  # Nm/rad
    D_theta: Reals7  # Nm s/rad
    K_x: Reals6  # N/m, then Nm/rad
    D_x: Reals6  # N s/m, then Nm s/rad
    K_nullspace: float  # Nm/rad
    joint_discontinuity_scale: float  # a factor on the limits of acceleration and jerk after inverse kinematics
    thresholds: Annotated[Array, (2, 2, 13)]  # by `phase`; of contact or collision; 7 joints, then 6 axes; Nm or N
    phase: int  # which thresholds apply: 0 those for accelerating, 1 the nominal ones
    # The motion.
    generator: int  # a `Generator`
    controller: int  # a `Controller`
    commands_pose: bool  # whether O_T_EE_c is the client's, and does not follow q_d
    commands_elbow: bool  # whether elbow_c is the client's
    filter_gains: Annotated[Array, 5]  # of the low-pass filters on commands, as `filters.FILTERS` lists them
    ik_reach: float  # s of full speed: how far inverse kinematics may take a joint in one tick
    q_ik: Reals7  # the result of inverse kinematics
    dddq_d: Reals7  # rad/s^3, commanded
    dddP_c: Reals6  # the commanded Cartesian jerk
    dddelbow_c: float
    start_offset: Reals7  # rad from q_d to the reference, after q_d has jumped; it decays
    feed_forward: Reals7  # rad/s^2: ddq_d, smoothed
    goal: Reals7  # rad, of an async motion
    speed_cap: Reals7  # rad/s on the way to the goal
    goal_acceleration: float  # rad/s^2 on the way to the goal
    goal_smoothing: float  # s: the time constant of a low-pass filter on the velocities towards the goal
    maximum_deviation: Reals2  # m and rad from the path
    tau_lagged: Reals7  # Nm: the torque loop's output
    tau_step: Reals7  # the last change of that output
    tau_history: Annotated[Array, (HISTORY, 7)]  # the client's last torques, the newest first
    stopped_at: Reals7  # after a collision, where each joint came to rest
    # The joint range and the least clearance between links, widened to hold the pose in which the motion began.
    lowest: Reals7
    highest: Reals7
    least_clearance: float  # m
    least_singular_value: float  # of the Jacobian, so far in the motion
    # The links' true motion and the joints' smoothed friction in Nm, which no real controller knows.
    link_q: Reals7
    link_dq: Reals7
    link_ddq: Reals7
    friction: Reals7
    links: Chain  # at link_q
    # The kinematics of the state.
    measured: Chain  # at q
    desired: Chain  # at q_d
    # Scratch space.
    factor: Annotated[Array, (6, 6)]
    vector: Reals6
    torque: Reals7
    zeros: Reals7
    model_torque: Reals7  # Nm that the nominal model needs for the desired motion

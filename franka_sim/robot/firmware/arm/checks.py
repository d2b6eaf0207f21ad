"""The arm's checks of commands and measurements. They note each broken rule; `rules.reported` picks what is said.

We guess that an arm which has stopped beyond a limit may move back, and that a commanded torque saturates at the
joint's limit without a reflex. As reported, rotation does not count for the end effector's measured speed.
"""

import math

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import add, clamp, cross, dot, load, load_pose, norm, turn_between
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.generators import reach, speed_limit
from franka_sim.robot.firmware.arm.model import ALL_JOINTS, ELBOW, SINGULAR, solve_gram, times_jacobian
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.arm.self_collision import check_clearance
from franka_sim.robot.firmware.arm.settings import matrix
from franka_sim.robot.firmware.records import RobotCommand, RobotState
from franka_sim.robot.firmware.safety.breaches import Breaches, bound, bound_norm, note, note_share
from franka_sim.robot.firmware.safety.rules import ACCELERATION_RULES, JERK_RULES, VELOCITY_RULES, Rule, Trait, having

TORQUE_RATE = 1000.0  # Nm/s, documented
# Our guesses.
POWER = 400.0  # W
START_ANGLE = 0.02  # rad between a first command and the arm
START_DISTANCE = 0.01  # m between a first command and the arm
FINISH_ANGULAR_SPEED = 0.05  # rad/s at a motion's end
FINISH_SPEED = 0.02  # m/s at a motion's end
_RIGID = 1e-4  # by how much a commanded pose may differ from a rigid transform
_FRICTION = 0.1  # the share by which a saturated joint's measured torque may pass its limit
_CRAMPED = 0.1  # the Jacobian's least singular value below which a pose is near a singularity
_FLATTEST = 1e-4  # a least singular value that counts as zero
_TRACKING = 0.02  # rad/s by which a measured velocity may pass the envelope
_RACING = having(Trait.AFTER_IK | Trait.RANGE)


def start_from_here(arm: ArmData, state: RobotState, breaches: Breaches) -> None:
    """Readies the checks for a motion. An arm that braked to rest beyond a limit may move back from there."""
    arm.lowest = np.minimum(arm.lower, np.minimum(state.q, state.q_d) - 1e-3)
    arm.highest = np.maximum(arm.upper, np.maximum(state.q, state.q_d) + 1e-3)
    arm.least_singular_value = 1.0
    arm.least_clearance = -np.inf  # so that measuring the clearance breaks no rule
    arm.least_clearance = min(0.0, check_clearance(arm, breaches) - 1e-3)


def gap(a: Array, b: Array) -> tuple[float, float]:
    """The distance in m and the angle in rad between two poses, each given as the wire's 16 values."""
    first, second = matrix(a), matrix(b)
    chord = np.linalg.norm(first[:3, :3] - second[:3, :3]) / np.sqrt(8)
    return float(np.linalg.norm(first[:3, 3] - second[:3, 3])), float(2 * np.arcsin(min(chord, 1.0)))


def check_start(state: RobotState, command: RobotCommand, breaches: Breaches, generator: Generator) -> None:
    """Checks that a motion's first command is near the measured or the desired pose."""
    if generator is Generator.JointPosition:
        offsets = min((command.q_c - start for start in (state.q, state.q_d)), key=lambda each: np.abs(each).max())
        breaches.bound(Rule.START_JOINTS, offsets, START_ANGLE)
    if generator is Generator.CartesianPosition:
        distance, angle = np.min([gap(command.O_T_EE_c, start) for start in (state.O_T_EE, state.O_T_EE_d)], axis=0)
        breaches.bound(Rule.START_POSITION, [distance], START_DISTANCE)
        breaches.bound(Rule.START_ORIENTATION, [angle], START_ANGLE)
    if generator in (Generator.CartesianPosition, Generator.CartesianVelocity) and command.valid_elbow:
        offset = min((command.elbow_c[0] - start[0] for start in (state.elbow, state.elbow_d)), key=abs)
        breaches.bound(Rule.START_ELBOW, [offset], START_ANGLE)


def check_finish(state: RobotState, breaches: Breaches, is_cartesian: bool) -> None:
    """Checks that the commanded motion is slow enough to end."""
    if is_cartesian:
        breaches.bound(Rule.FINISH_TRANSLATION, [math.hypot(*state.O_dP_EE_c[:3])], FINISH_SPEED)
        breaches.bound(Rule.FINISH_ROTATION, [math.hypot(*state.O_dP_EE_c[3:])], FINISH_ANGULAR_SPEED)
    else:
        breaches.bound(Rule.FINISH_JOINTS, state.dq_d, FINISH_ANGULAR_SPEED)


@helper
def _bound_velocity(arm: ArmData, breaches: Breaches, rule: int, i: int, q: float, dq: float, slack: float) -> None:
    # A limiter can only trail an envelope that falls, by two to three ticks of its deceleration.
    limit = speed_limit(arm, i, q, dq)
    falling = 3.0 * DT * arm.deceleration_limit[i] if limit < arm.velocity[i] else 0.0
    signed = limit if dq > 0.0 else -limit
    tripping = limit + slack + falling if falling else limit  # where the envelope is zero, a share needs the tolerance
    note_share(breaches, rule, i, abs(dq) / tripping, dq, signed)
    if abs(dq) > limit + slack + falling:
        note(breaches, rule, i, dq, signed)


@helper
def _bound_position(arm: ArmData, breaches: Breaches, rule: int, i: int, q: float) -> None:
    middle = (arm.lower[i] + arm.upper[i]) / 2.0
    end = arm.lower[i] if q < middle else arm.upper[i]
    note_share(breaches, rule, i, (q - middle) / (end - middle), q, end)
    if q < arm.lowest[i] or q > arm.highest[i]:
        note(breaches, rule, i, q, end)


@helper
def _note_singularity(arm: ArmData, breaches: Breaches) -> None:
    """Notes the Jacobian's least singular value as a margin. One test shows a new low, and bisection finds it."""
    low, high = 0.0, arm.least_singular_value
    if not solve_gram(arm, arm.measured, ALL_JOINTS, -((0.998 * high) ** 2)):
        for _ in range(12):
            middle = (low + high) / 2.0
            low, high = (middle, high) if solve_gram(arm, arm.measured, ALL_JOINTS, -middle * middle) else (low, middle)
        arm.least_singular_value = high if high > _FLATTEST else 0.0
        note_share(breaches, Rule.SINGULARITY.value, 0, SINGULAR / high, high, SINGULAR)


@helper
def _roomy(arm: ArmData, without: int) -> bool:
    """Whether the desired pose is far from a singularity when that joint is held."""
    return solve_gram(arm, arm.desired, without, -(_CRAMPED**2))


@kernel
def check_joints(arm: ArmData, state: RobotState, breaches: Breaches, is_position: bool) -> None:
    """Checks the desired joint motion. The slack allows for the rounding of the echo, which grows with each rate."""
    for i in range(7):
        slack = 1e-6 + arm.rounding * (abs(state.dq_d[i]) + (abs(state.q_d[i]) / DT if is_position else 0.0))
        bound(breaches, Rule.JOINT_ACCELERATION.value, i, state.ddq_d[i], arm.acceleration[i], slack / DT)
        bound(breaches, Rule.JOINT_JERK.value, i, arm.dddq_d[i], arm.jerk[i], slack / DT**2)
        _bound_velocity(arm, breaches, Rule.JOINT_VELOCITY.value, i, state.q_d[i], state.dq_d[i], slack)
        _bound_position(arm, breaches, Rule.JOINT_RANGE.value, i, state.q_d[i])


@kernel
def check_cartesian(arm: ArmData, state: RobotState, command: RobotCommand, breaches: Breaches, is_pose: bool) -> None:
    """Checks the commanded Cartesian motion, its elbow, and the joint motion that inverse kinematics makes of it."""
    if is_pose:
        matrix = command.O_T_EE_c
        x, y, z, _ = load_pose(matrix)
        flaw = norm(add(cross(x, y), z, -1.0)) + abs(norm(x) - 1.0) + abs(norm(y) - 1.0) + abs(dot(x, y))
        flaw += abs(matrix[3]) + abs(matrix[7]) + abs(matrix[11]) + abs(matrix[15] - 1.0)
        bound(breaches, Rule.INVALID_FRAME.value, 0, flaw, _RIGID, 0.0)
    slack = 1e-9 + arm.rounding * (1.0 / DT if is_pose else 8.0)
    for part in range(2):
        velocity, acceleration, jerk = load(arm.cartesian[part], 0)
        at = 3 * part
        bound_norm(breaches, VELOCITY_RULES[part], state.O_dP_EE_c, at, velocity, slack)
        bound_norm(breaches, ACCELERATION_RULES[part], state.O_ddP_EE_c, at, acceleration, slack / DT)
        bound_norm(breaches, JERK_RULES[part], arm.dddP_c, at, jerk, slack / DT**2)

    slack = 1e-9 + 2.0 * arm.rounding / DT if is_pose or command.valid_elbow else slack
    if command.valid_elbow:
        if command.elbow_c[1] != state.elbow[1]:
            note(breaches, Rule.ELBOW_SIGN.value, 0, command.elbow_c[1], state.elbow[1])
        bound(breaches, Rule.ELBOW_ACCELERATION.value, 0, state.ddelbow_c[0], arm.acceleration[ELBOW], slack / DT)
        bound(breaches, Rule.ELBOW_JERK.value, 0, arm.dddelbow_c, arm.jerk[ELBOW], slack / DT**2)
        _bound_velocity(arm, breaches, Rule.ELBOW_VELOCITY.value, ELBOW, state.elbow_c[0], state.delbow_c[0], slack)
    scale = arm.joint_discontinuity_scale
    for i in range(7):
        bound(breaches, Rule.IK_ACCELERATION.value, i, state.ddq_d[i], scale * arm.acceleration[i], slack / DT)
        bound(breaches, Rule.IK_JERK.value, i, arm.dddq_d[i], scale * arm.jerk[i], slack / DT**2)
        bound(breaches, Rule.IK_VELOCITY.value, i, state.dq_d[i], arm.velocity[i], slack)
        _bound_velocity(arm, breaches, Rule.IK_ENVELOPE.value, i, state.q_d[i], state.dq_d[i], slack)
        _bound_position(arm, breaches, Rule.JOINT_RANGE.value, i, state.q_d[i])
    # Where joint 3 can turn no further without moving the tool, the others race. The robot blames the elbow.
    racing = breaches.broken & _RACING and command.valid_elbow
    if racing and _roomy(arm, ALL_JOINTS) and not _roomy(arm, ELBOW):
        note(breaches, Rule.ELBOW_REACH.value, 0, state.elbow_c[0], state.elbow_c[0] - state.delbow_c[0] * DT)


@kernel
def follow_torque(arm: ArmData, state: RobotState, command: RobotCommand, breaches: Breaches) -> None:
    """Checks the rate of the commanded torques, and takes them in."""
    for i in range(7):
        rate = (command.tau_J_d[i] - state.tau_J_d[i]) / DT
        bound(breaches, Rule.TORQUE_RATE.value, i, rate, TORQUE_RATE, 1e-6 + arm.rounding * abs(state.tau_J_d[i]) / DT)
        state.tau_J_d[i] = command.tau_J_d[i]


@kernel
def take_goal(arm: ArmData, command: RobotCommand, breaches: Breaches) -> None:
    """Takes in an async motion's goal. One beyond a joint's reach breaks a rule."""
    for i in range(7):
        arm.goal[i] = clamp(command.q_c[i], reach(arm, i, -1.0, 0.0), reach(arm, i, 1.0, 0.0))
        if arm.goal[i] != command.q_c[i]:
            note(breaches, Rule.GOAL_RANGE.value, i, command.q_c[i], arm.goal[i])


@kernel
def check_measured(arm: ArmData, state: RobotState, breaches: Breaches) -> None:
    """Checks what the arm really does. A force above its upper threshold also sets its collision flag."""
    upper = arm.thresholds[arm.phase, 1]
    power = 0.0
    for i in range(7):
        power += state.tau_J[i] * state.dq[i]
        # The gear's ripple shows in dq, and must not stop a motion that is commanded at the limit.
        speed = state.dq[i] if abs(state.dq[i]) < abs(arm.link_dq[i]) else arm.link_dq[i]
        _bound_velocity(arm, breaches, Rule.MEASURED_VELOCITY.value, i, state.q[i], speed, _TRACKING)
        _bound_position(arm, breaches, Rule.MEASURED_RANGE.value, i, state.q[i])
        bound(breaches, Rule.TORQUE_RANGE.value, i, state.tau_J[i], arm.effort[i], _FRICTION * arm.effort[i])
        bound(breaches, Rule.MEASURED_TORQUE.value, i, state.tau_ext_hat_filtered[i], upper[i], 0.0)
        if abs(state.tau_ext_hat_filtered[i]) > upper[i]:
            state.joint_collision[i] = 1.0
    for axis in range(6):
        bound(breaches, Rule.MEASURED_WRENCH.value, axis, state.O_F_ext_hat_K[axis], upper[7 + axis], 0.0)
        if abs(state.O_F_ext_hat_K[axis]) > upper[7 + axis]:
            state.cartesian_collision[axis] = 1.0
    bound(breaches, Rule.POWER.value, 0, power if power > 0.0 else 0.0, POWER, 0.0)
    times_jacobian(arm.measured, arm.link_dq, arm.vector)
    bound_norm(breaches, Rule.MEASURED_SPEED.value, arm.vector, 0, arm.cartesian[0, 0], _TRACKING)
    if arm.least_singular_value:
        _note_singularity(arm, breaches)
    pose, desired = load_pose(state.O_T_EE), load_pose(state.O_T_EE_d)
    bound(breaches, Rule.PATH_POSITION.value, 0, norm(add(pose[3], desired[3], -1.0)), arm.maximum_deviation[0], 0.0)
    bound(breaches, Rule.PATH_ORIENTATION.value, 0, norm(turn_between(pose, desired)), arm.maximum_deviation[1], 0.0)

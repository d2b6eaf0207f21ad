"""Kinematics and dynamics of the controller's nominal arm, in its base frame.

    twist = J(q) dq                            the end effector's linear, then angular velocity
    tau = M(q) ddq + C(q, dq) dq + g(q)        the torques on the links

J is the 6x7 Jacobian, M the links' inertia matrix, C their Coriolis matrix, and g the torque of gravity.
"""

import math

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import (
    ZERO,
    add,
    clamp,
    compose,
    cross,
    dot,
    load,
    load_pose,
    rotate,
    store,
    store_pose,
    turn_between,
    unrotate,
)
from franka_sim.robot.firmware.arm.records import ArmData, Chain
from franka_sim.robot.firmware.records import RobotState

ELBOW = 2  # the elbow coordinate is joint 3
ALL_JOINTS = -1  # for `solve_gram`: no joint is left out
# A pose from which a robot is reported to reject a Cartesian motion has a least singular value of 0.011.
SINGULAR = 0.025  # the Jacobian's least singular value below which the arm counts as singular; our guess
NO_WRENCH = 0.08  # the least singular value below which the estimated wrench is zero, as reported of real arms
_ELBOW_FLIP = -0.467002423653011  # rad; the elbow's sign is that of joint 4 less this angle


@helper
def store_elbow(elbow: Array, q: Array) -> None:
    elbow[0] = q[ELBOW]
    elbow[1] = 1.0 if q[3] > _ELBOW_FLIP else -1.0


@helper
def store_end_effector(pose: Array, chain: Chain) -> None:
    store_pose(pose, load_pose(chain.frames[7]))


@helper
def forward(arm: ArmData, q: Array, chain: Chain) -> None:
    """Forward kinematics: fills the chain's frames and its Jacobian for the joint angles q."""
    pose = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0), ZERO)
    for i in range(8):
        x, y, z, p = compose(pose, load_pose(arm.origins[i]))
        angle = q[i] if i < 7 else 0.0
        c, s = math.cos(angle), math.sin(angle)
        pose = (add(add(ZERO, x, c), y, s), add(add(ZERO, y, c), x, -s), z, p)
        store_pose(chain.frames[i], pose)
    for i in range(7):
        _, _, z, p = load_pose(chain.frames[i])
        store(chain.J[i], 0, cross(z, add(pose[3], p, -1.0)))
        store(chain.J[i], 3, z)


@helper
def times_jacobian(chain: Chain, joints: Array, out: Array) -> None:
    """Writes out = J joints."""
    for axis in range(6):
        total = 0.0
        for i in range(7):
            total += chain.J[i, axis] * joints[i]
        out[axis] = total


@helper
def joint_share(chain: Chain, i: int, vector: Array) -> float:
    """Element i of J^T vector."""
    return dot(load(chain.J[i], 0), load(vector, 0)) + dot(load(chain.J[i], 3), load(vector, 3))


@helper
def solve_gram(arm: ArmData, chain: Chain, without: int, damping: float) -> bool:
    """Solves (J J^T + damping I) x = arm.vector in place, by Cholesky, with joint `without` left out of J.

    Returns whether the matrix is positive definite. With damping = -s^2, it is while all singular values exceed s.
    """
    L, x = arm.factor, arm.vector
    for row in range(6):
        for column in range(row + 1):
            total = damping if row == column else 0.0
            for i in range(7):
                if i != without:
                    total += chain.J[i, row] * chain.J[i, column]
            for k in range(column):
                total -= L[row, k] * L[column, k]
            if row == column and total <= 0.0:
                return False
            L[row, column] = math.sqrt(total) if row == column else total / L[column, column]
        for k in range(row):
            x[row] -= L[row, k] * x[k]
        x[row] /= L[row, row]
    for step in range(6):
        row = 5 - step
        for k in range(row + 1, 6):
            x[row] -= L[k, row] * x[k]
        x[row] /= L[row, row]
    return True


@helper
def inverse_dynamics(arm: ArmData, state: RobotState, chain: Chain, dq: Array, ddq: Array, tau: Array) -> None:
    """Writes tau = M ddq + C dq + g at the chain's pose, by the Newton-Euler method."""
    frames = chain.frames
    omega = alpha = origin = ZERO
    acceleration = add(ZERO, load(state.O_ddP_O, 0), -1.0)
    for i in range(7):
        pose = load_pose(frames[i])
        lever = add(pose[3], origin, -1.0)
        origin = pose[3]
        acceleration = add(add(acceleration, cross(alpha, lever), 1.0), cross(omega, cross(omega, lever)), 1.0)
        alpha = add(add(alpha, pose[2], ddq[i]), cross(omega, pose[2]), dq[i])
        omega = add(omega, pose[2], dq[i])
        lever = rotate(pose, load(arm.com[i], 0))
        at_centre = add(add(acceleration, cross(alpha, lever), 1.0), cross(omega, cross(omega, lever)), 1.0)
        inertia = (load(arm.inertia[i], 0), load(arm.inertia[i], 3), load(arm.inertia[i], 6), ZERO)
        momentum = rotate(pose, rotate(inertia, unrotate(pose, omega)))
        moment = add(rotate(pose, rotate(inertia, unrotate(pose, alpha))), cross(omega, momentum), 1.0)
        tau[i] = 0.0
        for j in range(i + 1):
            reach = add(add(origin, lever, 1.0), load(frames[j], 12), -1.0)
            tau[j] += dot(load(frames[j], 8), add(moment, cross(reach, at_centre), arm.mass[i]))


@kernel
def inverse_kinematics(arm: ArmData, state: RobotState) -> None:
    """Finds arm.q_ik for the commanded pose, within arm.ik_reach seconds of full speed from q_d.

    It repeats q += J^T (J J^T + |e|^2 I)^-1 e, where e is the pose's error, and leaves a commanded elbow as it is.
    Damping that grows with the error keeps an unreachable pose from throwing the arm about.
    """
    q = arm.q_ik
    fixed = ELBOW if arm.commands_elbow else ALL_JOINTS
    target = load_pose(state.O_T_EE_c)
    for i in range(7):
        q[i] = state.elbow_c[0] if i == fixed else state.q_d[i]
    for _ in range(8):
        forward(arm, q, arm.desired)
        pose = load_pose(arm.desired.frames[7])
        shift, turn = add(target[3], pose[3], -1.0), turn_between(pose, target)
        squared = dot(shift, shift) + dot(turn, turn)
        store(arm.vector, 0, shift)
        store(arm.vector, 3, turn)
        if squared < 1e-22 or not solve_gram(arm, arm.desired, fixed, 1e-12 + squared):
            break
        for i in range(7):
            if i != fixed:
                q[i] += joint_share(arm.desired, i, arm.vector)
    for i in range(7):
        step = arm.ik_reach * arm.velocity[i]
        q[i] = clamp(q[i], state.q_d[i] - step, state.q_d[i] + step)

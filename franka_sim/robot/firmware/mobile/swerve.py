"""The base's kernels: swerve kinematics, wheel servos and odometry.

    u = (vx - wz y, vy + wz x)                                   the velocity of the module at (x, y)
    tau = I (ddq_d + 2 w (dq_d - dq) + w^2 (q_d - q))            the servo of each steering joint and wheel

A module steers along u, and its wheel rolls at |u| / radius. I is the joint's inertia and w the servos' bandwidth.
tau is limited, and q_d stays within the lag that gives that limit, so a wheel that was held back does not race after.
Odometry integrates the twist (vx, vy, wz) that fits the two modules' measured u best.

How a real base steers is not published. That it waits for both modules, and then catches up, is our guess.
"""

import math
from typing import Annotated

from franka_sim._util.compiled.structs import Array, Reals2, Reals3, Struct, struct
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import clamp, store_pose
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.rates import approach, differentiate
from franka_sim.robot.firmware.records import RobotState


@struct
class BaseData(Struct):
    """All that the base's controller knows beyond its RobotState, in SI units."""

    modules: Annotated[Array, (2, 2)]  # x and y of each steered wheel
    radius: float
    twist: Reals3  # vx, vy and wz that the wheels are given
    odometry: Reals3  # x, y and heading
    desired_odometry: Reals3
    inertia: Annotated[Array, 4]  # I
    acceleration_limit: Reals2  # of translation, then of rotation
    speed_cap: float  # m/s to which a protective field slows each module, or 0
    behind: bool  # whether it has waited for its steering, and not yet caught up
    outrun: bool  # whether a command has asked more than the wheels can do


# Reported from the datasheet of the drive, an ebm-papst ArgoDrive AD-100.12.
WHEEL_RATE = 40.0  # rad/s
STEERING_RATE = math.pi  # rad/s
DRIVING_TORQUE = 16.0  # Nm
BRAKING_TORQUE = 28.4  # Nm
HOLDING_TORQUE = 35.5  # Nm, of the spring brake
_RATED = 0.8  # m/s^2, and as many rad/s^2, with which it follows a step in the twist
# Our guesses.
_CATCH_UP = 0.4  # m/s^2 and rad/s^2 with which it makes up for the time spent steering, gently for the arms' sake
_STEERING_TORQUE = 25.0  # Nm
_STEERING_ACCELERATION = 300.0  # rad/s^2
_ALIGNED = 0.02  # rad
_STANDING = 0.001  # rad/s of a wheel, below which its module keeps its angle
_ROLLING = 0.5  # rad/s of a wheel, from which it counts as rolling for its limits of torque
_BANDWIDTH = 200.0  # w, in rad/s


@kernel
def follow_twist(state: RobotState, twist: Array) -> None:
    for axis in range(6):
        differentiate(state.O_dP_EE_c, state.O_ddP_EE_c, axis, twist[axis])


@kernel
def uncap(base: BaseData) -> None:
    base.speed_cap = 0.0


@helper
def _torque_range(wanted: float, rate: float) -> tuple[float, float]:
    """A wheel that is told to stand, and does, has its brake closed. One that rolls can brake harder than it drives."""
    if abs(rate) < _ROLLING:
        return (-HOLDING_TORQUE, HOLDING_TORQUE) if wanted == 0.0 else (-DRIVING_TORQUE, DRIVING_TORQUE)
    return (-BRAKING_TORQUE, DRIVING_TORQUE) if rate > 0.0 else (-DRIVING_TORQUE, BRAKING_TORQUE)


@helper
def _servo(state: RobotState, i: int, inertia: float, low: float, high: float) -> float:
    """Returns joint i's torque, from `low` to `high`, and moves its set-point on."""
    stiffness = inertia * _BANDWIDTH**2
    state.q_d[i] = clamp(state.q_d[i], state.q[i] + low / stiffness, state.q[i] + high / stiffness)
    lag = _BANDWIDTH * (state.q_d[i] - state.q[i]) + 2.0 * (state.dq_d[i] - state.ddq_d[i] * DT - state.dq[i])
    state.q_d[i] += state.dq_d[i] * DT
    return clamp(inertia * (state.ddq_d[i] + _BANDWIDTH * lag), low, high)


@kernel
def drive(base: BaseData, state: RobotState, tau: Array) -> None:
    """Moves the wheels' twist towards the commanded one, but only while both modules point the right way."""
    wanted = state.O_dP_EE_c
    x, y, turn = wanted[0], wanted[1], wanted[5]
    for m in range(2 if base.speed_cap > 0.0 else 0):
        speed = math.hypot(x - turn * base.modules[m, 1], y + turn * base.modules[m, 0])
        if speed > base.speed_cap:
            share = base.speed_cap / speed
            x, y, turn = share * x, share * y, share * turn
            base.behind = True
    x, y, turn = x - base.twist[0], y - base.twist[1], turn - base.twist[2]
    linear = clamp(math.hypot(state.O_ddP_EE_c[0], state.O_ddP_EE_c[1]), 0.0, base.acceleration_limit[0])
    angular = clamp(abs(state.O_ddP_EE_c[5]), 0.0, base.acceleration_limit[1])
    step = max(_CATCH_UP if base.behind else _RATED, 1.1 * max(linear, angular)) * DT
    share = step / clamp(max(math.hypot(x, y), abs(turn)), step, math.inf)
    base.behind &= share < 1.0 or base.speed_cap > 0.0
    x, y, turn = base.twist[0] + share * x, base.twist[1] + share * y, base.twist[2] + share * turn
    fastest = 0.0
    aligned = True
    for m in range(2):
        ux, uy = x - turn * base.modules[m, 1], y + turn * base.modules[m, 0]
        rate = math.hypot(ux, uy) / base.radius
        fastest = max(fastest, rate)
        travel = 0.0
        if rate > _STANDING:
            # The least travel: a wheel rolls backwards rather than turn by more than a right angle.
            travel = (math.atan2(uy, ux) - state.q_d[2 * m] + math.pi) % math.tau - math.pi
            if abs(travel) > math.pi / 2 + 1e-9:
                travel -= math.copysign(math.pi, travel)
        steering = approach(travel, state.dq_d[2 * m], STEERING_RATE, _STEERING_ACCELERATION)
        differentiate(state.dq_d, state.ddq_d, 2 * m, steering)
        aligned = aligned and abs(travel - steering * DT) < _ALIGNED
    base.behind |= not aligned
    if aligned:
        share = WHEEL_RATE / max(WHEEL_RATE, fastest)
        base.outrun |= share < 1.0
        base.twist[0], base.twist[1], base.twist[2] = share * x, share * y, share * turn
    x, y, turn = base.twist[0], base.twist[1], base.twist[2]
    for m in range(2):
        heading = state.q_d[2 * m] + state.dq_d[2 * m] * DT
        ux, uy = x - turn * base.modules[m, 1], y + turn * base.modules[m, 0]
        along = ux * math.cos(heading) + uy * math.sin(heading)
        differentiate(state.dq_d, state.ddq_d, 2 * m + 1, along / base.radius)
    for m in range(2):
        tau[2 * m] = _servo(state, 2 * m, base.inertia[2 * m], -_STEERING_TORQUE, _STEERING_TORQUE)
        low, high = _torque_range(state.dq_d[2 * m + 1], state.dq[2 * m + 1])
        tau[2 * m + 1] = _servo(state, 2 * m + 1, base.inertia[2 * m + 1], low, high)
    state.O_dP_EE_d[0], state.O_dP_EE_d[1], state.O_dP_EE_d[5] = x, y, turn


@kernel
def measure_wheels(base: BaseData, state: RobotState, q: Array, dq: Array, tau_J: Array) -> None:
    """Reports the modules, and integrates O_T_EE from them and O_T_EE_d from the command."""
    for i in range(4):
        state.dtau_J[i] = (tau_J[i] - state.tau_J[i]) / DT
        state.tau_J[i] = tau_J[i]
        state.q[i] = state.theta[i] = q[i]
        state.dq[i] = state.dtheta[i] = dq[i]
    x = y = turn = spread = 0.0
    for m in range(2):
        rim = dq[2 * m + 1] * base.radius
        ux, uy = rim * math.cos(q[2 * m]), rim * math.sin(q[2 * m])
        rx, ry = base.modules[m, 0], base.modules[m, 1]
        x, y, turn = x + ux / 2.0, y + uy / 2.0, turn + rx * uy - ry * ux
        spread = spread + rx * rx + ry * ry
    turn /= spread
    for odometry, matrix in ((base.odometry, state.O_T_EE), (base.desired_odometry, state.O_T_EE_d)):
        middle = odometry[2] + turn * DT / 2.0
        odometry[0] += (math.cos(middle) * x - math.sin(middle) * y) * DT
        odometry[1] += (math.sin(middle) * x + math.cos(middle) * y) * DT
        odometry[2] += turn * DT
        c, s = math.cos(odometry[2]), math.sin(odometry[2])
        store_pose(matrix, ((c, s, 0.0), (-s, c, 0.0), (0.0, 0.0, 1.0), (odometry[0], odometry[1], 0.0)))
        x, y, turn = state.O_dP_EE_c[0], state.O_dP_EE_c[1], state.O_dP_EE_c[5]
    for i in range(16):
        state.O_T_EE_c[i] = state.O_T_EE_d[i]

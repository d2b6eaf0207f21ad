"""The speed governor: the laws with which an arm follows joint positions or velocities that may jump.

It keeps each joint slow enough to brake inside its velocity envelope and its range, and the tool below its speed limit.
Async motions and all our own drivers use it. Franka publishes no such law, so all of it is our choice.
"""

import math

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import clamp, load, norm
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.generators import advance, reach
from franka_sim.robot.firmware.arm.model import times_jacobian
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.rates import approach
from franka_sim.robot.firmware.records import RobotState

# The robot's limits apply to the measured motion, which overshoots the desired one. These leave room for that.
CLEARANCE = 0.005
"""The least distance from a goal to the end of its joint's range, in rad."""
_SPEED_SHARE = 0.95  # of a joint's top speed
_BRAKING_SHARE = 0.9  # of its deceleration
_JERK_SHARE = 0.99
_TOOL_SHARE = 0.7  # of the tool's speed limit, at which the joints stop gaining speed
_TOOL_BAND = 0.1  # the share of that limit over which their acceleration fades
_CREEP = 0.005  # rad/s, with which a joint still arrives where its envelope falls to zero
_NEGLIGIBLE = 1e-100  # rad/s. A velocity that decayed further would be a denormal, which is slow to compute with


@helper
def _acceleration(arm: ArmData, i: int) -> float:
    """The motion's acceleration in rad/s^2, lowered if reversing it would break joint i's jerk limit."""
    return clamp(arm.jerk[i] * (DT + arm.goal_smoothing) / 2.0, 0.0, arm.goal_acceleration)


@helper
def _safe_speed(arm: ArmData, i: int, q: float, direction: float) -> float:
    """v = sqrt(2 D d + o^2) - o: the velocity envelope at the distance d from its zero, in rad/s.

    D is the envelope's deceleration and o its offset. A joint that follows it slows down at D v / (v + o). Above the
    knee, where that exceeds the joint's acceleration a, v is the braking curve at a that meets the envelope there.
    """
    distance = clamp((reach(arm, i, direction, CLEARANCE) - q) * math.copysign(1.0, direction), 0.0, math.inf)
    a = _BRAKING_SHARE * _acceleration(arm, i)
    D = _BRAKING_SHARE * arm.deceleration_limit[i]
    offset = arm.velocity_offset[i]
    speed = math.sqrt(2.0 * D * distance + offset**2) - offset
    if speed * (D - a) > a * offset:
        knee = a * offset / (D - a)
        speed = math.sqrt(knee**2 + 2.0 * a * distance - a * knee * (knee + 2.0 * offset) / D)
    return clamp(speed, 0.0, _SPEED_SHARE * arm.velocity[i])


@helper
def _tool_headroom(arm: ArmData, state: RobotState) -> float:
    """From 1, where the joints may gain speed freely, to -1, where the tool is so fast that they must brake."""
    times_jacobian(arm.desired, state.dq_d, arm.vector)
    return clamp((_TOOL_SHARE - norm(load(arm.vector, 0)) / arm.cartesian[0, 0]) / _TOOL_BAND, -1.0, 1.0)


@helper
def _paced(arm: ArmData, i: int, dq: float, speed: float, headroom: float) -> float:
    """`speed`, lowered to what a joint that moves at dq may reach in this tick with the tool's headroom."""
    return clamp(abs(dq) + headroom * _acceleration(arm, i) * DT, 0.0, speed)


@helper
def within_reach(arm: ArmData, i: int, q: float, clearance: float) -> float:
    """The position nearest to q at which joint i can arrive, at least `clearance` rad inside its range."""
    return clamp(q, reach(arm, i, -1.0, clearance), reach(arm, i, 1.0, clearance))


@helper
def planned_position(arm: ArmData, state: RobotState, i: int) -> float:
    """p of `follow_goal`. As a goal, it makes joint i brake."""
    return float(state.q_d[i] + arm.goal_smoothing * state.dq_d[i])


@kernel
def follow_goal(arm: ArmData, state: RobotState) -> None:
    """The position law: u = sign(g - p) min(v, sqrt(2 a |g - p|)) with |du/dt| <= a, and T ddq_d + dq_d = u.

    For each joint, g is its goal, a its acceleration and v its speed limit. u and p are the velocity and the position
    of the quickest move to g. A low-pass of the time constant T turns u into dq_d, which bounds the jerk to 2 a / T.
    So p = q_d + T dq_d, and the law needs no memory but the state. With T = 0, q_d is p.
    """
    headroom = _tool_headroom(arm, state)
    memory = arm.goal_smoothing / DT
    for i in range(7):
        p = planned_position(arm, state, i)
        u = state.dq_d[i] + arm.goal_smoothing * state.ddq_d[i]
        distance = within_reach(arm, i, arm.goal[i], CLEARANCE) - p
        speed = clamp(_safe_speed(arm, i, p, distance), _CREEP, math.inf)
        speed = _paced(arm, i, u, clamp(speed, 0.0, arm.speed_cap[i]), headroom)
        dq = (approach(distance, u, speed, _acceleration(arm, i)) + memory * state.dq_d[i]) / (1.0 + memory)
        advance(arm, state, i, dq if abs(dq) > _NEGLIGIBLE else 0.0)


@helper
def govern_velocities(arm: ArmData, state: RobotState, wanted: Array, command: Array) -> None:
    """The velocity law: dq_c = clamp(clamp(w, -v, v), dq_d - a DT, dq_d + a DT).

    For each joint, w is the wanted velocity in rad/s, v its speed limit at q_d and a its acceleration.
    """
    headroom = _tool_headroom(arm, state)
    for i in range(7):
        speed = _paced(arm, i, state.dq_d[i], _safe_speed(arm, i, state.q_d[i], wanted[i]), headroom)
        step = _JERK_SHARE * _acceleration(arm, i) * DT
        command[i] = clamp(clamp(wanted[i], -speed, speed), state.dq_d[i] - step, state.dq_d[i] + step)

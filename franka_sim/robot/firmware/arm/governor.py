"""The speed governor of async motions and of our own velocity control. All of it is our choice.

It keeps each joint slow enough to brake inside its velocity envelope and its range, and the tool below its speed limit.
"""

import math

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import clamp, load, norm
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.generators import advance, approach
from franka_sim.robot.firmware.arm.model import times_jacobian
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.records import RobotState

ACCELERATION = 2.5
"""rad/s^2. Reversing it within a tick just meets an FR3's jerk limit."""
# The limits apply to the measured motion, which overshoots the desired one.
_CLEAR = 0.005  # rad from the end of the range
_SPEED_SHARE, _BRAKING_SHARE = 0.95, 0.9
_TOOL_SHARE, _TOOL_BAND = 0.7, 0.1  # of the tool's speed limit: where acceleration ends, and over what it fades
_CREEP = 0.005  # rad/s, with which a joint still arrives where its envelope falls to zero
_JERK_SHARE = 0.99


@helper
def _acceleration(arm: ArmData, i: int) -> float:
    return clamp(arm.jerk[i] * DT / 2.0, 0.0, ACCELERATION)


@helper
def _end(arm: ArmData, i: int, direction: float) -> float:
    """The furthest position that way: where the envelope reaches zero, or just inside the range."""
    dead = arm.velocity_offset[i] ** 2 / (2.0 * arm.deceleration_limit[i])
    if direction > 0.0:
        return clamp(arm.envelope_upper[i] - dead, -math.inf, arm.upper[i] - _CLEAR)
    return clamp(arm.envelope_lower[i] + dead, arm.lower[i] + _CLEAR, math.inf)


@helper
def _safe_speed(arm: ArmData, i: int, q: float, direction: float) -> float:
    """The envelope at d from its zero is v = sqrt(2 D d + offset^2) - offset, and falls at D v / (v + offset).

    Above the knee, where that exceeds the joint's acceleration a, this is the braking curve that meets it there.
    """
    distance = clamp((_end(arm, i, direction) - q) * math.copysign(1.0, direction), 0.0, math.inf)
    a, D = _BRAKING_SHARE * _acceleration(arm, i), _BRAKING_SHARE * arm.deceleration_limit[i]
    offset = arm.velocity_offset[i]
    speed = math.sqrt(2.0 * D * distance + offset**2) - offset
    if speed * (D - a) > a * offset:
        knee = a * offset / (D - a)
        speed = math.sqrt(knee**2 + 2.0 * a * distance - a * knee * (knee + 2.0 * offset) / D)
    return clamp(speed, 0.0, _SPEED_SHARE * arm.velocity[i])


@kernel
def tool_headroom(arm: ArmData, state: RobotState) -> float:
    """From 1, where the joints may gain speed freely, to -1, where the tool is so fast that they must brake."""
    times_jacobian(arm.desired, state.dq_d, arm.vector)
    return clamp((_TOOL_SHARE - norm(load(arm.vector, 0)) / arm.cartesian[0, 0]) / _TOOL_BAND, -1.0, 1.0)


@helper
def _paced(arm: ArmData, state: RobotState, i: int, speed: float, headroom: float) -> float:
    return clamp(abs(state.dq_d[i]) + headroom * _acceleration(arm, i) * DT, 0.0, speed)


@kernel
def clip_to_reach(arm: ArmData, q: Array, clipped: Array) -> None:
    for i in range(7):
        clipped[i] = clamp(q[i], _end(arm, i, -1.0), _end(arm, i, 1.0))


@kernel
def follow_goal(arm: ArmData, state: RobotState) -> None:
    """Takes each joint one tick towards its goal."""
    headroom = tool_headroom(arm, state)
    for i in range(7):
        distance = clamp(arm.goal[i], _end(arm, i, -1.0), _end(arm, i, 1.0)) - state.q_d[i]
        speed = clamp(_safe_speed(arm, i, state.q_d[i], distance), _CREEP, math.inf)
        speed = _paced(arm, state, i, clamp(speed, 0.0, arm.speed_cap[i]), headroom)
        advance(arm, state, i, approach(distance, state.dq_d[i], speed, _acceleration(arm, i)))


@kernel
def govern_velocities(arm: ArmData, state: RobotState, wanted: Array, command: Array) -> None:
    """Writes the next command on the way to the wanted velocities."""
    headroom = tool_headroom(arm, state)
    for i in range(7):
        speed = _paced(arm, state, i, _safe_speed(arm, i, state.q_d[i], wanted[i]), headroom)
        step = _JERK_SHARE * _acceleration(arm, i) * DT
        command[i] = clamp(clamp(wanted[i], -speed, speed), state.dq_d[i] - step, state.dq_d[i] + step)

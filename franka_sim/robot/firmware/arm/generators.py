"""Motion generators: each turns one command into the state's echo fields.

libfranka filters and rate-limits against that echo, so it is the exact command and its backward differences.
"""

import math

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import ZERO, add, clamp, load, load_pose, store, store_pose, turn_between, turned
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.cadence import Pulse, present_span
from franka_sim.robot.firmware.records import RobotCommand, RobotState

IK_REACH = 2 * DT
"""Enough to show that a joint is too fast, and no more."""
_GIVE = 0.03  # rad; our guess


@helper
def differentiate(velocities: Array, accelerations: Array, i: int, velocity: float) -> float:
    """Takes in the next velocity, and returns the jerk."""
    acceleration = (velocity - velocities[i]) / DT
    jerk: float = (acceleration - accelerations[i]) / DT
    velocities[i], accelerations[i] = velocity, acceleration
    return jerk


@helper
def approach(distance: float, velocity: float, cap: float, acceleration: float) -> float:
    """The next velocity of the quickest move that covers the distance and ends at rest, without overshoot."""
    step = acceleration * DT
    # Braking from (n + f) * step covers (n + 1) * (n / 2 + f) * step * DT, for a whole n and a fraction f.
    units = abs(distance) / (step * DT)
    n = (math.sqrt(1.0 + 8.0 * units) - 1.0) // 2.0
    speed = clamp(step * (n / 2.0 + units / (n + 1.0)), 0.0, cap)
    return clamp(math.copysign(speed, distance), velocity - step, velocity + step)


@helper
def speed_limit(arm: ArmData, i: int, q: float, direction: float) -> float:
    """The velocity envelope: how fast joint i may move that way at q."""
    room = arm.envelope_upper[i] - q if direction > 0.0 else q - arm.envelope_lower[i]
    stoppable = math.sqrt(clamp(2.0 * arm.deceleration_limit[i] * room, 0.0, math.inf))
    return clamp(stoppable - arm.velocity_offset[i], 0.0, arm.velocity[i])


@kernel
def reach(arm: ArmData, i: int, direction: float, clearance: float) -> float:
    """The furthest position that joint i can move to that way, in rad.

    That is where its velocity envelope falls to zero, or `clearance` rad inside its range if that comes first.
    """
    dead = arm.velocity_offset[i] ** 2 / (2.0 * arm.deceleration_limit[i])
    if direction > 0.0:
        return clamp(arm.envelope_upper[i] - dead, -math.inf, arm.upper[i] - clearance)
    return clamp(arm.envelope_lower[i] + dead, arm.lower[i] + clearance, math.inf)


@helper
def advance(arm: ArmData, state: RobotState, i: int, velocity: float) -> None:
    arm.dddq_d[i] = differentiate(state.dq_d, state.ddq_d, i, velocity)
    state.q_d[i] += velocity * DT


@kernel
def follow_positions(arm: ArmData, state: RobotState, q_c: Array) -> None:
    for i in range(7):
        advance(arm, state, i, (q_c[i] - state.q_d[i]) / DT)
        state.q_d[i] = q_c[i]


@kernel
def follow_velocities(arm: ArmData, state: RobotState, dq_c: Array) -> None:
    for i in range(7):
        advance(arm, state, i, dq_c[i])


@kernel
def brake(arm: ArmData, state: RobotState) -> float:
    """Slows every joint down, and returns the highest speed left, desired or measured."""
    speed = 0.0
    for i in range(7):
        step = arm.braking[i] * DT
        advance(arm, state, i, clamp(0.0, state.dq_d[i] - step, state.dq_d[i] + step))
        state.q_d[i] = clamp(state.q_d[i], arm.lowest[i], arm.highest[i])
        speed = clamp(abs(state.ddq_d[i]) + abs(state.dtheta[i]), speed, math.inf)
    return speed


@kernel
def give_way(arm: ArmData, state: RobotState) -> None:
    """After a collision, between the steps of `brake`: lets the set-point go with the arm, so that it presses no more.

    Once a joint has stopped, it gives a little further and no more, so that a steady push cannot carry it off.
    """
    for i in range(7):
        wanted = state.dq_d[i]
        if wanted != 0.0:  # no faster than the joint goes, or the damper would push
            state.dq_d[i] = wanted * clamp(state.dtheta[i] / wanted, 0.0, 1.0)
            arm.stopped_at[i] = state.q[i]
        state.q_d[i] = clamp(state.q[i], arm.stopped_at[i] - _GIVE, arm.stopped_at[i] + _GIVE)


@kernel
def set_ik_reach(arm: ArmData, pulse: Pulse) -> None:
    span = present_span(pulse, False)
    arm.ik_reach = IK_REACH * (span if span > 1.0 else 1.0)


@kernel
def follow_cartesian(arm: ArmData, state: RobotState, command: RobotCommand, is_pose: bool) -> None:
    """Takes in the commanded pose or twist, and the elbow."""
    last, arm.commands_elbow = load_pose(state.O_T_EE_c), command.valid_elbow != 0
    if is_pose:
        pose = load_pose(command.O_T_EE_c)
        store(arm.vector, 0, add(ZERO, add(pose[3], last[3], -1.0), 1.0 / DT))
        store(arm.vector, 3, add(ZERO, turn_between(last, pose), 1.0 / DT))
    else:
        turn = add(ZERO, load(command.O_dP_EE_c, 3), DT)
        origin = add(last[3], load(command.O_dP_EE_c, 0), DT)
        pose = (turned(last[0], turn), turned(last[1], turn), turned(last[2], turn), origin)
    store_pose(state.O_T_EE_c, pose)
    for axis in range(6):
        velocity = arm.vector[axis] if is_pose else command.O_dP_EE_c[axis]
        arm.dddP_c[axis] = differentiate(state.O_dP_EE_c, state.O_ddP_EE_c, axis, velocity)
    if command.valid_elbow:
        arm.dddelbow_c = differentiate(state.delbow_c, state.ddelbow_c, 0, (command.elbow_c[0] - state.elbow_c[0]) / DT)
        state.elbow_c[0], state.elbow_c[1] = command.elbow_c[0], command.elbow_c[1]

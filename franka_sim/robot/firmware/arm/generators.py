"""Motion generators: each turns one command into the state's echo fields.

libfranka filters and rate-limits against that echo, so it is the exact command and its backward differences:

    dq_d = (q_d - last q_d) / DT,    ddq_d = (dq_d - last dq_d) / DT,    dddq_d = (ddq_d - last ddq_d) / DT

A position command gives q_d, and a velocity command dq_d. O_T_EE_c and the elbow are echoed in the same way.
"""

import math

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import ZERO, add, clamp, load, load_pose, store, store_pose, turn_between, turned
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.cadence import Pulse, present_span
from franka_sim.robot.firmware.rates import differentiate
from franka_sim.robot.firmware.records import RobotCommand, RobotState

IK_REACH = 2 * DT  # s of full speed that IK may ask of a joint in a tick: just enough to show that it is too fast
_GIVE = 0.03  # rad by which a stopped joint gives way after a collision; our guess


@helper
def speed_limit(arm: ArmData, i: int, q: float, direction: float) -> float:
    """The velocity envelope: how fast joint i may move that way at q, which is `room` rad from the envelope's end.

    limit = clamp(sqrt(2 deceleration_limit room) - velocity_offset, 0, velocity)
    """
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
    """Moves joint i's desired position on by one tick at this velocity."""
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
    """Slows every joint by `braking` DT. Returns the greatest |ddq_d| + |dtheta|, which is zero at rest."""
    speed = 0.0
    for i in range(7):
        step = arm.braking[i] * DT
        advance(arm, state, i, clamp(0.0, state.dq_d[i] - step, state.dq_d[i] + step))
        state.q_d[i] = clamp(state.q_d[i], arm.lowest[i], arm.highest[i])
        speed = clamp(abs(state.ddq_d[i]) + abs(state.dtheta[i]), speed, math.inf)
    return speed


@kernel
def give_way(arm: ArmData, state: RobotState) -> None:
    """Lets the set-point go with the arm while it brakes after a collision, so that the arm presses no more.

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
    arm.ik_reach = IK_REACH * present_span(pulse, False)


@kernel
def follow_cartesian(arm: ArmData, state: RobotState, command: RobotCommand, is_pose: bool) -> None:
    """Takes in the commanded pose or twist, and the elbow."""
    last = load_pose(state.O_T_EE_c)
    arm.commands_elbow = command.valid_elbow != 0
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
